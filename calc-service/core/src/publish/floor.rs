//! The floor. A restarting kubelet kills the pods that no longer fit, so we never publish less than they hold.

use headroom_model::answer::Values;

use crate::facts::{Holds, PodFacts};

/// What these pods request of our resources. A terminating pod has nothing left to protect.
pub(crate) fn held<'a>(pods: impl Iterator<Item = &'a PodFacts>) -> Values {
    let mut total = Values::new();
    for (key, amount) in pods.filter(|pod| !pod.is_terminating).flat_map(|pod| pod.extras().holds.amounts()) {
        let sum = total.entry(key).or_default();
        *sum = sum.saturating_add(amount);
    }
    total
}

/// Whether a pod that is being bound counts towards the floor, beside those that already do.
///
/// The scheduler refills room under the floor within milliseconds. If such pods counted, a queue would hold the
/// floor up for ever.
pub(crate) fn is_covered(pod: &Holds, counted: &Values, computed: &Values) -> bool {
    let of = |values: &Values, key| values.get(&key).copied().unwrap_or(0);
    pod.amounts().all(|(key, amount)| of(counted, key).saturating_add(amount) <= of(computed, key))
}
