use std::process::ExitCode;

use clap::Parser;

/// It keeps blocks of one size together, so that small ones that live long pin no large holes as pods come and go.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    node_service::run(&node_service::Flags::parse())
}
