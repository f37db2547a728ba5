//! One second of a node.

use headroom_model::class::{KubeQos, PodUid};
use headroom_model::report::Reading;
use headroom_model::units::{Amount, Resource};

#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub node: Reading,
    pub pods: Vec<PodReading>,
    /// One for each host application of the policy, in its order. All unknown for one that cannot be measured.
    pub host_apps: Vec<Reading>,
}

#[derive(Clone, Debug)]
pub struct PodReading {
    pub uid: PodUid,
    /// As the place of its cgroup shows.
    pub kube_qos: KubeQos,
    pub reading: Reading,
}

impl Sample {
    /// The node less its pods and host applications. The use of one that is unknown stays here, so it is charged.
    pub fn system(&self) -> Reading {
        Reading {
            cpu: self.remainder(|reading| reading.cpu),
            memory: self.remainder(|reading| reading.memory),
            memory_with_page_cache: self.remainder(|reading| reading.memory_with_page_cache),
        }
    }

    fn remainder<R: Resource>(&self, part: impl Fn(&Reading) -> Option<Amount<R>>) -> Option<Amount<R>> {
        let known = self.pods.iter().map(|pod| &pod.reading).chain(&self.host_apps).filter_map(&part).sum();
        Some((part(&self.node)? - known).at_least_zero())
    }
}
