//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use headroom_rpc::DEFAULT_CALC_ADDRESS;
use headroom_rpc::process::CommonFlags;

/// Computes what each node can offer to batch work, and writes it to the Node
#[derive(Debug, clap::Parser)]
#[command(name = "calc-service", version)]
pub struct Flags {
    /// Serve gRPC on this address
    #[arg(long, env = "HEADROOM_LISTEN", value_name = "ADDR", default_value = DEFAULT_CALC_ADDRESS)]
    pub(crate) listen: SocketAddr,

    /// How to reach the API server [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, env = "HEADROOM_KUBECONFIG", value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The namespace of the ConfigMap
    #[arg(long, env = "HEADROOM_CONFIG_NAMESPACE", value_name = "NS", default_value = "koordinator-system")]
    #[arg(value_parser = object_name)]
    pub(crate) config_namespace: String,

    /// The name of the ConfigMap
    #[arg(long, env = "HEADROOM_CONFIG_NAME", value_name = "NAME", default_value = "slo-controller-config")]
    #[arg(value_parser = object_name)]
    pub(crate) config_name: String,

    /// Compute and explain, but write nothing to the cluster
    #[arg(long, env = "HEADROOM_SHADOW", value_parser = BoolishValueParser::new())]
    pub(crate) shadow: bool,

    /// The most patches to send in a second; cuts go first
    #[arg(long, env = "HEADROOM_WRITES_PER_SECOND", value_name = "N", default_value_t = 200)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub(crate) writes_per_second: u32,

    #[command(flatten)]
    pub(crate) common: CommonFlags,
}

impl Flags {
    pub(crate) fn config_map(&self) -> String {
        format!("{}/{}", self.config_namespace, self.config_name)
    }
}

/// These go into a URL and a field selector.
fn object_name(text: &str) -> Result<String, headroom_proto::Invalid> {
    headroom_proto::check_name(text).map(|()| text.to_owned())
}
