//! A `/proc` for node-service on which the system uses no CPU, and as much memory as a test says.
//!
//! It keeps whatever else runs on the machine out of the figures, and spares a test from really filling its memory.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::programs::repository;

pub struct FrozenProc {
    folder: TempDir,
    meminfo: String,
}

impl FrozenProc {
    const TOTAL_MIB: u64 = 1_000;

    pub fn using(mib: u64) -> Self {
        let (captured, folder) =
            (repository().join("node-service/captures/v2-systemd/t1/proc"), tempfile::tempdir().unwrap());
        fs::copy(captured.join("stat"), folder.path().join("stat")).unwrap();
        let meminfo = fs::read_to_string(captured.join("meminfo")).unwrap();
        let is_kept = |line: &&str| !line.starts_with("Mem") && !line.starts_with("Hugetlb");
        let frozen =
            Self { folder, meminfo: meminfo.lines().filter(is_kept).map(|line| format!("{line}\n")).collect() };
        frozen.set_used(mib);
        frozen
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn set_used(&self, mib: u64) {
        let (total, free, draft) = (Self::TOTAL_MIB << 10, (Self::TOTAL_MIB - mib) << 10, self.path().join("draft"));
        let head = format!("MemTotal: {total} kB\nMemFree: {free} kB\nMemAvailable: {free} kB\n");
        fs::write(&draft, head + &self.meminfo).unwrap();
        fs::rename(draft, self.path().join("meminfo")).unwrap();
    }
}
