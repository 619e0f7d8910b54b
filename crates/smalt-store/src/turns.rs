//! Lets the writers of one key in this process wait for each other instead of conflicting.
//!
//! This only saves retries: a commit's checks are what makes a write correct.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::{Mutex, MutexGuard};

use crate::Key;
use crate::convoy::Convoy;

/// Keys share this many queues, so two different keys rarely wait for each other.
const QUEUES: usize = 4096;

/// With it comes what the writers before have staged and left for others to join.
pub(crate) type Turn<'a> = MutexGuard<'a, Option<Box<Convoy>>>;

#[derive(Default)]
struct Queue {
    turn: Mutex<Option<Box<Convoy>>>,
    had_to_wait: AtomicBool,
}

pub(crate) struct Turns {
    queues: Box<[Queue]>,
    hasher: RandomState,
    large_commits: Mutex<()>,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            queues: (0..QUEUES).map(|_| Queue::default()).collect(),
            hasher: RandomState::new(),
            large_commits: Mutex::new(()),
        }
    }
}

impl Turns {
    /// Large commits go to the engine one at a time, so that a small one never queues behind many of them.
    pub(crate) async fn take_for_large_commit(&self) -> MutexGuard<'_, ()> {
        self.large_commits.lock().await
    }

    fn place(&self, key: &Key) -> usize {
        self.hasher.hash_one(key) as usize % QUEUES
    }

    /// Waits for the turn of every key. Queues are always joined in the same order, so nobody deadlocks.
    pub(crate) async fn take(&self, keys: &[Key]) -> Vec<Turn<'_>> {
        let mut places: Vec<_> = keys.iter().map(|key| self.place(key)).collect();
        places.sort_unstable();
        places.dedup();
        let mut turns = Vec::with_capacity(places.len());
        for Queue { turn, had_to_wait } in places.into_iter().map(|place| &self.queues[place]) {
            turns.push(match turn.try_lock() {
                Ok(turn) => turn,
                Err(_) => {
                    had_to_wait.store(true, Relaxed);
                    turn.lock().await
                }
            });
        }
        turns
    }

    /// Whether anyone has had to wait for a key's turn since this was last asked.
    pub(crate) fn was_awaited(&self, key: &Key) -> bool {
        self.queues[self.place(key)].had_to_wait.swap(false, Relaxed)
    }
}
