//! A blob's index tags.

use prost::Message;
use serde::Deserialize;
use smalt_rest::metadata::Pair;
use smalt_rest::xml::{self, Xml};
use smalt_rest::{Call, Code, Result};

const TAGS: usize = 10;
const KEY_LENGTH: usize = 128;
const VALUE_LENGTH: usize = 256;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Tags {
    /// In the order of their keys.
    #[prost(message, repeated, tag = "1")]
    pub(crate) pairs: Vec<Pair>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Document {
    #[serde(default)]
    tag_set: TagSet,
}

#[derive(Default, Deserialize)]
struct TagSet {
    #[serde(rename = "Tag", default)]
    tags: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

pub(crate) fn is_tag_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || " +-./:=_".contains(character)
}

impl Tags {
    pub(crate) fn new(pairs: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let mut pairs: Vec<_> = pairs.map(|(name, value)| Pair { name, value }).collect();
        pairs.sort_by(|left, right| left.name.cmp(&right.name));
        let fits = |pair: &Pair| pair.name.len() <= KEY_LENGTH && pair.value.len() <= VALUE_LENGTH;
        Code::TagsTooLarge.unless(pairs.len() <= TAGS && pairs.iter().all(fits))?;
        if !pairs
            .iter()
            .all(|pair| !pair.name.is_empty() && pair.name.chars().chain(pair.value.chars()).all(is_tag_character))
        {
            return Err(Code::InvalidTag.because("It needs a key, and may hold letters, digits, spaces and +-./:=_"));
        }
        if pairs.array_windows().any(|[left, right]| left.name == right.name) {
            return Err(Code::InvalidTag.because("Its key appears twice."));
        }
        Ok(Self { pairs })
    }

    /// The tags that a write carries in `x-ms-tags`.
    pub(crate) fn from_header(call: &Call) -> Result<Self> {
        let Some(header) = call.request.header("x-ms-tags") else { return Ok(Self::default()) };
        call.grant.require("t")?;
        Self::new(form_urlencoded::parse(header.as_bytes()).into_owned())
    }

    pub(crate) fn from_xml(body: &[u8]) -> Result<Self> {
        Self::new(xml::parse::<Document>("Tags", body)?.tag_set.tags.into_iter().map(|tag| (tag.key, tag.value)))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|pair| pair.name == key).map(|pair| pair.value.as_str())
    }

    pub(crate) fn count(&self) -> Option<usize> {
        Some(self.pairs.len()).filter(|&count| count > 0)
    }

    /// Writes what goes inside `<Tags>`.
    pub(crate) fn write(&self, xml: &mut Xml) {
        xml.element("TagSet", |xml| {
            for pair in &self.pairs {
                xml.element("Tag", |xml| {
                    xml.text("Key", &pair.name).text("Value", &pair.value);
                });
            }
        });
    }
}
