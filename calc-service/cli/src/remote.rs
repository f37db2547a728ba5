//! `headroom top` and `headroom explain`, which ask calc-service.

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use headroom_model::answer::Status;
use headroom_proto::v1;
use headroom_proto::v1::result_service_client::ResultServiceClient;
use headroom_rpc::{DEFAULT_CALC_ENDPOINT, client};
use serde_json::json;
use tonic::transport::{Channel, Endpoint};

use crate::show::{self, Format, Report};

/// Above the snapshot of a node with the most pods and the largest ConfigMap.
const MAX_ANSWER_BYTES: usize = 32 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Flags {
    /// Where calc-service listens
    #[arg(long, env = "HEADROOM_ENDPOINT", value_name = "URL")]
    #[arg(default_value = DEFAULT_CALC_ENDPOINT, value_parser = client::endpoint)]
    endpoint: Endpoint,

    /// Speak plaintext without authentication. Required, since there is no other mode yet
    #[arg(long, env = "HEADROOM_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,
}

fn ask<T>(flags: &Flags, call: impl AsyncFnOnce(ResultServiceClient<Channel>) -> Result<T>) -> Result<T> {
    ensure!(flags.insecure, "this version has no TLS or authentication, so it connects only with --insecure");
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let unreachable = || format!("cannot reach calc-service at {} (see --endpoint)", flags.endpoint.uri());
        let channel = flags.endpoint.connect().await.with_context(unreachable)?;
        call(ResultServiceClient::new(channel).max_decoding_message_size(MAX_ANSWER_BYTES)).await
    })
}

pub(crate) fn top(flags: &Flags, format: Format) -> Result<()> {
    let statuses = ask(flags, async |mut client| {
        let (mut statuses, mut page_token) = (Vec::new(), String::new());
        loop {
            let page = client.list_nodes(v1::ListNodesRequest { page_size: 0, page_token }).await?.into_inner();
            statuses.extend(page.nodes.into_iter().map(Status::from));
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(statuses);
            }
        }
    })?;
    match format {
        Format::Text => Ok(show::top(&statuses).print()?),
        Format::Json => {
            Ok(show::print_json(&json!({"nodes": statuses.iter().map(show::summary).collect::<Vec<_>>()}))?)
        }
    }
}

pub(crate) fn explain(node: &str, flags: &Flags, format: Format) -> Result<()> {
    let request = v1::ExplainRequest { node_name: node.trim().trim_start_matches("node/").to_lowercase() };
    let response = ask(flags, async |mut client| Ok(client.explain(request).await?.into_inner()))?;
    let Status { answer, publication } = response.result.context("calc-service sent no result")?.into();
    let snapshot = serde_json::from_str(&response.snapshot_json).context("calc-service sent no snapshot")?;
    Ok(Report { publication: Some(&publication), snapshot: Some(snapshot), ..Report::of(&answer) }.print(format)?)
}
