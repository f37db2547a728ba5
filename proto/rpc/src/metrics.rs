//! OpenTelemetry instruments, served in Prometheus' format.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry_sdk::metrics::SdkMeterProvider;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

use crate::process::Tasks;

/// The meter of a service. With no address its instruments do nothing.
pub async fn spawn(tasks: &mut Tasks, address: Option<SocketAddr>) -> Result<Meter> {
    let Some(address) = address else { return Ok(opentelemetry::global::meter("headroom")) };
    let registry = Registry::new();
    let exporter = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .without_target_info()
        .scope_info_enabled(false)
        .build()?;
    let provider = SdkMeterProvider::builder().with_reader(exporter).build();
    let meter = provider.meter("headroom");

    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("serving metrics on {}", listener.local_addr()?);
    let scrape = move || async move {
        match TextEncoder::new().encode_to_string(&registry.gather()) {
            Ok(text) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
            Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
        }
    };
    tasks.spawn("the metrics server", async move {
        // The instruments stop when their provider is dropped.
        let _provider = provider;
        Ok(axum::serve(listener, axum::Router::new().route("/metrics", get(scrape))).await?)
    });
    Ok(meter)
}
