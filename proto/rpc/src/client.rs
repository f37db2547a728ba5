//! Dialling calc-service.

use std::time::Duration;

use tonic::transport::Endpoint;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Until an answer begins. Longer than the server's deadline, whose message says more.
const DEADLINE: Duration = Duration::from_secs(15);
/// Together they bound how long a connection can be dead unnoticed.
const KEEPALIVE: Duration = Duration::from_secs(20);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Parses `http://HOST:PORT` or `HOST:PORT`, as the value of a flag.
pub fn endpoint(text: &str) -> Result<Endpoint, String> {
    let url = match text.trim().split_once("://") {
        None => format!("http://{}", text.trim()),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => format!("http://{rest}"),
        Some(_) => return Err("this version speaks only plaintext: use http://HOST:PORT".into()),
    };
    let endpoint = Endpoint::from_shared(url).map_err(|_| "expected http://HOST:PORT")?;
    Ok(endpoint
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(DEADLINE)
        .http2_keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_is_optional_and_tls_is_not_pretended() {
        assert_eq!(endpoint(" calc:9450 ").unwrap().uri(), "http://calc:9450/");
        assert!(endpoint("https://calc:9450").unwrap_err().contains("plaintext"));
        assert!(endpoint("not a host").is_err());
    }
}
