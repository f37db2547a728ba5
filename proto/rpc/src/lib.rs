//! How both ends speak and live: listening, dialling, health, metrics, logs and drain.
//!
//! Internal to Headroom: nothing here is a stable Rust API.

pub mod client;
pub mod metrics;
pub mod process;
pub mod server;

/// The largest message that a service accepts: a report at every limit takes about half of it.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// Where calc-service listens, and so where the others look for it, unless told otherwise.
pub const DEFAULT_CALC_ADDRESS: &str = "127.0.0.1:9450";
pub const DEFAULT_CALC_ENDPOINT: &str = "http://127.0.0.1:9450";
