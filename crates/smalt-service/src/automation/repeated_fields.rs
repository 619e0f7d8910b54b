//! Finding a field that a JSON object has twice, which parsing would pass over.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

struct Values;

impl<'a> Visitor<'a> for Values {
    type Value = Vec<&'a RawValue>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut names, mut values) = (HashSet::new(), Vec::new());
        while let Some((name, value)) = map.next_entry::<String, _>()? {
            if let Some(name) = names.replace(name) {
                return Err(A::Error::custom(format_args!("an object has the field {name:.100?} twice")));
            }
            values.push(value);
        }
        Ok(values)
    }
}

/// `json` must have been parsed, which limits its depth.
pub(super) fn refuse(json: &str) -> Result<(), String> {
    let values = match json.trim_start().as_bytes() {
        [b'{', ..] => serde_json::Deserializer::from_str(json).deserialize_map(Values),
        [b'[', ..] => serde_json::from_str(json),
        _ => Ok(Vec::new()),
    };
    // The position would be within the object, and not within the document.
    let without_position =
        |problem: serde_json::Error| problem.to_string().split(" at line ").take(1).collect::<String>();
    values.map_err(without_position)?.into_iter().try_for_each(|value| refuse(value.get()))
}
