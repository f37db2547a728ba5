use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    node_service::run(&node_service::Flags::parse())
}
