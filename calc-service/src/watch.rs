//! Watches the API server. Each object is folded into the cluster state and dropped.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use headroom_calc_core::{Cluster, Source};
use headroom_rpc::process::Tasks;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::api;
use crate::flags::Flags;
use crate::hub::Hub;

const FIRST_DELAY: Duration = Duration::from_millis(200);
/// Jitter adds as much again.
const MAX_DELAY: Duration = Duration::from_secs(8);

pub(crate) fn spawn(tasks: &mut Tasks, client: &Client, hub: &Hub, flags: &Flags) {
    // Paged lists, not streamed ones: older etcd answers those with an error.
    let all = watcher::Config::default;
    let unfinished = all().fields("status.phase!=Succeeded,status.phase!=Failed");
    let by_name = all().fields(&format!("metadata.name={}", flags.config_name));
    tasks.spawn("the watch on Nodes", run::<Node>(Api::all(client.clone()), all(), hub.clone()));
    tasks.spawn("the watch on Pods", run::<Pod>(Api::all(client.clone()), unfinished, hub.clone()));
    let config_maps = Api::namespaced(client.clone(), &flags.config_namespace);
    tasks.spawn("the watch on the ConfigMap", run::<ConfigMap>(config_maps, by_name, hub.clone()));
    tasks.spawn("the watch on NodeResourceTopologies", run(api::topologies(client), all(), hub.clone()));
}

trait Watched: Resource + Clone + Debug + DeserializeOwned + Send + 'static {
    const SOURCE: Source;

    fn apply(self, cluster: &mut Cluster);
    fn delete(self, cluster: &mut Cluster);
}

impl Watched for Node {
    const SOURCE: Source = Source::Nodes;

    fn apply(self, cluster: &mut Cluster) {
        cluster.apply_node(&self);
    }
    fn delete(self, cluster: &mut Cluster) {
        cluster.delete_node(&self.name_any());
    }
}

impl Watched for Pod {
    const SOURCE: Source = Source::Pods;

    fn apply(self, cluster: &mut Cluster) {
        cluster.apply_pod(&self);
    }
    fn delete(self, cluster: &mut Cluster) {
        cluster.delete_pod(&self);
    }
}

impl Watched for ConfigMap {
    const SOURCE: Source = Source::ConfigMap;

    fn apply(self, cluster: &mut Cluster) {
        cluster.apply_config(&self);
    }
    fn delete(self, cluster: &mut Cluster) {
        cluster.delete_config();
    }
}

impl Watched for DynamicObject {
    const SOURCE: Source = Source::Topologies;

    fn apply(self, cluster: &mut Cluster) {
        cluster.apply_topology(&self.metadata, &self.data);
    }
    fn delete(self, cluster: &mut Cluster) {
        cluster.delete_topology(&self.name_any());
    }
}

async fn run<K: Watched>(api: Api<K>, config: watcher::Config, hub: Hub) -> Result<()> {
    let backoff = ExponentialBuilder::new()
        .with_jitter()
        .with_min_delay(FIRST_DELAY)
        .with_max_delay(MAX_DELAY)
        .without_max_times();
    let (mut delays, mut logged_failure) = (backoff.build(), None);
    let mut events = pin!(watcher::watcher(api, config));
    while let Some(event) = events.next().await {
        if matches!(event, Ok(Event::InitDone | Event::Apply(_))) {
            (delays, logged_failure) = (backoff.build(), None);
        }
        match event {
            Ok(Event::Init) => hub.change(|cluster| cluster.begin_list(K::SOURCE)),
            Ok(Event::InitApply(object) | Event::Apply(object)) => hub.change(|cluster| object.apply(cluster)),
            Ok(Event::InitDone) => hub.change(|cluster| cluster.end_list(K::SOURCE, Instant::now())),
            Ok(Event::Delete(object)) => hub.change(|cluster| object.delete(cluster)),
            Err(error) => {
                let failure = Some(api::describe(&error));
                if failure != logged_failure {
                    log_failure(K::SOURCE, &error);
                    logged_failure = failure;
                }
                tokio::time::sleep(delays.next().unwrap_or(MAX_DELAY)).await;
            }
        }
    }
    Ok(())
}

fn log_failure(source: Source, error: &watcher::Error) {
    match (source, api::refusal(error).map(|status| status.code)) {
        (Source::Topologies, Some(404)) => {
            tracing::info!("the cluster has no {}, so there are no NUMA zones", source.name())
        }
        (_, Some(410)) => tracing::debug!("the watch on {} has expired, listing again", source.name()),
        _ => tracing::warn!("cannot watch {}, trying again: {}", source.name(), api::describe(error)),
    }
}
