//! node-service: measures a node's cgroups each second and streams the means to calc-service.
//!
//! The program is the product. This library is internal to Headroom: nothing here is a stable Rust API.

mod agent;
mod cgroup;
mod files;
mod flags;
mod link;
mod live;
mod machine;
mod sampler;
mod saved_policy;

use std::process::ExitCode;

use headroom_proto::v1::sample_service_server::SERVICE_NAME;
use headroom_rpc::{metrics, process, server};

pub use flags::{Flags, Roots};
pub use sampler::Sampler;

/// Runs the service until it is told to stop.
pub fn run(flags: &Flags) -> ExitCode {
    process::run(&flags.common, async |tasks| {
        let meter = metrics::spawn(tasks, flags.common.metrics_listen).await?;
        let (agent, uplink, viewers) = agent::Agent::new(flags);
        let routes = live::routes(viewers, tasks.shutdown());
        server::spawn(tasks, flags.listen, &[SERVICE_NAME], routes, async {})?;
        let link = link::run(flags.calc_endpoint.clone(), flags.node_name.clone(), uplink, meter);
        tasks.spawn("the stream to calc-service", link);
        // On a thread of its own: a read of `memory.stat` can stall in the kernel.
        let shutdown = tasks.shutdown();
        tasks.spawn("the sampler", async { Ok(tokio::task::spawn_blocking(move || agent.run(&shutdown)).await?) });
        Ok(())
    })
}
