//! The same workloads on Azurite and on Smalt, each on a server of its own.

use std::path::Path;
use std::time::Duration;

use crate::blobs::{Blobs, FOLDER, LARGE_BYTES};
use crate::entities::{BATCH, Entities, PARTITION};
use crate::files::{Files, RANGE_BYTES};
use crate::load::{MEASURED, at_random, cycle, fill, once_each, repeated, shuffled};
use crate::messages::Messages;
use crate::report::{self, figure};
use crate::request::Auth;
use crate::server::{Medium, Server};
use crate::{Result, machine};

type Start<'a> = &'a dyn Fn() -> Result<Server>;

/// Gives a figure for each of its rows.
struct Workload {
    rows: &'static [Row],
    run: fn(Start) -> Result<Vec<f64>>,
}

enum Row {
    /// More is better.
    Rate(&'static str),
    /// Less is better.
    Cost(&'static str),
}
use Row::{Cost, Rate};

const PEAK: Row = Cost("Peak memory during that (MiB)");

const WORKLOADS: &[Workload] = &[
    Workload {
        rows: &[Cost("Start until all three services answer (ms)"), Cost("Idle resident memory (MiB)")],
        run: start,
    },
    Workload { rows: &[Rate("Put Blob, 4 KiB, new names, c=32")], run: |start| put_blobs(&start()?, 4 << 10, 32) },
    Workload { rows: &[Rate("Put Blob, 64 KiB, new names, c=32")], run: |start| put_blobs(&start()?, 64 << 10, 32) },
    Workload { rows: &[Rate("Put Blob, 64 KiB, new names, c=1")], run: |start| put_blobs(&start()?, 64 << 10, 1) },
    Workload { rows: &[Rate("Append Block, 256 B, one blob, c=16")], run: |start| append(&start()?) },
    Workload {
        rows: &[Rate("Get Blob, 4 KiB, random among 4,000, c=32"), Rate("List Blobs, pages of 1,000 by prefix, c=16")],
        run: |start| read_blobs(&start()?),
    },
    Workload { rows: &[Rate("Put Blob, 64 MiB, c=4 (MB/s)"), PEAK], run: |start| put_large(&start()?) },
    Workload { rows: &[Rate("Get Blob, 64 MiB, c=4 (MB/s)"), PEAK], run: |start| get_large(&start()?) },
    Workload { rows: &[Rate("Insert entity, 1 KiB, one partition, c=32")], run: |start| insert(&start()?, 32) },
    Workload { rows: &[Rate("Insert entity, 1 KiB, one partition, c=1")], run: |start| insert(&start()?, 1) },
    Workload { rows: &[Rate("Batch of 100 inserts of 1 KiB, c=16 (entities/s)")], run: |start| batch(&start()?) },
    Workload {
        rows: &[
            Rate("Point query among 50,000 of 256 B, c=32"),
            Rate("A partition of 1,000 among them, c=16"),
            Rate("Filter on a non-key property over all 50,000, c=16"),
        ],
        run: |start| query(&start()?),
    },
    Workload { rows: &[Rate("Put Message, 256 B, c=32")], run: |start| put_messages(&start()?) },
    Workload { rows: &[Rate("Get one message and delete it, 1,000 deep, c=16")], run: |start| consume(&start()?) },
];

/// Azurite has no File service.
const FILE_WORKLOADS: &[Workload] = &[
    Workload { rows: &[Rate("Create File with 4 KiB, new names, c=32")], run: |start| create_files(&start()?) },
    Workload { rows: &[Rate("Get File, 4 KiB, random among 4,000, c=32")], run: |start| get_files(&start()?) },
    Workload {
        rows: &[
            Rate("Put Range of 4 MiB in one File, c=4 (MB/s)"),
            Rate("Get File in ranges of 4 MiB, c=4 (MB/s)"),
            PEAK,
        ],
        run: |start| transfer_ranges(&start()?),
    },
];

const MODES: [(Medium, Auth, &str); 3] = [
    (Medium::Disk, Auth::SharedKey, ""),
    (Medium::Disk, Auth::Sas, ", SAS"),
    (Medium::Memory, Auth::SharedKey, ", in memory"),
];

impl Row {
    fn name(&self) -> &'static str {
        let (Rate(name) | Cost(name)) = self;
        name
    }

    fn times_better(&self, azurite: f64, smalt: f64) -> f64 {
        if matches!(self, Rate(_)) { smalt / azurite } else { azurite / smalt }
    }
}

pub fn run(smalt: &Path, azurite: Option<&Path>, only: &str, quick: bool) -> Result<()> {
    let modes = if quick { &MODES[..1] } else { &MODES };
    if !quick {
        machine::print()?;
    }
    let mut columns = vec!["Workload (per second; c = connections)".to_owned()];
    for (_, _, mode) in modes {
        columns.extend(azurite.map(|_| format!("Azurite{mode}")));
        columns.push(format!("Smalt{mode}"));
        columns.extend(azurite.map(|_| "Times better".to_owned()));
    }
    report::heading(&columns);
    let all = WORKLOADS
        .iter()
        .map(|workload| (workload, true))
        .chain(FILE_WORKLOADS.iter().map(|workload| (workload, false)));
    for (workload, is_compared) in all.filter(|(workload, _)| workload.rows.iter().any(|row| row.name().contains(only)))
    {
        let mut lines: Vec<_> = workload.rows.iter().map(|row| vec![row.name().to_owned()]).collect();
        for &(medium, auth, _) in modes {
            let measure = |program| (workload.run)(&|| Server::start(program, medium, auth, &[]));
            let (theirs, ours) = (azurite.filter(|_| is_compared).map(measure).transpose()?, measure(smalt)?);
            for (index, (line, row)) in lines.iter_mut().zip(workload.rows).enumerate() {
                let (theirs, ours) = (theirs.as_ref().map(|figures| figures[index]), ours[index]);
                let or_blank = |cell: Option<String>| azurite.map(|_| cell.unwrap_or_default());
                line.extend(or_blank(theirs.map(figure)));
                line.push(figure(ours));
                line.extend(or_blank(theirs.map(|theirs| format!("**{}**", figure(row.times_better(theirs, ours))))));
            }
        }
        for line in lines.iter() {
            report::row(line);
        }
    }
    Ok(())
}

/// The median of five starts, and the memory two seconds after another.
fn start(start: Start) -> Result<Vec<f64>> {
    let mut times = (0..5).map(|_| Ok(start()?.start_time)).collect::<Result<Vec<_>>>()?;
    times.sort();
    let server = start()?;
    std::thread::sleep(Duration::from_secs(2));
    Ok(vec![times[2].as_secs_f64() * 1e3, server.resident_mebibytes()?])
}

fn put_blobs(server: &Server, length: usize, connections: usize) -> Result<Vec<f64>> {
    let (blobs, count) = (Blobs::of(server.target, length).create()?, 200_000.min((2 << 30) / length));
    Ok(vec![once_each(&shuffled(count, |number| blobs.put(number)), connections)?])
}

/// A blob takes 50,000 blocks, so each round has its own.
fn append(server: &Server) -> Result<Vec<f64>> {
    let blobs = Blobs::of(server.target, 256).create()?;
    let round = |number| -> Result<f64> {
        crate::load::send(blobs.create_for_appends(number))?;
        Ok(cycle(&[blobs.append(number)], 16, |sent, time| sent < 50_000 && time < MEASURED)?.per_second())
    };
    Ok(vec![round(0).and_then(|_| round(1))?])
}

fn read_blobs(server: &Server) -> Result<Vec<f64>> {
    const BLOBS: usize = 4000;
    let blobs = Blobs::of(server.target, 4 << 10).create()?;
    fill(0..BLOBS, |number| blobs.put(number))?;
    Ok(vec![
        repeated(&at_random(20_000, BLOBS, |number| blobs.get(number)), 32)?,
        repeated(&at_random(100, BLOBS / FOLDER, |folder| blobs.list(folder)), 16)?,
    ])
}

fn transfer(server: &Server, per_second: impl FnOnce() -> Result<f64>) -> Result<Vec<f64>> {
    server.forget_peak()?;
    Ok(vec![per_second()? * LARGE_BYTES as f64 / 1e6, server.peak_mebibytes()?])
}

fn put_large(server: &Server) -> Result<Vec<f64>> {
    let blobs = Blobs::of(server.target, LARGE_BYTES).create()?;
    transfer(server, || once_each(&Vec::from_iter((0..40).map(|number| blobs.put(number))), 4))
}

fn get_large(server: &Server) -> Result<Vec<f64>> {
    let blobs = Blobs::of(server.target, LARGE_BYTES).create()?;
    fill(0..4, |number| blobs.put(number))?;
    transfer(server, || repeated(&Vec::from_iter((0..4).map(|number| blobs.get(number))), 4))
}

fn insert(server: &Server, connections: usize) -> Result<Vec<f64>> {
    let entities = Entities::create(server.target, "bench", 1 << 10, usize::MAX)?;
    Ok(vec![once_each(&shuffled(250_000, |number| entities.insert(number)), connections)?])
}

fn batch(server: &Server) -> Result<Vec<f64>> {
    let entities = Entities::create(server.target, "bench", 1 << 10, PARTITION)?;
    Ok(vec![BATCH as f64 * once_each(&shuffled(5000, |batch| entities.batch(batch)), 16)?])
}

fn query(server: &Server) -> Result<Vec<f64>> {
    const ENTITIES: usize = 50_000;
    let entities = Entities::create(server.target, "bench", 256, PARTITION)?;
    fill(0..ENTITIES / BATCH, |batch| entities.batch(batch))?;
    Ok(vec![
        repeated(&at_random(100_000, ENTITIES, |number| entities.get(number)), 32)?,
        repeated(&at_random(1000, ENTITIES / PARTITION, |partition| entities.page(partition)), 16)?,
        repeated(&at_random(1000, ENTITIES, |number| entities.search(number)), 16)?,
    ])
}

fn put_messages(server: &Server) -> Result<Vec<f64>> {
    Ok(vec![repeated(&[Messages::create(server.target)?.put()], 32)?])
}

/// The depth goes from 1,250 down to 750 in each round.
fn consume(server: &Server) -> Result<Vec<f64>> {
    let messages = Messages::create(server.target)?;
    fill(0..1250, |_| messages.put())?;
    Ok(vec![messages.consume(500, 16)?])
}

fn create_files(server: &Server) -> Result<Vec<f64>> {
    let files = Files::create(server.target, 4 << 10)?;
    Ok(vec![once_each(&shuffled(200_000, |number| files.put(number)), 32)?])
}

fn get_files(server: &Server) -> Result<Vec<f64>> {
    const FILES: usize = 4000;
    let files = Files::create(server.target, 4 << 10)?;
    fill(0..FILES, |number| files.put(number))?;
    Ok(vec![repeated(&at_random(20_000, FILES, |number| files.get(number)), 32)?])
}

fn transfer_ranges(server: &Server) -> Result<Vec<f64>> {
    const RANGES: usize = 640;
    /// The first ranges, which are written however slow the disk is.
    const READ: usize = 64;
    let (files, megabytes) = (Files::create(server.target, RANGE_BYTES)?, RANGE_BYTES as f64 / 1e6);
    crate::load::send(files.create_large(RANGES))?;
    fill(0..READ, |number| files.put_range(number))?;
    server.forget_peak()?;
    Ok(vec![
        megabytes * once_each(&Vec::from_iter((READ..RANGES).map(|number| files.put_range(number))), 4)?,
        megabytes * repeated(&Vec::from_iter((0..READ).map(|number| files.get_range(number))), 4)?,
        server.peak_mebibytes()?,
    ])
}
