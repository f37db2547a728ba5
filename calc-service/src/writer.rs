//! The one writer: sends the patches that are due, most urgent first, at a bounded rate.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use headroom_calc_core::{Cluster, Target, Write};
use k8s_openapi::api::core::v1::Node;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Meter};
use tokio::time::MissedTickBehavior;

use crate::api;
use crate::hub::Hub;

/// Enough for the default rate at 150 ms a write.
const MAX_IN_FLIGHT: usize = 32;

pub(crate) async fn run(client: Client, hub: Hub, writes_per_second: u32, meter: Meter) -> Result<()> {
    let writer = Writer {
        nodes: Api::all(client.clone()),
        topologies: api::topologies(&client),
        params: PatchParams { field_manager: Some(api::MANAGER.into()), ..PatchParams::default() },
        writes: meter.u64_counter("headroom.writes").with_description("Patches sent, by reason and outcome").build(),
        hub,
    };
    let mut turns = tokio::time::interval(Duration::from_secs(1) / writes_per_second);
    turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut in_flight = FuturesUnordered::new();
    loop {
        let turn = async {
            writer.hub.writes_due().await;
            turns.tick().await;
        };
        tokio::select! {
            Some(()) = in_flight.next() => {}
            () = turn, if in_flight.len() < MAX_IN_FLIGHT => {
                let write = writer.hub.change(|cluster| cluster.begin_write(Instant::now()));
                in_flight.extend(write.map(|write| writer.send(write)));
            }
        }
    }
}

struct Writer {
    nodes: Api<Node>,
    topologies: Api<DynamicObject>,
    params: PatchParams,
    writes: Counter<u64>,
    hub: Hub,
}

impl Writer {
    async fn send(&self, write: Write) {
        let patch = Patch::Merge(&write.patch);
        match write.target {
            Target::Node => {
                let outcome = api::with_deadline(self.nodes.patch_status(&write.node, &self.params, &patch)).await;
                self.finish(&write, outcome, Cluster::apply_written_node);
            }
            Target::Topology => {
                let outcome = api::with_deadline(self.topologies.patch(&write.node, &self.params, &patch)).await;
                self.finish(&write, outcome, |cluster, object| {
                    cluster.apply_written_topology(&object.metadata, &object.data)
                });
            }
        }
    }

    fn finish<K>(&self, write: &Write, outcome: Result<K>, apply: impl FnOnce(&mut Cluster, &K)) {
        let (reason, word) = (write.reason.name(), if outcome.is_ok() { "ok" } else { "failed" });
        self.writes.add(1, &[KeyValue::new("reason", reason), KeyValue::new("outcome", word)]);
        tracing::debug!("Node {}: write for {reason} {word}: {}", write.node, write.patch);
        self.hub.change(|cluster| {
            let outcome = outcome.map(|object| apply(cluster, &object)).map_err(|error| error.to_string());
            cluster.finish_write(write, outcome, Instant::now());
        });
    }
}
