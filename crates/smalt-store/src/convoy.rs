//! Transactions on one key that go to the engine as one commit, and so share its sync.
//!
//! A writer for whose turn others wait leaves what it has staged with the turn, and queues again. Each of the others reads those
//! writes and adds its own. Whoever then gets the turn and has nothing to add commits the whole. Nobody is answered before that,
//! and after a conflict all run again, so the outcome is that of running them one after the other.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::attempt::{State, Unstored};
use crate::{AccountId, Key, Result};

/// A convoy takes no more once it has this much, or this many.
const BYTES: usize = 512 << 10;
const MEMBERS: usize = 64;

/// Gets the key whose change makes another attempt necessary, if there is one.
pub(crate) type Member = oneshot::Sender<Result<Option<Key>>>;

pub(crate) struct Convoy {
    pub(crate) account: AccountId,
    subject: Key,
    /// All but the writes.
    state: State,
    writes: Arc<Unstored>,
    members: Vec<Member>,
}

impl Convoy {
    pub(crate) fn new(account: AccountId, subject: Key) -> Self {
        Self { account, subject, state: State::default(), writes: Arc::default(), members: Vec::new() }
    }

    /// Whether an attempt can be in a convoy at all. Neither a range nor a counter can be read before it is stored.
    pub(crate) fn suits(state: &State) -> bool {
        !state.has_scanned && state.staged.additions.is_empty() && state.bytes < BYTES
    }

    /// What a writer has to read in place of the store, if it may try to join.
    pub(crate) fn writes_for(&self, account: &AccountId, subject: &Key) -> Option<Arc<Unstored>> {
        let has_room = self.members.len() < MEMBERS && self.state.bytes < BYTES;
        (self.account == *account && self.subject == *subject && has_room && !self.is_deserted())
            .then(|| self.writes.clone())
    }

    /// Whether an attempt has seen the same versions as the members.
    pub(crate) fn agrees_with(&self, state: &State) -> bool {
        state.checks.iter().all(|(key, version)| self.state.checks.get(key).is_none_or(|own| own == version))
    }

    pub(crate) fn join(&mut self, member: Member, State { checks, bytes, staged, unstored, .. }: State) {
        // Otherwise the writes would be copied.
        drop(unstored);
        Arc::make_mut(&mut self.writes).extend(staged.writes);
        self.state.checks.extend(checks);
        self.state.bytes += bytes;
        self.state.staged.after_commit.extend(staged.after_commit);
        staged.jobs.into_iter().for_each(|(kind, due)| self.state.staged.schedule(kind, due));
        self.members.push(member);
    }

    /// What nobody waits for any more must be dropped, or it would be stored whenever the next writer happened to come.
    pub(crate) fn is_deserted(&self) -> bool {
        self.members.iter().all(Member::is_closed)
    }

    pub(crate) fn into_parts(mut self) -> (State, Vec<Member>) {
        self.state.staged.writes = Arc::unwrap_or_clone(self.writes).into_iter().collect();
        (self.state, self.members)
    }
}
