//! Means over the averaging window, in the same space however long it is.

use std::time::{Duration, Instant};

use headroom_model::policy::PageCache;
use headroom_model::report::Reading;
use headroom_model::units::Amount;

/// The window moves a bucket at a time, so a mean covers between 29/30 of it and all of it.
const BUCKETS: usize = 30;
/// After this many samples without a value, an old mean no longer stands for the present.
const MAX_MISSED: u8 = 10;

/// One of the three numbers in a reading.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Channel {
    Cpu,
    Memory,
    MemoryWithPageCache,
}

impl From<PageCache> for Channel {
    fn from(page_cache: PageCache) -> Self {
        match page_cache {
            PageCache::Excluded => Self::Memory,
            PageCache::Included => Self::MemoryWithPageCache,
        }
    }
}

/// How far back a mean reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Span {
    Window,
    /// Back to the last `restart`.
    Recent,
    /// Two samples: quick enough to cut within three seconds, and half as jumpy as one.
    Latest,
}

/// Says which bucket is being filled, for every series alike.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    bucket: usize,
    opened: Option<Instant>,
}

impl Cursor {
    /// Moves to `now`, and yields the buckets whose contents have left the window.
    pub(crate) fn advance(&mut self, now: Instant, window: Duration) -> impl Iterator<Item = usize> + Clone + use<> {
        let width = window / BUCKETS as u32;
        let opened = self.opened.get_or_insert(now);
        let steps = (now.saturating_duration_since(*opened).as_millis() / width.as_millis().max(1)) as usize;
        *opened = if steps < BUCKETS { *opened + width * steps as u32 } else { now };
        let first = self.bucket + 1;
        self.bucket = (self.bucket + steps) % BUCKETS;
        (first..first + steps.min(BUCKETS)).map(|bucket| bucket % BUCKETS)
    }
}

/// The history of the node, the system, a pod or a host application, in millicores and bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Series([Track; 3]);

#[derive(Clone, Debug, Default)]
struct Track {
    buckets: [Mean; BUCKETS],
    recent: Mean,
    latest: [Option<u64>; 2],
    missed: u8,
}

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    sum: u64,
    count: u64,
}

impl Mean {
    fn of(value: u64) -> Self {
        Self { sum: value, count: 1 }
    }

    fn merge(self, other: Self) -> Self {
        Self { sum: self.sum.saturating_add(other.sum), count: self.count + other.count }
    }

    fn value(self) -> Option<u64> {
        self.sum.checked_div(self.count)
    }
}

impl Track {
    fn latest(&self) -> Mean {
        self.latest.into_iter().flatten().map(Mean::of).fold(Mean::default(), Mean::merge)
    }
}

impl Series {
    pub(crate) fn push(&mut self, cursor: &Cursor, expired: impl Iterator<Item = usize> + Clone, reading: Reading) {
        let values = [
            reading.cpu.map(Amount::unsigned),
            reading.memory.map(Amount::unsigned),
            reading.memory_with_page_cache.map(Amount::unsigned),
        ];
        for (track, value) in self.0.iter_mut().zip(values) {
            expired.clone().for_each(|bucket| track.buckets[bucket] = Mean::default());
            track.latest = [track.latest[1], value];
            track.missed = if value.is_some() { 0 } else { track.missed.saturating_add(1) };
            if let Some(mean) = value.map(Mean::of) {
                track.buckets[cursor.bucket] = track.buckets[cursor.bucket].merge(mean);
                track.recent = track.recent.merge(mean);
            }
        }
    }

    /// The newest reading, with the one before standing in for a value that it lacks.
    pub(crate) fn newest(&self) -> Reading {
        let [cpu, memory, with_page_cache] = self.0.each_ref().map(|track| track.latest[1].or(track.latest[0]));
        Reading {
            cpu: cpu.map(Amount::from_unsigned),
            memory: memory.map(Amount::from_unsigned),
            memory_with_page_cache: with_page_cache.map(Amount::from_unsigned),
        }
    }

    /// Makes the recent mean start from the latest samples.
    pub(crate) fn restart(&mut self, channel: Channel) {
        let track = &mut self.0[channel as usize];
        track.recent = track.latest();
    }

    /// Truncated. A shorter span with no sample in it gives the window's mean.
    pub(crate) fn mean(&self, channel: Channel, span: Span) -> Option<u64> {
        let track = Some(&self.0[channel as usize]).filter(|track| track.missed <= MAX_MISSED)?;
        let short = match span {
            Span::Window => None,
            Span::Recent => track.recent.value(),
            Span::Latest => track.latest().value(),
        };
        short.or_else(|| track.buckets.iter().copied().fold(Mean::default(), Mean::merge).value())
    }
}
