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
    is_closed: bool,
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

    /// Waits until another pack may be begun. It fails if only a failed indexer could allow that, or if data is lost.
    pub(super) fn wait_for_room(&self) -> Result<()> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.segments.len() >= MOST && state.failure.is_none());
        let refusal = state.failure.clone().filter(|error| error.is_loss() || state.segments.len() >= MOST);
        let Some(error) = refusal else { return Ok(()) };
        state.is_halted = false;
        self.changed.notify_all();
        Err(error)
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

    /// After a first failure the indexer tries once more, which reopens the files and so finds out what is lost.
    pub(super) fn report(&self, failure: Option<Error>) {
        self.change(|state| {
            state.is_halted = failure.is_some() && state.failure.is_some();
            state.failure = failure;
        });
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}
