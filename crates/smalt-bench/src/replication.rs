//! A primary and a follower as two processes: a bootstrap under load, the lag at full speed, and the cost.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use md5::{Digest, Md5};

use crate::blobs::{Blobs, LARGE_BYTES};
use crate::connection::Connection;
use crate::entities::{self, BATCH, Entities, PARTITION};
use crate::report::{self, figure};
use crate::request::{Check, Request, Service, Target};
use crate::server::{Server, free_ports};
use crate::{Result, load};

const ENTITIES: usize = 1_000_000;
const LARGE_BLOBS: usize = 32;
const POLL: Duration = Duration::from_millis(100);
const SECRET: &str = "--geo-secret=benchmark";

struct Primary<'a> {
    program: &'a Path,
    server: Server,
    admin_url: String,
}

impl<'a> Primary<'a> {
    fn start(program: &'a Path) -> Result<Self> {
        let [port] = free_ports()?;
        let server = Server::smalt(program, &[SECRET, &format!("--admin-port={port}")])?;
        Ok(Self { program, server, admin_url: format!("http://127.0.0.1:{port}") })
    }

    fn follower(&self) -> Result<Server> {
        Server::smalt(self.program, &[SECRET, "--admin-port=0", "--secondary-of", &self.admin_url])
    }
}

pub fn run(smalt: &Path) -> Result<()> {
    bootstrap(smalt)?;
    cost(smalt)
}

/// The status, and `LastSyncTime` if there is one.
fn stats(follower: &Server, service: Service) -> Result<(String, Option<SystemTime>)> {
    let draft = follower.target.draft(service, "GET", "").query("restype", "service").query("comp", "stats");
    load::ask(&draft.expect(200, Check::StatusOnly), |reply| {
        let time = reply.element("LastSyncTime").and_then(|time| httpdate::parse_http_date(time).ok());
        (reply.element("Status").unwrap_or_default().to_owned(), time)
    })
}

/// Waits until the follower has all that is acknowledged by now, and gives the statuses that Table went through.
fn catch_up(follower: &Server) -> Result<Vec<String>> {
    let (now, mut seen) = (SystemTime::now(), Vec::new());
    for service in [Service::Table, Service::Blob, Service::Queue] {
        loop {
            let (status, time) = stats(follower, service)?;
            seen.extend((service == Service::Table).then_some(status));
            if time >= Some(now) {
                break;
            }
            thread::sleep(POLL);
        }
    }
    seen.dedup();
    Ok(seen)
}

/// Runs `watch` while `work` goes on, and tells `work` when to stop.
fn during<T, U: Send>(
    work: impl FnOnce(&AtomicBool) -> Result<U> + Send,
    watch: impl FnOnce() -> Result<T>,
) -> Result<(T, U)> {
    let goes_on = AtomicBool::new(true);
    thread::scope(|scope| {
        let worker = scope.spawn(|| work(&goes_on));
        let watched = watch();
        goes_on.store(false, Relaxed);
        Ok((watched?, worker.join().expect("a load does not panic")?))
    })
}

