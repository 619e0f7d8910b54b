//! A lifecycle management policy, read from Azure's JSON. Names match in any case, and null counts as absent.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::repeated_fields;

const RULES: usize = 100;
const NAME_LENGTH: usize = 256;
/// Of prefixes, and of conditions on tags.
const FILTERS: usize = 10;
const DAYS: f64 = 99_999.0;
const POLICY_BYTES: usize = 128 << 10;

const TARGETS: [(&str, Target); 3] =
    [("baseBlob", Target::BaseBlob), ("snapshot", Target::Snapshot), ("version", Target::Version)];
const ACTIONS: [(&str, Action); 5] = [
    ("delete", Action::Delete),
    ("tierToArchive", Action::TierToArchive),
    ("tierToCold", Action::TierToCold),
    ("tierToCool", Action::TierToCool),
    ("tierToHot", Action::TierToHot),
];
/// Snapshots and versions have only the first.
const AGES: [(&str, Age); 3] = [
    ("daysAfterCreationGreaterThan", Age::Creation),
    ("daysAfterModificationGreaterThan", Age::Modification),
    ("daysAfterLastAccessTimeGreaterThan", Age::LastAccess),
];
const TIER_AGE: &str = "daysAfterLastTierChangeGreaterThan";
const AUTO_HOT: &str = "enableAutoTierToHotFromCool";

pub struct Policy {
    /// Those that are enabled.
    pub rules: Vec<Rule>,
    /// An object with all the rules as they were given, in JSON.
    pub text: String,
}

pub struct Rule {
    pub name: String,
    pub has_block_blobs: bool,
    pub has_append_blobs: bool,
    /// Each begins with a container's name. With none, the rule is for all.
    pub prefixes: Vec<String>,
    pub tags: Vec<(String, String)>,
    pub steps: Vec<Step>,
    /// Whether a read moves a blob from Cool to Hot.
    pub returns_to_hot: bool,
}

/// An action, with its run condition.
pub struct Step {
    pub target: Target,
    pub action: Action,
    pub age: Age,
    pub after: Duration,
    pub after_tier_change: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    BaseBlob,
    Snapshot,
    Version,
}

/// The cheapest first, which is the one that wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Delete,
    TierToArchive,
    TierToCold,
    TierToCool,
    TierToHot,
}

/// From when a blob's age is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Age {
    Creation,
    Modification,
    LastAccess,
}

/// A value, with the way to it for a message.
struct Field<'a> {
    path: String,
    value: &'a Value,
}

impl<'a> Field<'a> {
    fn mistake(&self, problem: impl Display) -> String {
        format!("{} {problem}", if self.path.is_empty() { "it" } else { &self.path })
    }

    fn get(&self, name: &str) -> Self {
        let mut fields = self.value.as_object().into_iter().flatten();
        let value = fields.find(|(found, _)| found.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value);
        Self { path: if self.path.is_empty() { name.into() } else { format!("{}.{name}", self.path) }, value }
    }

    fn is_given(&self) -> bool {
        !self.value.is_null()
    }

    /// Checks that it is an object with no other fields than these, or absent.
    fn with_only(self, known: &[&str]) -> Result<Self, String> {
        if self.is_given() && !self.value.is_object() {
            return Err(self.mistake("must be an object"));
        }
        let mut seen = HashSet::new();
        if let Some(name) = self
            .value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
            .find(|name| !seen.insert(name.to_ascii_lowercase()))
        {
            return Err(self.mistake(format_args!("has the field {name:.100?} twice")));
        }
        let is_known = |name: &str| known.iter().any(|known| known.eq_ignore_ascii_case(name));
        match self.value.as_object().into_iter().flatten().find(|(name, value)| !value.is_null() && !is_known(name)) {
            Some((name, _)) => {
                Err(self.mistake(format_args!("has no field {name:.100?}; it takes {}", known.join(", "))))
            }
            None => Ok(self),
        }
    }

