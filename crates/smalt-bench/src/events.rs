//! From a write to its event in a queue, and what a subscription and the change feed cost a writer.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::blobs::Blobs;
use crate::connection::Connection;
use crate::report::{self, figure};
use crate::request::{Check, Service};
use crate::server::Server;
use crate::{Result, load};

const SUBSCRIPTION: &str = "[[accounts.devstoreaccount1.events]]\nname = 'all'\nqueue = 'events'";
const FEED: &str = "[accounts.devstoreaccount1]\nchange_feed = true";
const ROUNDS: usize = 3;
const EVENTS: usize = 500;

fn start(smalt: &Path, config: &str) -> Result<(Server, Blobs)> {
    let mut file = NamedTempFile::new()?;
    file.write_all(config.as_bytes())?;
    let server = Server::smalt(smalt, &[&format!("--config={}", file.path().display())])?;
    let blobs = Blobs::of(server.target, 4 << 10).create()?;
    Ok((server, blobs))
}

pub fn run(smalt: &Path) -> Result<()> {
    report::heading(&["Put Blob, 4 KiB, per second", "Alone", "With a subscription", "With the change feed"]);
    for connections in [32, 1] {
        let mut rates = [const { Vec::new() }; 3];
        // The three take turns, so that a slow minute of the machine falls on all.
        for _ in 0..ROUNDS {
            for (config, rates) in ["", SUBSCRIPTION, FEED].into_iter().zip(&mut rates) {
                let (_server, blobs) = start(smalt, config)?;
                rates
                    .push(load::once_each(&Vec::from_iter((0..120_000).map(|number| blobs.put(number))), connections)?);
            }
        }
        let medians = rates.map(|mut rates| figure(*rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1));
        report::row(&[&[format!("c={connections}")], &medians[..]].concat());
    }
    let (server, blobs) = start(smalt, SUBSCRIPTION)?;
    let mut waits = load::block_on(async {
        let get = server.target.draft(Service::Queue, "GET", "events/messages").expect(200, Check::StatusOnly);
        let (mut writer, mut worker) =
            (Connection::open(server.target.port(Service::Blob)).await?, Connection::open(get.port).await?);
        let mut waits = Vec::new();
        for number in 0..EVENTS {
            writer.exchange(&blobs.put(number)).await?;
            let replied = Instant::now();
            worker.exchange(&get).await?;
            while worker.element("MessageText").is_none() {
                if replied.elapsed() > Duration::from_secs(10) {
                    return Err("an event did not come".into());
                }
                worker.exchange(&get).await?;
            }
            waits.push(replied.elapsed());
        }
        Ok(waits)
    })?;
    waits.sort();
    report::heading(&["From the reply to the queue's message", "Milliseconds"]);
    for (name, percent) in [("Median", 50), ("99th percentile", 99)] {
        report::row(&[name, &figure(waits[EVENTS * percent / 100].as_secs_f64() * 1e3)]);
    }
    Ok(())
}
