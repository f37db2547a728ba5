//! Parsers for the cgroup files that are read each second. They allocate nothing, and skip keys they do not know.

use std::time::Duration;

use headroom_model::units::{Bytes, MAX_MEMORY_BYTES};

use super::hierarchy::Version;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Malformed {
    #[error("{0} is missing or not a number")]
    Key(&'static str),
    #[error("it holds no number")]
    Number,
    #[error("it claims more than 1 PiB")]
    Absurd,
}

/// Only v1's `total_` keys include the children.
const V1_KEYS: [&str; 5] =
    ["total_inactive_anon", "total_active_anon", "total_unevictable", "total_inactive_file", "total_active_file"];
const V2_KEYS: [&str; 5] = ["inactive_anon", "active_anon", "unevictable", "inactive_file", "active_file"];

/// From v1's `cpuacct.usage` or v2's `cpu.stat`.
pub(super) fn cpu_time(version: Version, text: &[u8]) -> Result<Duration, Malformed> {
    match version {
        Version::V1 => number(text).map(Duration::from_nanos).ok_or(Malformed::Number),
        Version::V2 => keyed(text, ["usage_usec"]).map(|[micros]| Duration::from_micros(micros)),
    }
}

/// From `memory.stat`: use without page cache, and with it.
pub(super) fn memory(version: Version, text: &[u8]) -> Result<(Bytes, Bytes), Malformed> {
    let values = keyed(text, if version == Version::V1 { V1_KEYS } else { V2_KEYS })?;
    let total = |values: &[u64]| plausible(values.iter().copied().fold(0, u64::saturating_add));
    Ok((total(&values[..3])?, total(&values)?))
}

/// From v1's `memory.usage_in_bytes` or v2's `memory.current`.
pub(super) fn charged_memory(text: &[u8]) -> Result<Bytes, Malformed> {
    plausible(number(text).ok_or(Malformed::Number)?)
}

fn plausible(bytes: u64) -> Result<Bytes, Malformed> {
    if bytes <= MAX_MEMORY_BYTES { Ok(Bytes::from_unsigned(bytes)) } else { Err(Malformed::Absurd) }
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

fn keyed<const N: usize>(text: &[u8], keys: [&'static str; N]) -> Result<[u64; N], Malformed> {
    let mut found = [None; N];
    for line in text.split(|byte| *byte == b'\n') {
        for (key, slot) in keys.iter().zip(&mut found) {
            if line.get(key.len()) == Some(&b' ') && line.starts_with(key.as_bytes()) {
                *slot = number(&line[key.len()..]);
            }
        }
    }
    match found.iter().position(Option::is_none) {
        Some(missing) => Err(Malformed::Key(keys[missing])),
        None => Ok(found.map(Option::unwrap_or_default)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAT: &str = "anon 9\ninactive_anon 1\nactive_anon 2\ninactive_file 10\nactive_file 20\nunevictable 4\n";

    #[test]
    fn page_cache_is_the_file_lists() {
        assert_eq!(memory(Version::V2, STAT.as_bytes()), Ok((Bytes::new(7), Bytes::new(37))));
    }

    #[test]
    fn a_missing_or_absurd_number_is_an_error_and_never_zero() {
        assert_eq!(memory(Version::V1, STAT.as_bytes()), Err(Malformed::Key("total_inactive_anon")));
        let absurd = STAT.replace(" 2\n", &format!(" {}\n", u64::MAX));
        assert_eq!(memory(Version::V2, absurd.as_bytes()), Err(Malformed::Absurd));
        assert_eq!(cpu_time(Version::V2, b"usage_usec -4\n"), Err(Malformed::Key("usage_usec")));
        assert_eq!(cpu_time(Version::V1, b""), Err(Malformed::Number));
    }
}
