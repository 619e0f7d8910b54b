//! Counting the memory of a transaction against what its request may have.

use std::sync::Arc;

use crate::{Error, Result, Room, Step, Version, Visitor};

/// What a row takes in memory besides its key and value, be it read or on its way to a commit.
pub const ROW_BYTES: usize = 256;

/// A scan asks for room again each time that its visitor has kept this much more.
const STEP_BYTES: usize = 32 << 10;

/// Work that no request waits for has no room to ask, and bounds itself.
pub(crate) fn ask(room: Option<&Arc<dyn Room>>, bytes: usize) -> Result<()> {
    if room.is_none_or(|room| room.hold(bytes)) { Ok(()) } else { Err(Error::NoRoom) }
}

/// Ends a scan as soon as there is no room for what its visitor keeps.
pub(crate) struct Counted<V> {
    pub(crate) visitor: V,
    room: Option<Arc<dyn Room>>,
    /// What the transaction had before the scan.
    before: usize,
    granted: usize,
}

impl<V> Counted<V> {
    pub(crate) fn new(visitor: V, room: Option<Arc<dyn Room>>, before: usize) -> Self {
        Self { visitor, room, before, granted: 0 }
    }
}

impl<V: Visitor> Visitor for Counted<V> {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        self.visit_version(key, value, 0)
    }

    fn visit_version(&mut self, key: &[u8], value: &[u8], version: Version) -> Result<Step> {
        let step = self.visitor.visit_version(key, value, version)?;
        if self.visitor.kept_bytes() > self.granted + STEP_BYTES {
            self.granted = self.visitor.kept_bytes();
            ask(self.room.as_ref(), self.before + self.granted)?;
        }
        Ok(step)
    }

    fn damaged(&mut self, key: &[u8]) -> Result<()> {
        self.visitor.damaged(key)
    }
}
