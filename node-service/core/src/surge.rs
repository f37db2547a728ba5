//! Noticing that non-batch use has jumped, which a five-minute mean would take five minutes to show.

use std::time::{Duration, Instant};

use crate::window::Span;

/// A jump is first seen in part. For this long the estimate follows the latest samples, so that it finds the top.
const SETTLING: Duration = Duration::from_millis(3_500);

/// The node's non-batch total of one resource, over each span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Totals {
    pub(crate) window: u64,
    pub(crate) recent: u64,
    pub(crate) latest: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Surge {
    began: Option<Instant>,
}

impl Surge {
    /// `step` is the smallest change that matters; without one nothing does.
    pub(crate) fn advance(&mut self, now: Instant, totals: Totals, step: Option<u64>, window: Duration) {
        let Totals { window: mean, recent, latest } = totals;
        let estimate = if self.began.is_some() { recent.max(mean) } else { mean };
        self.began = match (step, self.began) {
            (Some(step), _) if latest.saturating_sub(estimate) > step => Some(now),
            // The load has not fallen back, and the window has not caught up.
            (Some(_), Some(began)) if latest > mean && recent > mean && now - began < window => Some(began),
            _ => None,
        };
    }

    pub(crate) fn is_settling(&self, now: Instant) -> bool {
        self.began.is_some_and(|began| now - began < SETTLING)
    }

    /// The span of the means to report.
    pub(crate) fn span(&self) -> Span {
        if self.began.is_some() { Span::Recent } else { Span::Window }
    }
}
