//! Which cgroup version a root holds, and where its controllers are.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// The names under which v1's CPU accounting is mounted.
const CPUACCT_FOLDERS: [&str; 3] = ["cpuacct", "cpu,cpuacct", "cpuacct,cpu"];
/// Only v2 has these at its root.
const V2_MARKS: [&str; 2] = ["cgroup.controllers", "cpu.stat"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    /// Also hybrid, whose unified mount has no controllers.
    V1,
    V2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hierarchy {
    pub(crate) version: Version,
    pub(crate) cpu: PathBuf,
    pub(crate) memory: PathBuf,
}

impl Hierarchy {
    pub(crate) fn detect(root: &Path) -> Result<Self, String> {
        if V2_MARKS.iter().any(|mark| root.join(mark).is_file()) {
            return Ok(Self { version: Version::V2, cpu: root.into(), memory: root.into() });
        }
        match CPUACCT_FOLDERS.iter().map(|name| root.join(name)).find(|folder| folder.is_dir()) {
            Some(cpu) => Ok(Self { version: Version::V1, cpu, memory: root.join("memory") }),
            None => Err(format!(
                "no cgroups in {} (tried {} for v2, and {} for v1), so all use counts as the system's; see --cgroup-root",
                root.display(),
                V2_MARKS.join(" and "),
                CPUACCT_FOLDERS.join("/ ") + "/",
            )),
        }
    }

    /// The names of a cgroup's children.
    pub(crate) fn children(&self, cgroup: &Path) -> io::Result<impl Iterator<Item = String> + use<>> {
        let is_folder = |entry: &fs::DirEntry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
        };
        let entries = fs::read_dir(self.cpu.join(cgroup))?.map_while(Result::ok);
        Ok(entries.filter(is_folder).filter_map(|entry| entry.file_name().into_string().ok()))
    }
}
