//! Put Blob and Get Blob at each size from 1 KiB to 64 MiB.

use std::path::Path;

use crate::blobs::Blobs;
use crate::load::{at_random, fill, once_each, repeated, shuffled};
use crate::report::{self, figure};
use crate::server::Server;
use crate::{Result, plot};

const CONNECTIONS: [usize; 2] = [1, 8];
const NAMES: [&str; 4] = ["Put Blob, c=1", "Put Blob, c=8", "Get Blob, c=1", "Get Blob, c=8"];

pub fn run(smalt: &Path, file: Option<&Path>) -> Result<()> {
    let sizes = Vec::from_iter((0..9).map(|step| 1 << (2 * step)));
    let mut series = NAMES.map(|name| (name, Vec::new()));
    report::heading(&[&["KiB (rates are per second)"], &NAMES[..]].concat());
    for kibibytes in &sizes {
        let (length, mut rates) = (kibibytes << 10, Vec::new());
        let start = || -> Result<_> {
            let server = Server::smalt(smalt, &[])?;
            Ok((Blobs::of(server.target, length).create()?, server))
        };
        for connections in CONNECTIONS {
            let (blobs, _server) = start()?;
            rates.push(once_each(&shuffled(100_000.min((2 << 30) / length), |number| blobs.put(number)), connections)?);
        }
        let ((blobs, _server), count) = (start()?, 4000.min((256 << 20) / length));
        fill(0..count, |number| blobs.put(number))?;
        for connections in CONNECTIONS {
            rates.push(repeated(&at_random(10_000, count, |number| blobs.get(number)), connections)?);
        }
        report::row(&Vec::from_iter([kibibytes.to_string()].into_iter().chain(rates.iter().copied().map(figure))));
        series.iter_mut().zip(rates).for_each(|((_, all), rate)| all.push(rate));
    }
    Ok(file.map_or(Ok(()), |file| std::fs::write(file, plot::rates("KiB in a blob", &sizes, &series)))?)
}
