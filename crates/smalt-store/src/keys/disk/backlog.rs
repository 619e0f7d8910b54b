//! The packs that the writer has closed and the indexer has yet to take.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::journal::Segment;
use crate::{Error, Result};

/// With this many waiting, the writer begins no other pack. That bounds the layers' memory and the work of a start.
const MOST: usize = 2;

#[derive(Default)]
pub(super) struct Backlog {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    segments: VecDeque<Arc<Segment>>,
    /// What the indexer's last step met.
    failure: Option<Error>,
    /// Whether the indexer waits for the next write before it tries again, since each try holds up the readers.
    is_halted: bool,
    /// How many steps it has taken.
    steps: u64,
    is_closed: bool,
}

impl State {
    /// Why no pack may be begun, if that will not pass by itself.
    fn refusal(&self) -> Option<Error> {
        self.failure.clone().filter(|error| error.is_loss() || self.segments.len() >= MOST)
    }
}

pub(super) struct Work {
    pub(super) oldest: Option<Arc<Segment>>,
    pub(super) is_closed: bool,
}

impl Backlog {
    pub(super) fn add(&self, segment: Segment) {
        self.change(|state| {
            state.segments.push_back(segment.into());
            state.is_halted = false;
        });
    }

    pub(super) fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    /// Waits until another pack may be begun. An indexer that has failed gets one more try for that.
    pub(super) fn wait_for_room(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.refusal().is_some() {
            let steps = state.steps;
            state.is_halted = false;
            self.changed.notify_all();
            self.changed.wait_while(&mut state, |state| state.steps == steps);
        }
        self.changed.wait_while(&mut state, |state| state.segments.len() >= MOST && state.failure.is_none());
        state.refusal().map_or(Ok(()), Err)
    }

    pub(super) fn loss(&self) -> Option<Error> {
        self.state.lock().failure.clone().filter(Error::is_loss)
    }

    /// Waits for a pack or for the end, but no longer than `patience` if there is any.
    pub(super) fn next(&self, patience: Option<Duration>) -> Work {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.is_halted && !state.is_closed);
        let is_idle = |state: &mut State| state.segments.is_empty() && !state.is_closed;
        match patience {
            Some(patience) => drop(self.changed.wait_while_for(&mut state, is_idle, patience)),
            None => self.changed.wait_while(&mut state, is_idle),
        }
        Work { oldest: state.segments.front().cloned(), is_closed: state.is_closed }
    }

    pub(super) fn remove_oldest(&self) {
        self.change(|state| drop(state.segments.pop_front()));
    }

    /// After a first failure the indexer tries once more by itself.
    pub(super) fn report(&self, failure: Option<Error>) {
        self.change(|state| {
            state.is_halted = failure.is_some() && state.failure.is_some();
            state.failure = failure;
            state.steps += 1;
        });
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}
