//! Reading the journal at a start: the commits that SQLite does not have, and whether any is missing.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;

use super::journal::Segment;
use super::layers::{Layer, Layers};
use super::number_file::{ACKNOWLEDGED, NumberFile};
use super::packs::{PackId, Packs, read_at, write_at};
use super::record::Record;
use crate::watched::Watched;
use crate::{Error, Result, Version};

pub(super) struct Replay {
    packs: Packs,
    /// Each with the bytes of its last sound record.
    layers: Vec<(Layer, Range<u64>)>,
    /// The packs that do not go on from the commit before them.
    stranded: Vec<PackId>,
    /// The last version that can be read.
    pub(super) readable: Version,
    /// The last version that is known to have been synced.
    synced: Version,
}

impl Replay {
    /// Reads what comes after the version that SQLite has. It writes nothing.
    pub(super) fn after(database: &Path, indexed: Version) -> io::Result<Self> {
        let synced = NumberFile::beside(database, ACKNOWLEDGED).read()?.unwrap_or(0);
        let packs = Packs::beside(database);
        let mut replay = Self { packs, layers: Vec::new(), stranded: Vec::new(), readable: indexed, synced };
        for pack in replay.packs.list()?.into_iter().filter(|&pack| pack >= indexed) {
            let (file, mut end) = (File::open(replay.packs.path(pack))?, 0);
            if pack == replay.readable {
                let (layer, last) = read_layer(&file, pack)?;
                (replay.readable, end) = (layer.version, last.end);
                replay.layers.push((layer, last));
            } else {
                replay.stranded.push(pack);
            }
            // A power cut tears only the last record. One that follows it, here or in a later pack, proves damage.
            let later = Record::last_after(&file, pack, end)?.map_or(pack, |record| record.table.version);
            replay.synced = replay.synced.max(later);
        }
        Ok(replay)
    }

    /// The last version of which there is any sign.
    pub(super) fn reached(&self) -> Version {
        self.synced.max(self.readable)
    }

    pub(super) fn has_loss(&self) -> bool {
        self.synced > self.readable
    }

    /// Refuses a journal that lacks an acknowledged commit.
    pub(super) fn pass(database: &Path, indexed: Version) -> Result<Self> {
        match Self::after(database, indexed)? {
            found if found.has_loss() => Err(Error::Lost { commits: found.synced - found.readable, of: found.synced }),
            found => Ok(found),
        }
    }

    pub(super) fn layers(&self) -> Layers {
        Layers(self.layers.iter().map(|(layer, _)| layer).filter(|layer| !layer.is_empty()).cloned().collect())
    }

    /// Makes what was read durable, and cuts off the rest.
    ///
    /// A killed process can leave a last record that was never synced. A failed sync leaves pages that the operating
    /// system shows and will never store, whatever later syncs say; so that record is written once more, in place.
    pub(super) fn settle(self) -> io::Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for (layer, last) in self.layers {
            let path = self.packs.path(layer.pack);
            let file = File::options().read(true).write(true).open(&path)?;
            file.set_len(last.end)?;
            let record = read_at(&file, last.start, (last.end - last.start) as u32)?;
            write_at(&file, last.start, &record.unwrap_or_default())?;
            file.sync_data()?;
            if !layer.is_empty() {
                segments.push(Segment { file, watched: Watched::new(path)?, end: last.end, layer });
            }
        }
        Ok(segments)
    }

    /// Gives up all that follows the last readable commit, and keeps the packs that held it as `*.damaged`.
    pub(super) fn give_up_the_rest(self) -> io::Result<()> {
        let (packs, has_loss) = (self.packs.clone(), self.has_loss());
        let aside = |pack| packs.path(pack).with_extension("damaged");
        for &pack in &self.stranded {
            fs::rename(packs.path(pack), aside(pack))?;
        }
        if let Some((layer, _)) = self.layers.last().filter(|_| has_loss) {
            fs::copy(packs.path(layer.pack), aside(layer.pack))?;
        }
        self.settle().map(drop)
    }
}

/// The records of a pack up to the first that is not sound, and the bytes of the last of them.
fn read_layer(file: &File, pack: PackId) -> io::Result<(Layer, Range<u64>)> {
    let (mut layer, mut last) = (Layer::new(pack), 0..0);
    while let Some(record) = Record::read(file, pack, last.end)?
        && let Some(values) = record.read_values(file)?
    {
        layer.add(&record, record.table.changes.iter().map(|change| change.value_in(&values).unwrap_or_default()));
        last = record.start..record.end();
    }
    Ok((layer, last))
}
