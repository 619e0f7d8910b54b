//! Turns a filter's conditions on the keys into ranges to seek to.
//!
//! A plan may cover more than the filter matches, never less: the filter itself still judges every entity.

use smalt_store::{Key, KeyRange};

use super::{Filter, Operator};
use crate::value::Value;

/// An `and` that would give more areas than this keeps those of its operands so far.
const AREAS: usize = 10_000;

/// The entities whose two keys, each encoded as text, lie in these ranges.
#[derive(Clone)]
struct Area {
    partitions: KeyRange,
    rows: KeyRange,
}

pub(crate) struct Plan {
    /// In order, without overlaps, and relative to the table's prefix.
    ranges: Vec<KeyRange>,
    /// Where the row key of every match lies, whatever its partition.
    pub(crate) rows: KeyRange,
}

fn everything() -> KeyRange {
    Key::default()..Key::default().bytes(&[u8::MAX])
}

fn overlap(left: &KeyRange, right: &KeyRange) -> Option<KeyRange> {
    let (start, end) = ((&left.start).max(&right.start), (&left.end).min(&right.end));
    (start < end).then(|| start.clone()..end.clone())
}

impl Area {
    fn whole() -> Self {
        Self { partitions: everything(), rows: everything() }
    }

    fn overlap(&self, other: &Self) -> Option<Self> {
        Some(Self {
            partitions: overlap(&self.partitions, &other.partitions)?,
            rows: overlap(&self.rows, &other.rows)?,
        })
    }

    /// One range that holds the area; an exact one within a single partition.
    fn range(&self) -> KeyRange {
        let KeyRange { start, end } = self.partitions.clone();
        if start.last() == Some(&0) && start.clone().after_prefix() == end {
            start.clone().bytes(&self.rows.start)..start.bytes(&self.rows.end)
        } else {
            start..end
        }
    }
}

/// Where `filter` can come out as `wanted`.
fn areas(filter: &Filter, wanted: bool) -> Vec<Area> {
    match (filter, wanted) {
        (&Filter::Constant(holds), _) if holds != wanted => Vec::new(),
        (Filter::Compare(name, operator, Value::String(text)), _) if name == "PartitionKey" => {
            compared(*operator, text, wanted).map(|partitions| Area { partitions, ..Area::whole() }).collect()
        }
        (Filter::Compare(name, operator, Value::String(text)), _) if name == "RowKey" => {
            compared(*operator, text, wanted).map(|rows| Area { rows, ..Area::whole() }).collect()
        }
        (Filter::Constant(_) | Filter::Compare(..), _) => vec![Area::whole()],
        (Filter::Not(inner), _) => areas(inner, !wanted),
        (Filter::Or(filters), true) | (Filter::And(filters), false) => {
            filters.iter().flat_map(|filter| areas(filter, wanted)).collect()
        }
        (Filter::And(filters), true) | (Filter::Or(filters), false) => {
            filters.iter().map(|filter| areas(filter, wanted)).reduce(overlaps).unwrap_or_default()
        }
    }
}

fn overlaps(left: Vec<Area>, right: Vec<Area>) -> Vec<Area> {
    if left.len() * right.len() > AREAS {
        return left;
    }
    left.iter().flat_map(|left| right.iter().filter_map(|right| left.overlap(right))).collect()
}

/// The texts for which a comparison with `text` comes out as `wanted`.
fn compared(operator: Operator, text: &str, wanted: bool) -> impl Iterator<Item = KeyRange> {
    use std::cmp::Ordering::{Equal, Greater, Less};
    let equal = Key::default().text(text).prefix_range();
    let parts = [
        (Less, everything().start..equal.start.clone()),
        (Greater, equal.end.clone()..everything().end),
        (Equal, equal),
    ];
    merged(
        parts.into_iter().filter(|(order, _)| operator.holds(Some(*order)) == wanted).map(|(_, range)| range).collect(),
    )
    .into_iter()
}

fn merged(mut ranges: Vec<KeyRange>) -> Vec<KeyRange> {
    ranges.sort_unstable_by(|left, right| left.start.cmp(&right.start));
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches && next.end > kept.end {
            kept.end = next.end.clone();
        }
        touches
    });
    ranges
}

impl Plan {
    pub(crate) fn of(filter: &Filter) -> Self {
        let areas = areas(filter, true);
        let first_row = areas.iter().map(|area| &area.rows.start).min().cloned().unwrap_or_default();
        let rows_end = areas.iter().map(|area| &area.rows.end).max().cloned().unwrap_or_default();
        Self { ranges: merged(areas.iter().map(Area::range).collect()), rows: first_row..rows_end }
    }

    /// Leaves out what is not within `bounds`, which are relative to the table's prefix.
    pub(crate) fn restrict(&mut self, bounds: &KeyRange) {
        self.ranges = self.ranges.iter().filter_map(|range| overlap(range, bounds)).collect();
    }

    pub(crate) fn start_at(&mut self, start: Key) {
        self.restrict(&(start..everything().end));
    }

    pub(crate) fn ranges(&self, table: &Key) -> Vec<KeyRange> {
        self.ranges.iter().map(|range| table.clone().bytes(&range.start)..table.clone().bytes(&range.end)).collect()
    }

    pub(crate) fn limits_rows(&self) -> bool {
        self.rows != everything()
    }
}
