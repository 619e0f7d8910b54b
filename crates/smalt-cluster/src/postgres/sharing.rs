//! Under load, commits that do not bear on each other go to PostgreSQL as one, and so share a round trip and a sync.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use smalt_store::{Commit, Error, Key, Outcome, Result, Version};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::commit::{self, KEY_LOCKS};
use super::pool::Postgres;

/// With this many calls under way, a commit waits for one of them to end, and others join it meanwhile.
const LANES: usize = 2;
/// It waits no longer than this, so a distant or a stuck database gets more calls at once.
const PATIENCE: Duration = Duration::from_millis(3);
/// A commit with more than this goes alone.
const SMALL_KEYS: usize = KEY_LOCKS / 4;
const SMALL_BYTES: usize = 64 << 10;

type Member = (Commit, oneshot::Sender<Result<Outcome>>);

pub(super) struct Commits {
    postgres: Arc<Postgres>,
    call: Arc<str>,
    lanes: Semaphore,
    waiting: Mutex<Vec<Member>>,
}

impl Commits {
    pub(super) fn new(postgres: Arc<Postgres>, table: &str) -> Arc<Self> {
        let (call, lanes) = (commit::call(table).into(), Semaphore::new(LANES));
        Arc::new(Self { postgres, call, lanes, waiting: Mutex::default() })
    }

    pub(super) async fn run(self: &Arc<Self>, commit: Commit) -> Result<Outcome> {
        let bytes: usize = commit.writes.iter().flat_map(|(_, value)| value).map(|value| value.len()).sum();
        if uses(&commit).count() > SMALL_KEYS || bytes > SMALL_BYTES {
            return self.send(commit).await;
        } else if let Ok(_lane) = self.lanes.try_acquire() {
            return self.send(commit).await;
        }
        let (reply, outcome) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.lock();
            waiting.push((commit, reply));
            waiting.len() == 1
        };
        if is_first {
            tokio::spawn(self.clone().send_waiting());
        }
        outcome.await.map_err(|_| Error::Unconfirmed("the server is stopping".into()))?
    }

    async fn send(&self, commit: Commit) -> Result<Outcome> {
        self.postgres.write(|connection| commit::run(connection, self.call.clone(), commit)).await
    }

    async fn send_waiting(self: Arc<Self>) {
        let _lane = timeout(PATIENCE, self.lanes.acquire()).await;
        let mut groups = Vec::<Group>::new();
        for member in std::mem::take(&mut *self.waiting.lock()) {
            match groups.iter_mut().find(|group| group.admits(&member.0)) {
                Some(group) => group.add(member),
                None => groups.push_mut(Group::default()).add(member),
            }
        }
        futures_util::future::join_all(groups.into_iter().map(|group| self.send_group(group.members))).await;
    }

    /// A failed check has written nothing. It is the answer of those who made it, and the others go again.
    async fn send_group(&self, mut members: Vec<Member>) {
        members.retain(|(_, reply)| !reply.is_closed());
        while !members.is_empty() {
            let mut whole = Commit::default();
            for (commit, _) in &members {
                whole.checks.extend_from_slice(&commit.checks);
                whole.writes.extend_from_slice(&commit.writes);
                whole.additions.extend_from_slice(&commit.additions);
            }
            whole.checks.sort_unstable();
            whole.checks.dedup();
            let outcome = self.send(whole).await;
            let is_answered = |(commit, _): &mut Member| match &outcome {
                Ok(Outcome::Conflict(failed)) => commit.checks.iter().any(|(key, _)| key == failed),
                _ => true,
            };
            for (_, reply) in members.extract_if(.., is_answered) {
                reply.send(outcome.clone()).ok();
            }
        }
    }
}

/// What a commit does with a key.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Check(Option<Version>),
    Addition,
    Write,
}

fn uses(commit: &Commit) -> impl Iterator<Item = (&Key, Use)> {
    let checks = commit.checks.iter().map(|(key, version)| (key, Use::Check(*version)));
    let additions = commit.additions.iter().map(|(key, _)| (key, Use::Addition));
    checks.chain(additions).chain(commit.writes.iter().map(|(key, _)| (key, Use::Write)))
}

/// Commits that come to the same in any order.
#[derive(Default)]
struct Group {
    members: Vec<Member>,
    /// A key that is used in two ways counts as written.
    keys: HashMap<Key, Use>,
}

impl Group {
    fn admits(&self, commit: &Commit) -> bool {
        self.keys.len() + uses(commit).count() <= KEY_LOCKS
            && uses(commit).all(|(key, new)| self.keys.get(key).is_none_or(|&old| old == new && new != Use::Write))
    }

    fn add(&mut self, member: Member) {
        for (key, new) in uses(&member.0) {
            let old = self.keys.entry(key.clone()).or_insert(new);
            *old = if *old == new { new } else { Use::Write };
        }
        self.members.push(member);
    }
}
