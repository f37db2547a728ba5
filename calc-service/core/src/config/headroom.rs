//! `headroom-config`: the settings that Koordinator lacks.

use kube_core::{Selector, SelectorExt};

use super::Section;
use super::selector::{self, Labels};
use crate::json::{Item, Reader};

#[derive(Debug, Default)]
pub(super) struct Headroom {
    /// The Nodes to write; the rest are shadowed. Absent is all.
    pub(super) node_selector: Option<Selector>,
}

impl Section for Headroom {
    const KEY: &'static str = "headroom-config";

    fn read<'a>(reader: &mut Reader<'a>, root: &Item<'a>) -> Self {
        let fields = reader.fields(Some(root), &["nodeSelector"]);
        let selector = fields.get("nodeSelector").map(|item| selector::read(reader, item)).transpose();
        // A slip here would hand every Node back at once.
        reader.escalate(selector.as_ref().err());
        Self { node_selector: selector.unwrap_or_default() }
    }
}

impl Headroom {
    pub(super) fn selects(&self, labels: &Labels) -> bool {
        self.node_selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }
}
