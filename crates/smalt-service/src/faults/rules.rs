//! The fault rules of a server, as they are added and removed.

use std::sync::Arc;

use parking_lot::Mutex;

use super::rule::{ActiveRule, Rule, RuleStatus};
use crate::Accounts;

const RULES: usize = 1000;

/// The rules of one server.
#[derive(Default)]
pub struct Faults {
    seed: u64,
    /// The names of services, each with one of its operations.
    operations: Vec<(&'static str, &'static str)>,
    accounts: Arc<Accounts>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    rules: Arc<Vec<Arc<ActiveRule>>>,
    /// Those of the configuration file, with their ids.
    declared: Vec<(u64, Rule)>,
}

impl Faults {
    /// Rules may name these operations, each given with its service, and these accounts.
    pub fn new(seed: u64, operations: Vec<(&'static str, &'static str)>, accounts: Arc<Accounts>) -> Self {
        Self { seed, operations, accounts, state: Mutex::default() }
    }

    /// Those that a rule may name, each after its service.
    pub fn operations(&self) -> &[(&'static str, &'static str)] {
        &self.operations
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// A refusal says what is wrong, and what would be right.
    pub fn add(&self, rule: Rule) -> Result<RuleStatus, String> {
        let mut state = self.state.lock();
        if state.rules.len() == RULES {
            return Err(format!("a server has at most {RULES} rules; remove some"));
        }
        let active = Arc::new(ActiveRule::new(&self.operations, &self.accounts, self.seed, state.last_id + 1, rule)?);
        state.last_id += 1;
        Arc::make_mut(&mut state.rules).push(active.clone());
        Ok(active.status())
    }

    /// Adds a rule that a reset brings back.
    pub fn declare(&self, rule: Rule) -> Result<(), String> {
        let added = self.add(rule)?;
        self.state.lock().declared.push((added.id, added.rule));
        Ok(())
    }

    /// Leaves an account, or with `None` the server, just its declared rules, as they were at the start.
    pub fn reset(&self, account: Option<&str>) {
        let is_meant = |rule: &Rule| account.is_none() || rule.account.as_deref() == account;
        let State { rules, declared, .. } = &mut *self.state.lock();
        let rules = Arc::make_mut(rules);
        rules.retain(|active| !is_meant(&active.rule));
        let fresh = |(id, rule): &(u64, Rule)| {
            ActiveRule::new(&self.operations, &self.accounts, self.seed, *id, rule.clone()).ok()
        };
        rules.extend(declared.iter().filter(|(_, rule)| is_meant(rule)).filter_map(fresh).map(Arc::new));
        rules.sort_by_key(|active| active.id);
    }

    pub fn list(&self) -> Vec<RuleStatus> {
        self.state.lock().rules.iter().map(|rule| rule.status()).collect()
    }

    /// Removes one rule, or all, and gives them.
    pub fn remove(&self, id: Option<u64>) -> Vec<RuleStatus> {
        let mut state = self.state.lock();
        let removed = Arc::make_mut(&mut state.rules).extract_if(.., |rule| id.is_none_or(|id| id == rule.id));
        removed.map(|rule| rule.status()).collect()
    }

    pub(super) fn rules(&self) -> Option<Arc<Vec<Arc<ActiveRule>>>> {
        let state = self.state.lock();
        (!state.rules.is_empty()).then(|| state.rules.clone())
    }
}
