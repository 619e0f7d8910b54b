//! Event Grid's advanced filters, which test one field of an event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// As in Event Grid, for all of a subscription's filters together.
pub(super) const VALUES: usize = 25;
const TEXT_LENGTH: usize = 512;

/// Each operator with its test, and whether it passes where that test fails for every value.
const OPERATORS: [(&str, Test, bool); 19] = [
    ("StringIn", Test::Text(|found, given| found == given), false),
    ("StringNotIn", Test::Text(|found, given| found == given), true),
    ("StringBeginsWith", Test::Text(|found, given| found.starts_with(given)), false),
    ("StringNotBeginsWith", Test::Text(|found, given| found.starts_with(given)), true),
    ("StringEndsWith", Test::Text(|found, given| found.ends_with(given)), false),
    ("StringNotEndsWith", Test::Text(|found, given| found.ends_with(given)), true),
    ("StringContains", Test::Text(|found, given| found.contains(given)), false),
    ("StringNotContains", Test::Text(|found, given| found.contains(given)), true),
    ("NumberIn", Test::Number(|found, given| found == given), false),
    ("NumberNotIn", Test::Number(|found, given| found == given), true),
    ("NumberLessThan", Test::Number(|found, given| found < given), false),
    ("NumberLessThanOrEquals", Test::Number(|found, given| found <= given), false),
    ("NumberGreaterThan", Test::Number(|found, given| found > given), false),
    ("NumberGreaterThanOrEquals", Test::Number(|found, given| found >= given), false),
    ("NumberInRange", Test::Range, false),
    ("NumberNotInRange", Test::Range, true),
    ("BoolEquals", Test::Flag, false),
    ("IsNotNull", Test::Presence, false),
    ("IsNullOrUndefined", Test::Presence, true),
];
/// Of the operators that deny, those that still need the field to be there.
const NEED_FIELD: [&str; 3] = ["StringNotBeginsWith", "StringNotEndsWith", "StringNotContains"];

#[derive(Clone, Copy)]
enum Test {
    /// Both are in lower case.
    Text(fn(&str, &str) -> bool),
    Number(fn(f64, f64) -> bool),
    Range,
    Flag,
    Presence,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AdvancedFilter {
    /// Such as `data.api`.
    key: String,
    /// Such as `StringIn`.
    #[serde(alias = "operator_type")]
    operator_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    values: Option<Vec<Value>>,
}

fn range(value: &Value) -> Option<(f64, f64)> {
    let [low, high] = value.as_array()?.as_slice() else { return None };
    low.as_f64().zip(high.as_f64())
}

impl AdvancedFilter {
    pub(super) fn operands(&self) -> impl Iterator<Item = &Value> {
        self.value.iter().chain(self.values.iter().flatten())
    }

    fn operator(&self) -> Option<(&'static str, Test, bool)> {
        OPERATORS.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(self.operator_type.trim()))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let names = || OPERATORS.map(|(name, ..)| name).join(", ");
        let (name, test, _) =
            self.operator().ok_or_else(|| format!("an advanced filter's operator is one of {}", names()))?;
        let (fits, needed): (fn(&Value) -> bool, _) = match test {
            Test::Text(_) => {
                (|value| value.as_str().is_some_and(|text| text.len() <= TEXT_LENGTH), "texts of up to 512 bytes")
            }
            Test::Number(_) => (Value::is_number, "numbers"),
            Test::Range => (|value| range(value).is_some(), "pairs of numbers"),
            Test::Flag => (Value::is_boolean, "true or false"),
            Test::Presence => (|_| false, "no value"),
        };
        let has_operands = self.operands().next().is_some() || matches!(test, Test::Presence);
        if !(1..=TEXT_LENGTH).contains(&self.key.trim().len()) {
            Err("an advanced filter needs a key, such as data.api".into())
        } else if has_operands && self.operands().all(fits) {
            Ok(())
        } else {
            Err(format!("the advanced filter {name} takes {needed}"))
        }
    }

    /// Names and texts match in any case.
    pub fn passes(&self, event: &Value) -> bool {
        let Some((name, test, denies)) = self.operator() else { return false };
        let found = self.key.trim().split('.').try_fold(event, |object, part| {
            object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(part)).map(|(_, value)| value)
        });
        let Some(found) = found.filter(|found| !found.is_null()) else { return denies && !NEED_FIELD.contains(&name) };
        let fits = |given: &Value| match test {
            Test::Text(holds) => Some(holds(&found.as_str()?.to_lowercase(), &given.as_str()?.to_lowercase())),
            Test::Number(holds) => Some(holds(found.as_f64()?, given.as_f64()?)),
            Test::Range => range(given).zip(found.as_f64()).map(|((low, high), found)| (low..=high).contains(&found)),
            Test::Flag | Test::Presence => Some(found == given),
        };
        denies != (matches!(test, Test::Presence) || self.operands().any(|given| fits(given) == Some(true)))
    }
}
