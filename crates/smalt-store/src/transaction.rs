//! Changing an account's keys, and the one loop that retries after a conflict.

use std::ops::Deref;

use bytes::Bytes;
use prost::Message;

use crate::committing::Attempts;
use crate::room::ROW_BYTES;
use crate::{Error, JobKind, Key, Result, Store, Time, View};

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

    /// Every caller gets a copy of this, so all that does not depend on `work` is in [`Attempts`].
    async fn attempt<T, E, F>(&self, contended: Vec<Key>, work: impl Fn(View) -> F) -> Result<T, E>
    where
        E: From<Error>,
        F: Future<Output = Result<T, E>>,
    {
        let mut attempts = Attempts::new(self, contended);
        loop {
            let view = match attempts.begin_at_once() {
                Some(view) => view,
                None => attempts.begin().await?,
            };
            let result = work(view.clone()).await;
            let Some(ending) = attempts.end(&view, result.is_ok()) else { return result };
            if ending.await? {
                return result;
            }
        }
    }
}