    fn items(&self, limit: usize) -> Result<Vec<Self>, String> {
        let item = |(index, value)| Self { path: format!("{}[{index}]", self.path), value };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) if items.len() <= limit => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.mistake(format_args!("must be a list of at most {limit}"))),
        }
    }

    fn text(&self) -> Result<&'a str, String> {
        self.value.as_str().ok_or_else(|| self.mistake(if self.is_given() { "must be a text" } else { "is missing" }))
    }

    /// A number or a flag, in quotes or not.
    fn plain<T: std::str::FromStr>(&self) -> Option<T> {
        self.value.to_string().trim_matches('"').trim().to_ascii_lowercase().parse().ok()
    }

    fn flag(&self) -> Result<Option<bool>, String> {
        self.is_given().then(|| self.plain().ok_or_else(|| self.mistake("must be true or false"))).transpose()
    }

    fn days(&self) -> Result<Option<Duration>, String> {
        let days = self.plain().filter(|days| (0.0..=DAYS).contains(days));
        let time = days.map(|days: f64| Duration::from_secs_f64(days * 24.0 * 60.0 * 60.0));
        self.is_given().then(|| time.ok_or_else(|| self.mistake("must be a number from 0 to 99999"))).transpose()
    }
}

impl Policy {
    /// Reads `{"rules": [...]}`, which may be wrapped as the management API and its tools show it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let document = serde_json::from_str(text).map_err(|problem| format!("it is not JSON: {problem}"))?;
        // The later of two lists of prefixes would win, and the rule could then delete more than was meant.
        repeated_fields::refuse(text).and_then(|()| Self::read(&document))
    }

    pub fn read(document: &Value) -> Result<Self, String> {
        let inside =
            |value, name| Some(Field { path: String::new(), value }.get(name).value).filter(|inner| inner.is_object());
        let policy =
            ["properties", "policy"].into_iter().fold(document, |value, name| inside(value, name).unwrap_or(value));
        let listed = Field { path: String::new(), value: policy }.get("rules");
        let (given, text) = (listed.items(RULES)?, json!({ "rules": listed.value }).to_string());
        if given.is_empty() {
            return Err("a policy is an object with 1 to 100 `rules`".into());
        } else if text.len() > POLICY_BYTES {
            return Err("a policy has at most 128 KiB".into());
        }
        let (mut names, mut rules) = (HashSet::new(), Vec::new());
        for field in given {
            let name = field.get("name").text()?;
            if !(1..=NAME_LENGTH).contains(&name.chars().count()) {
                return Err(field.get("name").mistake("must have 1 to 256 characters"));
            } else if !names.insert(name) {
                return Err(format!("the rule {name:?}: name is that of an earlier rule"));
            }
            let rule = Rule::read(name, Field { path: String::new(), value: field.value });
            rules.extend(rule.map_err(|problem| format!("the rule {name:?}: {problem}"))?);
        }
        Ok(Self { rules, text })
    }

    /// Refuses a rule on the last access, in an account that does not track that.
    pub fn check_tracking(&self, is_tracked: bool) -> Result<(), String> {
        match self.rules.iter().find(|rule| !is_tracked && rule.steps.iter().any(|step| step.age == Age::LastAccess)) {
            Some(rule) => {
                Err(format!("the rule {:?}: {} needs an account with last access tracking", rule.name, AGES[2].0))
            }
            None => Ok(()),
        }
    }

    /// What all the names begin with that a rule may match in a container. `None` if no rule is for it.
    pub fn prefix_in(&self, container: &str) -> Option<&str> {
        let folder = format!("{container}/");
        if self.rules.iter().any(|rule| rule.prefixes.is_empty()) {
            return Some("");
        }
        let prefixes = self.rules.iter().flat_map(|rule| &rule.prefixes);
        let within =
            prefixes.filter_map(|prefix| prefix.strip_prefix(&folder).or(folder.starts_with(prefix).then_some("")));
        within.reduce(|one, other| {
            let same = one.bytes().zip(other.bytes()).take_while(|(left, right)| left == right).count();
            &one[..one.floor_char_boundary(same)]
        })
    }
}

