//! The policy to send down to a node.

use std::collections::BTreeMap;

use headroom_model::answer::{Answer, Key};
use headroom_model::class::{Priority, Qos};
use headroom_model::forecast::Terms;
use headroom_model::policy::{PodPolicy, Policy};
use headroom_model::protection::{Alarms, Protection, Starvation, Suppression};
use headroom_model::units::{Amount, Cpu, Memory, Pair, Resource, Usage};

use crate::calculation::Inputs;
use crate::config::{Evictions, Guard};
use crate::eviction::{Rule, be_request};

/// `before` is the policy's last `significant_change`.
pub(super) fn for_node(inputs: &Inputs<'_>, answer: &Answer, before: Usage, is_enforced: bool) -> Policy {
    let mut pods = BTreeMap::new();
    for pod in &inputs.pods {
        // A pod can claim another's cgroup with the mirror annotation. That must not make prod look like batch.
        let policy = PodPolicy {
            class: pod.class(),
            name: Some(pod.name.clone()),
            containers: pod.containers.clone(),
            limits: pod.extras().limits.clone(),
            is_critical: pod.is_critical,
            prod_request: (pod.priority == Priority::Prod && !pod.is_terminating).then_some(pod.request),
        };
        // Nor may it take a batch pod's limits away.
        let rank = |policy: &PodPolicy| (policy.limits.is_none(), policy.class.charged_as());
        if pods.get(&pod.uid).is_none_or(|other| rank(&policy) < rank(other)) {
            pods.insert(pod.uid.clone(), policy);
        }
    }
    let threshold = inputs.config.settings.diff_threshold;
    let ratio = answer.cpu_ratio.as_ref().and_then(|ratio| ratio.parse().ok()).unwrap_or(1.0);
    Policy {
        sampling: inputs.config.settings.sampling,
        significant_change: Usage {
            cpu: significant_change::<Cpu>(answer, threshold / ratio, before),
            memory: significant_change::<Memory>(answer, threshold, before),
        },
        host_apps: inputs.config.host_apps.to_vec(),
        pods,
        protection: inputs.config.knows_protection().then(|| protection(inputs, answer, is_enforced)),
        terms: Some(terms(inputs)),
        warning: None,
    }
}

/// The offer to judge is the Node's: that is what pods are bound by, and in a trial it shows what Koordinator risks.
fn terms(Inputs { node, config, .. }: &Inputs<'_>) -> Terms {
    let shown = |key| node.shown.allocatable.get(&key).copied();
    let real = |normalized: i64| normalized.saturating_mul(100) / i64::from(node.shown.ratio_percent().unwrap_or(100));
    let offer = Usage {
        cpu: shown(Key::BatchCpu).map(real).map(Amount::new),
        memory: shown(Key::BatchMemory).map(Amount::new),
    };
    Terms { capacity: node.capacity, allocatable: node.real_allocatable(), risk: config.settings.budget.risk, offer }
}

fn protection(inputs: &Inputs<'_>, answer: &Answer, is_enforced: bool) -> Protection {
    let Inputs { node, config, pods, .. } = inputs;
    let cpus_of = |qos| {
        pods.iter()
            .filter(|pod| pod.qos == qos)
            .flat_map(|pod| &pod.extras().own_cpus)
            .flat_map(|cpus| cpus.iter())
            .collect()
    };
    let suppression = config.guard.map(|guard| Suppression {
        method: guard.method,
        limit: guard.be_limit,
        capacity: node.capacity.cpu,
        reserved: node.reserved().cpu,
        lsr_cpus: cpus_of(Qos::Lsr),
        interference: config.interference,
    });
    Protection {
        is_enforced,
        // A Node that has yet to show its capacity would get a budget of nothing.
        suppression: suppression.filter(|suppression| suppression.capacity > Amount::ZERO),
        fenced_cpus: node.fenced_cpus().with(&cpus_of(Qos::Lse)),
        // The Node's own, by which its pods were bound. It stands while the node has yet to report.
        cpu_ratio_percent: node.shown.ratio_percent(),
        alarms: config
            .guard
            .filter(|_| !config.evictions.rules.is_empty())
            .map(|guard| alarms(inputs, answer, &guard))
            .unwrap_or_default(),
        must_restore: false,
    }
}

fn alarms(inputs: &Inputs<'_>, answer: &Answer, guard: &Guard) -> Alarms {
    let Evictions { rules, is_dry_run, check_interval, confirmations, .. } = inputs.config.evictions;
    // What is computed, since what is published never falls below what pods hold. Without it nobody is starved.
    let offer = answer.figures.get(&Key::BatchCpu).map(|figure| Amount::new(figure.value));
    let is_known = offer.is_some() || !guard.is_by_allocatable;
    let starvation = guard.satisfaction.filter(|_| rules.has(Rule::Cpu) && is_known).map(|band| Starvation {
        request: inputs.pods.iter().filter(|pod| !pod.is_terminating).map(|pod| be_request(pod)).sum(),
        allocatable: offer.filter(|_| guard.is_by_allocatable),
        lower_percent: band.lower_percent,
        upper_percent: band.threshold_percent,
        usage_percent: guard.be_usage_percent,
    });
    Alarms {
        memory: guard.memory.filter(|_| rules.iter().any(Rule::is_memory_pressure)),
        caps_memory: rules.has(Rule::Memory) && !is_dry_run,
        cpu: guard.cpu.filter(|_| rules.has(Rule::CpuByPriority)),
        starvation,
        cpu_window: guard.cpu_window,
        interval: check_interval,
        confirmations,
    }
}

/// Half of the rise in use that would cut a figure, so that one just past the threshold is not missed.
fn significant_change<R: Resource>(answer: &Answer, threshold: f64, before: Usage) -> Option<Amount<R>> {
    let is_cpu = R::pick(Pair { cpu: true, memory: false });
    let figures = answer.figures.iter().filter(|(key, _)| Key::is_cpu(**key) == is_cpu);
    let smallest = figures.map(|(_, figure)| figure.value).filter(|value| *value > 0).min()?;
    // Below a thousandth of the machine there is only noise.
    let change = ((smallest as f64 * threshold / 2.0) as i64).max(R::of(&answer.capacity).units() / 1000);
    // Every report moves it a little, and a new policy for each would double the traffic.
    let is_close = |before: &Amount<R>| before.units().abs_diff(change) <= change.unsigned_abs() / 4;
    Some(R::used(&before).filter(is_close).unwrap_or(Amount::new(change)))
}
