//! The vocabulary that both ends share. Pure: no I/O, no clock.
//!
//! Internal to Headroom: nothing here is a stable Rust API.

pub mod answer;
pub mod class;
pub mod cpuset;
pub mod host_app;
pub mod policy;
pub mod quantity;
pub mod report;
pub mod split;
pub mod tally;
pub mod text;
pub mod units;
