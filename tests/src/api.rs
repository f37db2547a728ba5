//! A plain client of the API server, which shares no code with the one under test.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::http::Request;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

#[derive(Clone)]
pub struct Api {
    agent: ureq::Agent,
    pub(crate) url: String,
    token: String,
}

impl Api {
    pub(crate) fn new(url: String, ca_pem: &str, token: String) -> Self {
        let roots = RootCerts::new_with_certs(&[Certificate::from_pem(ca_pem.as_bytes()).unwrap()]);
        // Left to itself ureq would add a second TLS provider to the workspace, and then kube could pick neither.
        #[allow(deprecated)]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(ring).build())
            .proxy(None)
            // So that threads which call at once keep their connections.
            .max_idle_connections(32)
            .max_idle_connections_per_host(32)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)));
        Self { agent: config.build().new_agent(), url, token }
    }

    pub fn with_token(&self, token: String) -> Self {
        Self { token, ..self.clone() }
    }

    /// The answer, as a string if it is not JSON.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", if method == "PATCH" { "application/merge-patch+json" } else { "application/json" })
            .body(body.map(Value::to_string).unwrap_or_default());
        let mut response = self.agent.run(request.unwrap()).map_err(|error| format!("{method} {path}: {error}"))?;
        let text =
            response.body_mut().with_config().limit(u64::MAX).read_to_string().map_err(|error| error.to_string())?;
        match response.status().is_success() {
            true => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            false => Err(format!("{method} {path}: {text}")),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, None).unwrap()
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) -> Value {
        self.request("POST", collection, Some(object)).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.request("PATCH", path, Some(patch)).unwrap()
    }

    /// At once: there is no kubelet to finish a graceful deletion.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.request("DELETE", &format!("{path}?gracePeriodSeconds=0"), None).unwrap();
    }
}
