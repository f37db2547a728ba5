//! The decisions of node-service: from counters to rates, from samples to means, and when to report.
//!
//! Pure: no I/O, and time is an argument. Internal to Headroom: nothing here is a stable Rust API.

mod rate;
mod reporter;
mod sample;
mod surge;
mod window;

pub use rate::{CpuRate, Implausible};
pub use reporter::Reporter;
pub use sample::{PodReading, Sample};

/// The time between samples.
pub const SAMPLE_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);