fn bootstrap(smalt: &Path) -> Result<()> {
    let primary = Primary::start(smalt)?;
    let target = primary.server.target;
    let (entities, blobs) =
        (Entities::create(target, "bench", 256, PARTITION)?, Blobs::of(target, LARGE_BYTES).create()?);
    load::fill(0..ENTITIES / BATCH, |batch| entities.batch(batch))?;
    load::fill(0..LARGE_BLOBS, |number| blobs.put(number))?;

    // Spread over the whole table, so that they land both behind the copy and ahead of it.
    let insert = async |connection: &mut Connection, number: usize| {
        connection.exchange(&entities.insert_after(number * 7919 % ENTITIES, number)).await
    };
    let ((follower, statuses, time), writes) = during(
        |goes_on| load::drive(target.port(Service::Table), 4, |_, _| goes_on.load(Relaxed), insert),
        || {
            let (started, follower) = (Instant::now(), primary.follower()?);
            let statuses = catch_up(&follower)?;
            Ok((follower, statuses, started.elapsed()))
        },
    )?;
    catch_up(&follower)?;
    let copy = Blobs::of(follower.target, LARGE_BYTES);
    load::fill(0..LARGE_BLOBS, |number| copy.get(number))?;
    let table = digest(target, entities.table)?;
    if table != digest(follower.target, entities.table)? || table.0 != ENTITIES + writes.steps() {
        return Err("the two sides differ".into());
    }

    report::heading(&["Bootstrap of 1,000,000 entities and 2 GiB of blobs", ""]);
    report::row(&["Statuses seen", &statuses.join(", ")]);
    report::row(&["Until all services are live (s)", &figure(time.as_secs_f64())]);
    report::row(&["Inserts meanwhile, c=4 (per second)", &figure(writes.per_second())]);
    report::row(&["Peak memory of the primary (MiB)", &figure(primary.server.peak_mebibytes()?)]);
    report::row(&["Peak memory of the follower (MiB)", &figure(follower.peak_mebibytes()?)]);
    Ok(())
}

/// How many entities a table has, and a hash of them all, ETags included.
fn digest(target: Target, table: &str) -> Result<(usize, [u8; 16])> {
    let (mut count, mut hash, mut next) = (0, Md5::new(), Vec::new());
    loop {
        let query = entities::draft(target, "GET", &format!("{table}()"));
        let query = next.drain(..).fold(query, |query, (name, token)| query.query(name, token));
        load::ask(&query.expect(200, Check::StatusOnly), |reply| {
            let (head, body) = (String::from_utf8_lossy(reply.head()), String::from_utf8_lossy(reply.body()));
            let (_url, items) = body.split_once('[').unwrap_or_default();
            hash.update(items);
            count += items.matches("\"RowKey\"").count();
            next.extend(
                ["NextPartitionKey", "NextRowKey"].into_iter().filter_map(|name| {
                    Some((name, head.split_once(&format!("{name}: "))?.1.lines().next()?.to_owned()))
                }),
            );
        })?;
        if next.is_empty() {
            return Ok((count, hash.finalize().into()));
        }
    }
}

fn cost(smalt: &Path) -> Result<()> {
    const TIME: Duration = Duration::from_secs(10);
    let columns = ["Insert entity, 1 KiB, c=32", "Per second", "Primary's processor time (µs each)", "Worst lag (s)"];
    report::heading(&columns);
    for (name, is_followed) in [("Alone", false), ("With a follower", true)] {
        let primary = Primary::start(smalt)?;
        let entities = Entities::create(primary.server.target, "bench", 1 << 10, usize::MAX)?;
        let inserts: Vec<Request> = (0..600_000).map(|number| entities.insert(number)).collect();
        let follower = is_followed.then(|| primary.follower()).transpose()?;
        follower.as_ref().map(catch_up).transpose()?;
        let before = primary.server.processor_time()?;
        let (timing, lag) = during(
            |goes_on| follower.as_ref().map(|follower| worst_lag(follower, goes_on)).transpose(),
            || load::cycle(&inserts, 32, |number, time| number < inserts.len() && time < TIME),
        )?;
        let each = (primary.server.processor_time()? - before).as_secs_f64() * 1e6 / timing.steps() as f64;
        let lag = lag.map(|lag| figure(lag.as_secs_f64())).unwrap_or_default();
        report::row(&[name, &figure(timing.per_second()), &figure(each), &lag]);
    }
    Ok(())
}

/// How far `LastSyncTime` fell behind the clock, which includes its rounding down to a second.
fn worst_lag(follower: &Server, goes_on: &AtomicBool) -> Result<Duration> {
    let mut worst = Duration::ZERO;
    while goes_on.load(Relaxed) {
        worst = worst.max(stats(follower, Service::Table)?.1.ok_or("the follower is not live")?.elapsed()?);
        thread::sleep(POLL);
    }
    Ok(worst)
}
