//! The record of what was set up while a server ran. Unlike a declared account's, an added account's keys are in it.

use std::collections::BTreeMap;

use prost::Message;
use smalt_auth::rbac::{Assignment, RoleDefinition, Scope};

use crate::settings::Choices;

#[derive(Clone, PartialEq, Message)]
pub struct Managed {
    #[prost(btree_map = "string, message", tag = "2")]
    pub accounts: BTreeMap<String, ManagedAccount>,
    /// The resource groups' names, each under itself in lower case.
    #[prost(btree_map = "string, string", tag = "3")]
    pub groups: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "4")]
    pub roles: Vec<RoleDefinition>,
    #[prost(message, repeated, tag = "5")]
    pub assignments: Vec<Assignment>,
}

/// An added account, or what the management API has set in a declared one.
#[derive(Clone, PartialEq, Message)]
pub struct ManagedAccount {
    /// A declared account has none here.
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub keys: Vec<Vec<u8>>,
    #[prost(message, required, tag = "2")]
    pub choices: Choices,
    #[prost(uint64, tag = "3")]
    pub delegation_epoch: u64,
    /// When it was added, in real time, if an earlier account had its name. A secondary has that one's data until then.
    #[prost(sfixed64, optional, tag = "4")]
    pub added_again: Option<i64>,
}

impl Managed {
    /// Removes the assignments on a resource that is gone, and on what was in it.
    pub fn unassign(&mut self, gone: &Scope) {
        self.assignments.retain(|assignment| !assignment.scope().is_some_and(|scope| gone.covers(&scope)));
    }
}
