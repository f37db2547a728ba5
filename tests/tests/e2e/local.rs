//! `headroom local`

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use headroom_tests::objects::{BATCH_CPU, BATCH_MEMORY};
use headroom_tests::process::{Process, command};
use headroom_tests::programs::ours;
use headroom_tests::services::headroom;
use headroom_tests::wait_until;

use crate::*;

fn on_capture(arguments: &[&str]) -> std::process::Command {
    let mut local = headroom(&[&["local"], arguments].concat());
    local.arg("--proc-root").arg(capture("proc")).arg("--sys-root").arg(capture("sys"));
    local
}

#[test]
fn this_machine_needs_no_root_no_config_and_no_checkout() {
    let folder = tempfile::Builder::new().permissions(std::fs::Permissions::from_mode(0o755)).tempdir().unwrap();
    // Copied by another process: a file that this one has had open for writing can be too busy to run.
    Outcome::of(command("/bin/cp").arg(ours("headroom")).arg(folder.path())).text();
    let mut local = command(folder.path().join("headroom"));
    if rustix::process::geteuid().is_root() {
        local.uid(65534).gid(65534);
    }
    let answer = Outcome::of(local.current_dir("/").args(["local", "--once", "-o", "json"])).json();
    let amount = |pointer: &str| answer.pointer(pointer).unwrap().as_i64().unwrap();
    assert_eq!(answer["state"], "active");
    assert!((1..amount("/capacity/memoryBytes")).contains(&amount("/usage/node/memoryBytes")));
    let offline = Outcome::with_input(&mut headroom(&["evaluate", "-", "-o", "json"]), answer.to_string()).json();
    assert_eq!(offline["working"], answer["working"]);
}

#[test]
fn a_copied_tree_gives_its_pods_their_classes() {
    let answer = Outcome::of(&mut on_capture(&["--once", "-o", "json"])).json();
    let mib = |class: &str| answer["usage"][class]["memoryBytes"].as_i64().unwrap() >> 20;
    assert_eq!((mib("koord-prod"), mib("koord-batch")), (216, 104));
    assert_eq!((&answer["resources"][BATCH_CPU], &answer["beCpuBudgetMilli"]), (&2_400.into(), &2_600.into()));
    let capacity = answer["capacity"]["memoryBytes"].as_i64().unwrap() >> 20;
    let offered = answer["resources"][BATCH_MEMORY].as_i64().unwrap() >> 20;
    assert!((capacity * 65 / 100 - mib("system") - mib("koord-prod") - offered).abs() <= 3);
}

#[test]
fn the_live_view_goes_on_and_takes_a_config() {
    let mut config = tempfile::NamedTempFile::new().unwrap();
    let example = std::fs::read_to_string(repository().join("deploy/examples/config.yaml")).unwrap();
    std::io::Write::write_all(&mut config, example.replace(": 60", ": 50").as_bytes()).unwrap();
    let live = Process::spawn(on_capture(&[]).arg("--config").arg(config.path()));
    wait_until("two views", || live.log().matches("local is active").count() >= 2);
    assert_row(&live.log(), "kubernetes.io/batch-cpu 2.000 cores");
    assert!(!live.log().contains('\x1b'));
}
