//! A ConfigMap as users keep it: alone, in a list, or among other manifests.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use crate::input;

/// Four times what a ConfigMap can hold.
const MAX_MIB: u64 = 4;

#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "a Kubernetes manifest")]
struct Manifest {
    kind: String,
    data: Option<HashMap<Spanned<String>, Spanned<Value>>>,
    items: Option<Vec<Manifest>>,
}

/// A line and a column, from 1.
pub(crate) type Position = (usize, usize);

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) key_at: Position,
    value_at: Position,
    /// Absent if the value is not a string.
    pub(crate) text: Option<String>,
}

#[derive(Debug)]
pub(crate) struct ConfigFile {
    text: String,
    pub(crate) config_maps: Vec<BTreeMap<String, Entry>>,
}

impl ConfigFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = input::read(path, MAX_MIB)?;
        let manifests: Vec<Manifest> = input::yaml(&text).with_context(|| input::name(path))?;
        let all =
            manifests.into_iter().flat_map(|mut manifest| manifest.items.take().unwrap_or_else(|| vec![manifest]));
        let mut config_maps: Vec<_> = all.filter(|manifest| manifest.kind == "ConfigMap").map(entries).collect();
        let name = input::name(path);
        ensure!(
            !config_maps.is_empty(),
            "{name} holds no ConfigMap: expected a manifest with `kind: ConfigMap` and `data`"
        );
        // A rendered chart has other ConfigMaps too.
        let is_ours =
            |entries: &BTreeMap<String, Entry>| entries.keys().any(|key| headroom_calc_core::KEYS.contains(&&**key));
        if config_maps.iter().any(is_ours) {
            config_maps.retain(is_ours);
        }
        Ok(Self { text, config_maps })
    }

    /// The `data` of the one ConfigMap.
    pub(crate) fn only_data(&self) -> Result<BTreeMap<String, String>> {
        match self.config_maps.as_slice() {
            [entries] => Ok(data(entries)),
            several => bail!("expected one ConfigMap, found {}", several.len()),
        }
    }

    /// Where a byte of an entry's text stands in the file.
    ///
    /// YAML adds only indentation, quotes and escapes, so the text's visible characters appear there in order.
    pub(crate) fn locate(&self, entry: &Entry, offset: usize) -> Position {
        let text = entry.text.as_deref().unwrap_or_default();
        let wanted = text.char_indices().take_while(|(at, _)| *at <= offset).map(|(_, c)| c);
        let lines = (1..).zip(self.text.lines()).skip(entry.value_at.0.saturating_sub(1));
        let mut file = (lines
            .flat_map(|(line, text)| (1..).zip(text.chars()).map(move |(column, c)| ((line, column), c))))
        .skip_while(|(at, _)| *at < entry.value_at);
        let found = wanted.filter(char::is_ascii_graphic).map(|c| file.find(|(_, other)| *other == c));
        found.last().flatten().map_or(entry.value_at, |(at, _)| at)
    }
}

fn entries(manifest: Manifest) -> BTreeMap<String, Entry> {
    let position = |location: Location| (location.line() as usize, location.column() as usize);
    let entry = |(key, value): (Spanned<String>, Spanned<Value>)| {
        let text = if value.value.is_null() { Some("") } else { value.value.as_str() }.map(Into::into);
        (key.value, Entry { key_at: position(key.referenced), value_at: position(value.defined), text })
    };
    manifest.data.into_iter().flatten().map(entry).collect()
}

pub(crate) fn data(entries: &BTreeMap<String, Entry>) -> BTreeMap<String, String> {
    entries.iter().filter_map(|(key, entry)| Some((key.clone(), entry.text.clone()?))).collect()
}
