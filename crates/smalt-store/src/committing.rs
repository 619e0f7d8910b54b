//! What comes before and after a transaction's work: waiting for turns, joining a convoy, and committing.

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::attempt::{Staged, State};
use crate::convoy::Convoy;
use crate::turns::Turn;
use crate::{Commit, Error, Job, Key, Outcome, Read, Result, Store, View, layout, room};

/// How often a transaction runs before it gives up. Each conflict adds a key whose turn it waits for, so this is
/// above the number of keys that a request can contend on.
const ATTEMPTS: usize = 256;

/// A transaction of this size keeps an engine's writer busy for long enough that others notice.
const LARGE_BYTES: usize = 8 << 20;

/// The attempts at one transaction. Its futures are boxed, so that they are compiled once.
pub(crate) struct Attempts<'a> {
    store: &'a Store,
    contended: Vec<Key>,
    turns: Vec<Turn<'a>>,
    may_join: bool,
    is_joining: bool,
    failed: usize,
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(store: &'a Store, contended: Vec<Key>) -> Self {
        Self { store, may_join: contended.len() == 1, contended, turns: Vec::new(), is_joining: false, failed: 0 }
    }

    /// `None` if there are turns to wait for.
    pub(crate) fn begin_at_once(&self) -> Option<View> {
        self.contended.is_empty().then(|| View::new(self.store.clone(), None))
    }

    #[inline(never)]
    pub(crate) fn begin(&mut self) -> BoxFuture<'_, Result<View>> {
        Box::pin(async {
            self.turns.clear();
            if self.failed == ATTEMPTS {
                return Err(Error::Contended);
            }
            let store = self.store;
            self.turns = store.0.database.turns.take(&self.contended).await;
            let convoy = self.turns[0].as_ref().filter(|_| self.may_join);
            let unstored = convoy.and_then(|convoy| convoy.writes_for(store.account(), &self.contended[0]));
            self.is_joining = unstored.is_some();
            for turn in &mut self.turns {
                if !self.is_joining && turn.is_some() {
                    Box::pin(store.commit_convoy(turn)).await;
                }
            }
            Ok(View::new(store.clone(), unstored))
        })
    }

    /// `None` if the work's result stands as it is. Otherwise the future says whether it does, after any commit.
    #[inline(never)]
    pub(crate) fn end(&mut self, view: &View, has_succeeded: bool) -> Option<BoxFuture<'_, Result<bool>>> {
        let state = std::mem::take(&mut *view.state.lock());
        let has_writes = state.conflict.is_none() && has_succeeded && !state.staged.is_empty();
        if !has_writes && !state.unconfirmed && state.conflict.is_none() && !self.is_joining {
            return None;
        }
        Some(Box::pin(async move {
            let store = self.store;
            let is_in_convoy = self.may_join
                && has_writes
                && Convoy::suits(&state)
                && match self.turns[0].as_ref() {
                    Some(convoy) => convoy.agrees_with(&state),
                    None => store.0.database.turns.was_awaited(&self.contended[0]),
                };
            let conflict = match state.conflict {
                _ if is_in_convoy => {
                    Box::pin(store.commit_in_convoy(self.turns.remove(0), &self.contended, state)).await?
                }
                // What it has read is not stored yet, so even a refusal could be wrong.
                _ if self.is_joining => {
                    self.may_join = false;
                    return Ok(false);
                }
                Some(conflict) => Some(conflict),
                None if has_writes => store.commit(state).await?,
                None => store.confirm(state).await?,
            };
            let Some(conflict) = conflict else { return Ok(true) };
            self.contended.push(conflict);
            self.may_join &= self.contended.len() == 1;
            self.failed += 1;
            Ok(false)
        }))
    }
}

impl Store {
    /// Like [`Self::commit`], together with those who have the turn of `subject` before and after.
    async fn commit_in_convoy(&self, mut turn: Turn<'_>, subject: &[Key], state: State) -> Result<Option<Key>> {
        room::ask(self.room(), state.bytes)?;
        let (member, mut verdict) = oneshot::channel();
        turn.get_or_insert_with(|| Convoy::new(self.account().clone(), subject[0].clone()).into()).join(member, state);
        drop(turn);
        let verdict = tokio::select! {
        biased;
        verdict = &mut verdict => verdict,
        mut turns = self.0.database.turns.take(subject) => {
        self.commit_convoy(&mut turns[0]).await;
        drop(turns);
        verdict.await
        }
        };
        verdict.map_err(|_| Error::Engine("the writer has stopped".into()))?
    }

    /// It goes on if the caller does not, since others wait for it.
    async fn commit_convoy(&self, turn: &mut Turn<'_>) {
        let Some(convoy) = turn.take().filter(|convoy| !convoy.is_deserted()) else { return };
        let store = self.0.database.store(convoy.account.clone(), self.env().clone());
        let (state, members) = convoy.into_parts();
        let commit = async move {
            let verdict = store.commit(state).await;
            members.into_iter().for_each(|member| drop(member.send(verdict.clone())));
        };
        tokio::spawn(commit).await.ok();
    }

    /// An answer, even a refusal, must describe a state that the store really had. Returns a key that has changed.
    async fn confirm(&self, State { checks, .. }: State) -> Result<Option<Key>> {
        let now = self.0.database.keys.read(Read { keys: checks.keys().cloned().collect(), scan: None }).await?;
        let versions = now.entries.into_iter().map(|entry| entry.map(|entry| entry.version));
        Ok(checks.into_iter().zip(versions).find(|((_, then), now)| then != now).map(|((key, _), _)| key))
    }

    /// Returns the key whose change makes another attempt necessary.
    async fn commit(&self, State { checks, bytes, staged, .. }: State) -> Result<Option<Key>> {
        let (database, env, Staged { mut writes, additions, jobs, after_commit }) =
            (&self.0.database, self.env(), staged);
        room::ask(self.room(), bytes)?;
        let _turn = if bytes >= LARGE_BYTES { Some(database.turns.take_for_large_commit().await) } else { None };

        env.hold();
        let reading = database.last_reading.take_if_due(env);
        let has_reading = reading.is_some();
        writes.extend(reading);
        let plan = |(kind, due)| database.schedule.plan(Job { account: self.account().clone(), kind }, due, env.now());
        let plans = Vec::from_iter(jobs.into_iter().map(plan));
        writes.extend(plans.iter().filter(|plan| plan.is_new).map(|plan| (plan.job.row(plan.due), Some(Bytes::new()))));
        let checks = checks.into_iter().chain([(layout::read_only(), None)]).collect();

        let outcome = database.keys.commit(Commit { checks, writes, additions }).await;
        if has_reading && !matches!(outcome, Ok(Outcome::Committed(_))) {
            database.last_reading.forget();
        }
        if let Outcome::Conflict(key) = outcome? {
            return if key == layout::read_only() { Err(Error::ReadOnly) } else { Ok(Some(key)) };
        }
        database.commits.fetch_add(1, Relaxed);
        for effect in after_commit {
            effect();
        }
        for plan in plans.iter().filter(|plan| !database.schedule.confirm(plan, env.now())) {
            // The commit has happened whatever becomes of this. Without it the work waits for the account's next job.
            let writes = vec![(plan.job.row(plan.due), Some(Bytes::new()))];
            let checks = vec![(layout::read_only(), None)];
            database.keys.commit(Commit { checks, writes, additions: Vec::new() }).await.ok();
        }
        Ok(None)
    }
}
