//! Keys in memory. The map is persistent, so a snapshot is a clone that costs nothing and blocks no writer.

use async_trait::async_trait;
use bytes::Bytes;
use imbl::OrdMap;
use parking_lot::RwLock;

use super::{Commit, Entry, Found, KeyStore, Outcome, Read, Scan, Step, Version, Visitor, sum};
use crate::Result;

type Rows = OrdMap<Bytes, Entry>;

#[derive(Default)]
pub(crate) struct MemoryKeys(RwLock<State>);

#[derive(Default)]
struct State {
    rows: Rows,
    version: Version,
}

#[async_trait]
impl KeyStore for MemoryKeys {
    async fn read(&self, read: Read) -> Result<Found> {
        let (entries, scan) = {
            let rows = &self.0.read().rows;
            let entries = read.keys.iter().map(|key| rows.get(&**key).cloned()).collect();
            (entries, read.scan.map(|scan| (scan, rows.clone())))
        };
        let visitor = match scan {
            Some((scan, snapshot)) => Some(tokio::task::spawn_blocking(move || walk(scan, &snapshot)).await??),
            None => None,
        };
        Ok(Found { entries, visitor })
    }

    async fn commit(&self, commit: Commit) -> Result<Outcome> {
        let mut state = self.0.write();
        for (key, expected) in commit.checks {
            if state.rows.get(&*key).map(|entry| entry.version) != expected {
                return Ok(Outcome::Conflict(key));
            }
        }
        state.version += 1;
        for (key, value) in commit.writes {
            state.write(&key, value);
        }
        for (key, amount) in commit.additions {
            let sum = sum(state.rows.get(&*key).map(|entry| &*entry.value), amount);
            state.write(&key, sum);
        }
        Ok(Outcome::Committed(state.version))
    }
}

impl State {
    fn write(&mut self, key: &[u8], value: Option<Bytes>) {
        match value {
            Some(value) => self.rows.insert(Bytes::copy_from_slice(key), Entry { value, version: self.version }),
            None => self.rows.remove(key),
        };
    }
}

fn walk(scan: Scan, rows: &Rows) -> Result<Box<dyn Visitor>> {
    scan.run(|start, end, visitor| {
        for (key, entry) in rows.range(Bytes::copy_from_slice(start)..Bytes::copy_from_slice(end)) {
            match visitor.visit(key, &entry.value)? {
                Step::Next => {}
                step => return Ok(step),
            }
        }
        Ok(Step::Next)
    })
}
