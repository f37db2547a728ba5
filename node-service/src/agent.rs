//! The loop that runs each second: take the policy, sample, and hand on what is due.
//!
//! It owns the sampler and the window. Each channel to it or from it holds one value, so nothing can queue.

use std::collections::HashSet;
use std::thread;
use std::time::Instant;

use headroom_model::policy::Policy;
use headroom_model::report::Report;
use headroom_model::text::printable;
use headroom_node_core::{Reporter, SAMPLE_INTERVAL};
use headroom_proto::v1;
use headroom_rpc::process::Shutdown;
use tokio::sync::watch;

use crate::flags::Flags;
use crate::live::{self, Viewers};
use crate::sampler::Sampler;
use crate::saved_policy::SavedPolicy;

/// The newest policy, and the stream that brought it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Orders {
    pub(crate) stream: u64,
    pub(crate) policy: Policy,
}

/// The ends of the channels that face calc-service.
pub(crate) struct Uplink {
    pub(crate) orders: watch::Sender<Orders>,
    pub(crate) reports: watch::Receiver<v1::Report>,
}

pub(crate) struct Agent {
    node_name: String,
    sampler: Sampler,
    reporter: Reporter,
    saved: Option<SavedPolicy>,
    orders: watch::Receiver<Orders>,
    /// The stream whose policy is in force; 0 before any.
    stream: u64,
    reports: watch::Sender<v1::Report>,
    viewers: Viewers,
    logged_layout: String,
    logged_problems: HashSet<String>,
}

impl Agent {
    pub(crate) fn new(flags: &Flags) -> (Self, Uplink, Viewers) {
        let (orders_sender, orders) = watch::channel(Orders::default());
        let (reports, reports_receiver) = watch::channel(v1::Report::default());
        let viewers = Viewers::default();
        let mut agent = Self {
            node_name: flags.node_name.clone(),
            sampler: Sampler::new(flags.roots.clone()),
            reporter: Reporter::default(),
            saved: flags.state_dir.as_deref().map(SavedPolicy::new),
            orders,
            stream: 0,
            reports,
            viewers: viewers.clone(),
            logged_layout: String::new(),
            logged_problems: HashSet::new(),
        };
        if let Some(policy) = agent.saved.as_ref().and_then(SavedPolicy::load) {
            agent.apply(policy);
        }
        (agent, Uplink { orders: orders_sender, reports: reports_receiver }, viewers)
    }

    pub(crate) fn run(mut self, shutdown: &Shutdown) {
        let mut due = Instant::now();
        while !shutdown.is_cancelled() {
            self.round();
            // After a stall, go on from now: rounds that catch up would be too short to measure.
            let now = Instant::now();
            due = (due + SAMPLE_INTERVAL).max(now + SAMPLE_INTERVAL / 2);
            thread::sleep(due - now);
        }
    }

    fn round(&mut self) {
        let has_orders = self.orders.has_changed().unwrap_or(false);
        if has_orders {
            let Orders { stream, policy } = self.orders.borrow_and_update().clone();
            self.apply(policy);
            if std::mem::replace(&mut self.stream, stream) != stream {
                self.reporter.request_report();
            }
        }

        let now = Instant::now();
        // Before the first policy, a report could have the wrong settings, applications and classes.
        if let Some(report) = self.reporter.observe(now, self.sampler.sample(now)).filter(|_| self.stream > 0) {
            self.reports.send_replace((&Report { cpu_info: self.sampler.cpu_info(), ..report }).into());
        }
        if self.viewers.receiver_count() > 0 {
            self.viewers.send_replace(live::view(&self.node_name, &self.sampler, &self.reporter));
        }
        self.log_changes();
        if has_orders && let Some(saved) = &mut self.saved {
            let mut policy = self.reporter.policy().clone();
            policy.pods.extend(self.reporter.classes().map(|(uid, class)| (uid.clone(), class)));
            saved.store(policy);
        }
    }

    fn apply(&mut self, policy: Policy) {
        if let Some(warning) = policy.warning.as_ref().filter(|_| policy.warning != self.reporter.policy().warning) {
            tracing::warn!("{}", printable(warning));
        }
        self.sampler.set_host_apps(&policy.host_apps);
        self.reporter.set_policy(policy);
    }

    /// A problem that lasts is logged once.
    fn log_changes(&mut self) {
        let layout = self.sampler.layout();
        if layout != self.logged_layout {
            tracing::info!("{}", printable(&layout));
            self.logged_layout = layout;
        }
        let problems = self.sampler.problems();
        for problem in problems.iter().filter(|problem| !self.logged_problems.contains(*problem)) {
            tracing::warn!("{}", printable(problem));
        }
        self.logged_problems = problems.iter().cloned().collect();
    }
}
