use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    calc_service::run(&calc_service::Flags::parse())
}
