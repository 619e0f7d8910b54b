//! Changing an account's keys, and the one loop that retries after a conflict.

use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use prost::Message;
use tokio::sync::oneshot;

use crate::attempt::{Staged, State};
use crate::convoy::Convoy;
use crate::room::{self, ROW_BYTES};
use crate::turns::Turn;
use crate::{Commit, Error, Job, JobKind, Key, Outcome, Read, Result, Store, Time, View, layout};

/// How often a transaction runs before it gives up. Each conflict adds a key whose turn it waits for, so this is
/// above the number of keys that a request can contend on.
const ATTEMPTS: usize = 256;

/// A transaction of this size keeps an engine's writer busy for long enough that others notice.
const LARGE_BYTES: usize = 8 << 20;

/// One attempt at reading and changing a [`Store`]: a [`View`] that can also stage writes.
///
/// Every key that it gets becomes a check. The rows of a scan do not: whoever needs a range to stay as it was gets a
/// record that changes along with it. Reads do not see the writes staged so far.
#[derive(Clone)]
pub struct Transaction(View);

impl Deref for Transaction {
    type Target = View;

    fn deref(&self) -> &View {
        &self.0
    }
}

impl Transaction {
    pub fn put(&self, key: Key, record: &impl Message) {
        self.put_bytes(key, record.encode_to_vec().into());
    }

    pub fn put_bytes(&self, key: Key, value: Bytes) {
        self.stage(key, Some(value));
    }

    pub fn delete(&self, key: Key) {
        self.stage(key, None);
    }

    fn stage(&self, key: Key, value: Option<Bytes>) {
        let mut state = self.state.lock();
        state.bytes += ROW_BYTES + key.len() + value.as_ref().map_or(0, Bytes::len);
        state.staged.writes.push((key, value));
    }

    /// Adds to a counter without reading it.
    pub fn add(&self, counter: Key, amount: i64) {
        self.state.lock().staged.additions.push((counter, amount));
    }

    /// Runs something once this attempt has been committed. It may be skipped if the caller has gone by then.
    pub fn after_commit(&self, effect: impl FnOnce() + Send + 'static) {
        self.state.lock().staged.after_commit.push(Box::new(effect));
    }

    /// Has this account's job of a kind run once a time has come, for work that this transaction leaves to it.
    pub fn schedule(&self, kind: JobKind, due: Time) {
        self.state.lock().staged.schedule(kind, due);
    }
}

impl Store {
    /// Runs `work`, and runs it again unless all that it got was stored at one moment.
    pub async fn read<T, E, F>(&self, work: impl Fn(View) -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        self.attempt(Vec::new(), work).await
    }

    /// Runs `work`, then commits what it staged, provided that nothing it read has changed; otherwise runs it again.
    /// So `work` must do nothing but read and stage. `subject` is the key that concurrent writers would compete for.
    pub async fn transact<T, E, F>(&self, subject: Key, work: impl Fn(Transaction) -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        self.attempt(vec![subject], move |view| work(Transaction(view))).await
    }

    /// Like [`Store::transact`], for work that writes keys which nobody competes for, and so waits for no turn.
    pub async fn transact_uncontended<T, E, F>(&self, work: impl Fn(Transaction) -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        self.attempt(Vec::new(), move |view| work(Transaction(view))).await
    }

    async fn attempt<T, E, F>(&self, mut contended: Vec<Key>, work: impl Fn(View) -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        let (queues, mut may_join) = (&self.0.database.turns, true);
        for _ in 0..ATTEMPTS {
            let mut turns = queues.take(&contended).await;
            may_join &= contended.len() == 1;
            let unstored = turns
                .first()
                .filter(|_| may_join)
                .and_then(|turn| turn.as_ref()?.writes_for(self.account(), &contended[0]));
            let is_joining = unstored.is_some();
            for turn in turns.iter_mut().filter(|turn| !is_joining && turn.is_some()) {
                Box::pin(self.commit_convoy(turn)).await;
            }
            let view = View::new(self.clone(), unstored);
            let result = work(view.clone()).await;
            let state = std::mem::take(&mut *view.state.lock());
            let has_writes = state.conflict.is_none() && result.is_ok() && !state.staged.is_empty();
            let is_in_convoy = may_join
                && has_writes
                && Convoy::suits(&state)
                && turns[0]
                    .as_ref()
                    .map_or_else(|| queues.was_awaited(&contended[0]), |convoy| convoy.agrees_with(&state));
            let conflict = match state.conflict {
                _ if is_in_convoy => Box::pin(self.commit_in_convoy(turns.remove(0), &contended, state)).await?,
                // What it has read is not stored yet, so even a refusal could be wrong.
                _ if is_joining => {
                    may_join = false;
                    continue;
                }
                Some(conflict) => Some(conflict),
                None if has_writes => self.commit(state).await?,
                None if state.unconfirmed => self.confirm(state).await?,
                None => None,
            };
            match conflict {
                Some(conflict) => contended.push(conflict),
                None => return result,
            }
        }
        Err(Error::Contended.into())
    }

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
