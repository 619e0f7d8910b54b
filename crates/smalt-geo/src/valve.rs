//! Holds a primary's log back from its follower, for a lag or for a pause.

use std::collections::VecDeque;
use std::time::Duration;

/// The lag is kept to within one part in this many, which bounds the marks.
const PRECISION: u32 = 1000;

#[derive(Default)]
pub(crate) struct Valve {
    pub(crate) lag: Duration,
    pub(crate) is_paused: bool,
    /// Counts pauses and resumptions, so that a follower can say which it has seen.
    pub(crate) turn: u64,
    /// The offset up to which the log is old enough.
    aged: u64,
    /// When the log was seen to have reached each later offset.
    marks: VecDeque<(Duration, u64)>,
}

impl Valve {
    pub(crate) fn with_lag(lag: Duration) -> Self {
        Self { lag, ..Self::default() }
    }

    pub(crate) fn set_paused(&mut self, is_paused: bool) {
        (self.is_paused, self.turn) = (is_paused, self.turn + 1);
    }

    /// Notes where the log's head is, and returns the offset up to which it is old enough.
    pub(crate) fn age(&mut self, now: Duration, head: u64) -> u64 {
        if self.marks.back().map_or(self.aged, |&(_, offset)| offset) < head {
            if self.marks.iter().nth_back(1).is_some_and(|&(at, _)| now < at + self.lag / PRECISION) {
                self.marks.pop_back();
            }
            self.marks.push_back((now, head));
        }
        while let Some((_, offset)) = self.marks.pop_front_if(|(at, _)| *at + self.lag <= now) {
            self.aged = offset;
        }
        self.aged
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_lag_is_never_short_and_takes_few_marks() {
        let mut valve = Valve::with_lag(Duration::from_secs(100));
        for millis in 1..300_000 {
            let behind = millis - valve.age(Duration::from_millis(millis), millis);
            assert!(behind == millis || (100_000..=100_100).contains(&behind), "{behind} ms behind at {millis}");
            assert!(valve.marks.len() <= 2 * PRECISION as usize + 2);
        }
    }
}