impl Rule {
    /// `None` if it is sound and disabled.
    fn read(name: &str, rule: Field) -> Result<Option<Self>, String> {
        let rule = rule.with_only(&["name", "enabled", "type", "definition"])?;
        if !rule.get("type").text()?.eq_ignore_ascii_case("Lifecycle") {
            return Err(rule.get("type").mistake("must be Lifecycle"));
        }
        let definition = rule.get("definition").with_only(&["filters", "actions"])?;
        let filters = definition.get("filters").with_only(&["blobTypes", "prefixMatch", "blobIndexMatch"])?;
        let kinds = filters.get("blobTypes").items(FILTERS)?;
        let is = |kind: &Field, name: &str| kind.value.as_str().is_some_and(|kind| kind.eq_ignore_ascii_case(name));
        if kinds.is_empty() || !kinds.iter().all(|kind| is(kind, "blockBlob") || is(kind, "appendBlob")) {
            return Err(filters.get("blobTypes").mistake("must list blockBlob, appendBlob or both"));
        }
        let mut read = Self {
            name: name.into(),
            has_block_blobs: kinds.iter().any(|kind| is(kind, "blockBlob")),
            has_append_blobs: kinds.iter().any(|kind| is(kind, "appendBlob")),
            prefixes: filters.get("prefixMatch").items(FILTERS)?.iter().map(read_prefix).collect::<Result<_, _>>()?,
            tags: filters.get("blobIndexMatch").items(FILTERS)?.into_iter().map(read_tag).collect::<Result<_, _>>()?,
            steps: Vec::new(),
            returns_to_hot: false,
        };
        let actions = definition.get("actions").with_only(&TARGETS.map(|(name, _)| name))?;
        for (name, target) in TARGETS {
            read.add_steps(target, actions.get(name))?;
        }
        if read.steps.is_empty() {
            return Err(actions.mistake("needs at least one action"));
        }
        Ok(rule.get("enabled").flag()?.unwrap_or(true).then_some(read))
    }

    fn add_steps(&mut self, target: Target, actions: Field) -> Result<(), String> {
        let is_base = target == Target::BaseBlob;
        let names = ACTIONS.into_iter().map(|(name, _)| name).chain(is_base.then_some(AUTO_HOT));
        let actions = actions.with_only(&Vec::from_iter(names))?;
        for (name, action) in ACTIONS.into_iter().filter(|(name, _)| actions.get(name).is_given()) {
            let ages = &AGES[..if is_base { AGES.len() } else { 1 }];
            let age_names = Vec::from_iter(ages.iter().map(|(name, _)| *name));
            let guard = Vec::from_iter((action == Action::TierToArchive).then_some(TIER_AGE));
            let conditions = actions.get(name).with_only(&[&age_names[..], &guard].concat())?;
            let [&(age_name, age)] =
                Vec::from_iter(ages.iter().filter(|(name, _)| conditions.get(name).is_given()))[..]
            else {
                return Err(conditions.mistake(format_args!("needs exactly one of {}", age_names.join(", "))));
            };
            if action != Action::Delete && !self.has_block_blobs {
                return Err(conditions.mistake("is not for append blobs, which have no tiers"));
            }
            let (after, after_tier_change) = (conditions.get(age_name).days()?, conditions.get(TIER_AGE).days()?);
            self.steps.push(Step { target, action, age, after: after.unwrap_or_default(), after_tier_change });
        }
        if actions.get(AUTO_HOT).flag()? == Some(true) {
            if !self.steps.iter().any(|step| step.action == Action::TierToCool && step.age == Age::LastAccess) {
                return Err(actions.get(AUTO_HOT).mistake(format_args!("needs tierToCool with {}", AGES[2].0)));
            }
            self.returns_to_hot = true;
        }
        Ok(())
    }

    /// Whether a blob passes the filter on prefixes.
    pub fn covers(&self, container: &str, name: &str) -> bool {
        let fits = |prefix: &String| match prefix.split_once('/') {
            Some((own, start)) => own == container && name.starts_with(start),
            None => container.starts_with(prefix),
        };
        self.prefixes.is_empty() || self.prefixes.iter().any(fits)
    }
}

fn read_prefix(field: &Field) -> Result<String, String> {
    let prefix = field.text()?;
    let container = prefix.split('/').next().unwrap_or_default();
    let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || "-$".contains(letter);
    if container.is_empty() || !container.chars().all(is_allowed) {
        return Err(
            field.mistake("must begin with a container's name, in lower case and with no slash or wildcard before it")
        );
    }
    Ok(prefix.into())
}

fn read_tag(field: Field) -> Result<(String, String), String> {
    let field = field.with_only(&["name", "op", "value"])?;
    if field.get("op").text()?.trim() != "==" {
        return Err(field.get("op").mistake("must be =="));
    }
    Ok((field.get("name").text()?.into(), field.get("value").text()?.into()))
}
