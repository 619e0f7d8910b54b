//! Driving a scan over an embedded engine. A short one ends on the caller's thread, in less time than it takes to hand
//! it to another; a long one moves off the async threads.

use super::{Scan, Step, Version, Visitor};
use crate::{Key, KeyRange, Result};

/// How many rows a scan may visit, in how many ranges, and still be short.
const SHORT_ROWS: usize = 64;
const SHORT_RANGES: usize = 16;

/// The engine's part: the rows of one snapshot.
pub(super) trait Rows {
    /// Shows a visitor the rows from one key up to another. Returns the first step that is not [`Step::Next`], or
    /// `Next` if the rows ran out.
    fn walk(&self, start: &Key, end: &Key, visitor: &mut dyn Visitor) -> Result<Step>;
}

impl Scan {
    pub(super) fn run_blocking(mut self, rows: &impl Rows) -> Result<Box<dyn Visitor>> {
        drive(rows, &self.ranges, Key::default(), &mut *self.visitor).map(|()| self.visitor)
    }

    pub(super) async fn run(self, rows: impl Rows + Send + 'static) -> Result<Box<dyn Visitor>> {
        let mut short = Short { visitor: self.visitor, room: SHORT_ROWS, rest: None };
        if self.ranges.len() <= SHORT_RANGES {
            drive(&rows, &self.ranges, Key::default(), &mut short)?;
        } else {
            short.rest = Some(Key::default());
        }
        let Short { mut visitor, rest: Some(rest), .. } = short else { return Ok(short.visitor) };
        tokio::task::spawn_blocking(move || drive(&rows, &self.ranges, rest, &mut *visitor).map(|()| visitor)).await?
    }
}

fn drive(rows: &impl Rows, ranges: &[KeyRange], mut position: Key, visitor: &mut dyn Visitor) -> Result<()> {
    for range in ranges {
        while (&position).max(&range.start) < &range.end {
            match rows.walk((&position).max(&range.start), &range.end, visitor)? {
                Step::Next => break,
                Step::Seek(key) => position = key,
                Step::Stop => return Ok(()),
            }
        }
    }
    Ok(())
}

/// Passes on the first rows, and notes where the rest begin.
struct Short {
    visitor: Box<dyn Visitor>,
    room: usize,
    rest: Option<Key>,
}

impl Visitor for Short {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        self.visit_version(key, value, 0)
    }

    fn visit_version(&mut self, key: &[u8], value: &[u8], version: Version) -> Result<Step> {
        if self.room == 0 {
            self.rest = Some(key.into());
            return Ok(Step::Stop);
        }
        self.room -= 1;
        self.visitor.visit_version(key, value, version)
    }

    fn damaged(&mut self, key: &[u8]) -> Result<()> {
        self.visitor.damaged(key)
    }
}
