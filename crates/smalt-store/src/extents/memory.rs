use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::RwLock;

use super::{ExtentId, ExtentStore, ExtentWriter};
use crate::{Error, Result};

#[derive(Clone, Default)]
pub(crate) struct MemoryExtents(Arc<RwLock<HashMap<ExtentId, Bytes>>>);

#[async_trait]
impl ExtentStore for MemoryExtents {
    async fn create(&self, id: ExtentId) -> Result<Box<dyn ExtentWriter>> {
        Ok(Box::new(MemoryWriter { extents: self.clone(), id, bytes: Vec::new() }))
    }

    async fn read(&self, id: ExtentId, range: Range<u64>) -> Result<Bytes> {
        let extents = self.0.read();
        let bytes = extents.get(&id).filter(|bytes| range.end <= bytes.len() as u64);
        let bytes = bytes.ok_or_else(|| Error::Damaged(format!("the extent {id:032x} is missing or short")))?;
        Ok(bytes.slice(range.start as usize..range.end as usize))
    }

    async fn list(&self, last_byte: u8) -> Result<Vec<ExtentId>> {
        Ok(self.0.read().keys().copied().filter(|&id| id as u8 == last_byte).collect())
    }

    async fn delete(&self, ids: Vec<ExtentId>) -> Result<()> {
        let mut extents = self.0.write();
        for id in ids {
            extents.remove(&id);
        }
        Ok(())
    }
}

struct MemoryWriter {
    extents: MemoryExtents,
    id: ExtentId,
    bytes: Vec<u8>,
}

#[async_trait]
impl ExtentWriter for MemoryWriter {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.bytes.extend_from_slice(&bytes);
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        self.extents.0.write().insert(self.id, self.bytes.into_boxed_slice().into());
        Ok(())
    }
}
