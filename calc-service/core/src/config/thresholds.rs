//! `resource-threshold-config`. The BE CPU budget reads three of its fields; the rest are only checked.

use headroom_model::split::BeLimit;

use super::Section;
use super::selector::{self, Entry, Labels};
use super::strategy::{self, Field, Kind, Layers, Strategy, Table, Value};
use crate::json::{Item, Reader};

const PERCENT: Kind = Kind::Integer(0, 100);
const NOT_NEGATIVE: Kind = Kind::Integer(0, i64::MAX);

static ENABLE: Field = Field::or("enable", Kind::Boolean, Value::Boolean(false));
static THRESHOLD: Field = Field::or("cpuSuppressThresholdPercent", PERCENT, Value::Integer(65));
static MINIMUM: Field = Field::new("cpuSuppressMinPercent", PERCENT);

pub(super) static USED: &Table = &[&ENABLE, &THRESHOLD, &MINIMUM];
static TABLE: &Table = &[
    &ENABLE,
    &THRESHOLD,
    &MINIMUM,
    &Field::new("cpuSuppressPolicy", Kind::Choice(&["cpuset", "cfsQuota"])),
    &Field::new("memoryEvictThresholdPercent", PERCENT),
    &Field::new("memoryEvictLowerPercent", PERCENT),
    &Field::new("cpuEvictBESatisfactionLowerPercent", PERCENT),
    &Field::new("cpuEvictBESatisfactionUpperPercent", PERCENT),
    &Field::new("cpuEvictBEUsageThresholdPercent", PERCENT),
    &Field::new("cpuEvictTimeWindowSeconds", Kind::Integer(1, i64::MAX)),
    &Field::new("cpuEvictPolicy", Kind::Choice(&["evictByRealLimit", "evictByAllocatable"])),
    &Field::new("cpuEvictThresholdPercent", PERCENT),
    &Field::new("cpuEvictLowerPercent", PERCENT),
    &Field::new("cpuAllocatableEvictThresholdPercent", NOT_NEGATIVE),
    &Field::new("cpuAllocatableEvictLowerPercent", NOT_NEGATIVE),
    &Field::new("memoryAllocatableEvictThresholdPercent", NOT_NEGATIVE),
    &Field::new("memoryAllocatableEvictLowerPercent", NOT_NEGATIVE),
    &Field::new("evictEnabledPriorityThreshold", Kind::Integer(i32::MIN as i64, i32::MAX as i64)),
    &Field::new("allocatableEvictPriorityThreshold", Kind::Integer(0, 7999)),
];

#[derive(Debug, Default)]
pub(super) struct Thresholds {
    cluster: Strategy,
    entries: Vec<Entry<Strategy>>,
}

impl Section for Thresholds {
    const KEY: &'static str = "resource-threshold-config";

    fn read<'a>(reader: &mut Reader<'a>, root: &Item<'a>) -> Self {
        let keys = strategy::keys(TABLE, &[]);
        let read_body = |reader: &mut Reader<'a>, fields: &_| {
            let strategy = Strategy::read(reader, fields, TABLE);
            reader.escalate(strategy.invalid.as_ref());
            strategy
        };
        let fields = reader.fields(Some(root), &["clusterStrategy", "nodeStrategies"]);
        let cluster_fields = reader.fields(fields.get("clusterStrategy"), &keys);
        let cluster = read_body(reader, &cluster_fields);
        Self { cluster, entries: selector::read_entries(reader, fields.get("nodeStrategies"), &keys, read_body) }
    }
}

impl Thresholds {
    pub(super) fn layers(&self, labels: &Labels) -> Layers<'_> {
        let mut layers = Layers::default();
        layers.push("clusterStrategy", &self.cluster);
        if let Some(entry) = selector::first_match(&self.entries, labels) {
            layers.push(&entry.place, &entry.body);
        }
        layers
    }
}

pub(super) fn be_limit(layers: &Layers<'_>) -> Option<BeLimit> {
    let limit = BeLimit { threshold_percent: layers.integer(&THRESHOLD)?, min_percent: layers.integer(&MINIMUM) };
    layers.is_true(&ENABLE).then_some(limit)
}
