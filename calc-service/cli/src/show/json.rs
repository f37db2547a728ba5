//! The JSON output. A stable interface: keys may be added, never changed.

use std::collections::BTreeMap;

use headroom_model::answer::{Answer, Publication, Status, values};
use headroom_model::units::{Amount, Usage};
use serde_json::{Value, json};

use super::Report;

/// Unknown and empty are absent.
fn pruned(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|object| !object.is_empty()));
    }
    object
}

fn usage(usage: Usage) -> Value {
    pruned(json!({"cpuMilli": usage.cpu.map(Amount::units), "memoryBytes": usage.memory.map(Amount::units)}))
}

fn publication(publication: &Publication) -> Value {
    pruned(json!({
        "mode": publication.mode.name(),
        "onNode": publication.on_node,
        "held": publication.held,
        "floor": publication.floor,
        "connected": publication.connected,
        "failedWrites": publication.failed_writes,
        "writeError": publication.write_error,
    }))
}

fn figures(answer: &Answer, published: Option<&Publication>) -> Value {
    let classes = answer.used.by_priority.iter().map(|(priority, used)| (priority.name(), *used));
    let used = [("node", answer.used.node), ("system", answer.used.system)].into_iter().chain(classes);
    json!({
        "node": answer.node,
        "state": answer.state.name(),
        "reason": answer.reason,
        "resources": values(&answer.figures),
        "origin": answer.origin,
        "zones": answer.zones.iter().map(|(name, figures)| (name, values(figures))).collect::<BTreeMap<_, _>>(),
        "beCpuBudgetMilli": answer.be_cpu_budget.as_ref().map(|figure| figure.value),
        "cpuNormalizationRatio": answer.cpu_ratio,
        "capacity": usage(answer.capacity.into()),
        "usage": pruned(used.map(|(name, used)| (name, usage(used))).collect()),
        "reportAgeSeconds": answer.report_age_seconds,
        "notes": answer.notes,
        "publication": published.map(publication),
    })
}

/// Without the working.
pub(crate) fn summary(status: &Status) -> Value {
    pruned(figures(&status.answer, Some(&status.publication)))
}

pub(super) fn full(Report { answer, publication, snapshot, layout }: Report<'_>) -> Value {
    let mut object = figures(answer, publication);
    object["working"] =
        pruned(json!({"resources": answer.figures, "zones": answer.zones, "beCpuBudget": answer.be_cpu_budget}));
    object["settings"] = json!(answer.settings);
    object["snapshot"] = snapshot.into();
    object["layout"] = layout.into();
    pruned(object)
}
