//! Driving a port from many connections, each with one request in flight, all on the calling thread.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};

use crate::Result;
use crate::connection::Connection;
use crate::request::Request;

/// Not counted, so that Node's compiler has seen the workload.
pub const WARM_UP: Duration = Duration::from_secs(1);
pub const MEASURED: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Timing {
    pub elapsed: Duration,
    latencies: Vec<Duration>,
}

impl Timing {
    pub fn steps(&self) -> usize {
        self.latencies.len()
    }

    pub fn per_second(&self) -> f64 {
        self.steps() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn percentile(&mut self, percent: usize) -> Duration {
        let rank = (self.steps() - 1) * percent / 100;
        *self.latencies.select_nth_unstable(rank).1
    }

    pub fn add(&mut self, other: Self) {
        self.elapsed += other.elapsed;
        self.latencies.extend(other.latencies);
    }
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// Takes numbered steps for as long as `goes_on` says, given the next number and the time so far.
pub fn drive(
    port: u16,
    connections: usize,
    goes_on: impl Fn(usize, Duration) -> bool,
    step: impl AsyncFn(&mut Connection, usize) -> Result<()>,
) -> Result<Timing> {
    block_on(async {
        let connections = try_join_all((0..connections).map(|_| Connection::open(port))).await?;
        let (started, latencies) = (Instant::now(), RefCell::new(Vec::with_capacity(1 << 20)));
        let work = async |mut connection| -> Result<()> {
            let mut began = started.elapsed();
            loop {
                let number = latencies.borrow().len();
                if !goes_on(number, began) {
                    return Ok(());
                }
                latencies.borrow_mut().push(Duration::ZERO);
                step(&mut connection, number).await?;
                let ended = started.elapsed();
                latencies.borrow_mut()[number] = ended - std::mem::replace(&mut began, ended);
            }
        };
        connections.into_iter().map(work).collect::<FuturesUnordered<_>>().try_collect::<()>().await?;
        Ok(Timing { elapsed: started.elapsed(), latencies: latencies.take() })
    })
}

/// Sends one request, and gives what `read` finds in its reply.
pub fn ask<T>(request: &Request, read: impl FnOnce(&Connection) -> T) -> Result<T> {
    block_on(async {
        let mut connection = Connection::open(request.port).await?;
        connection.exchange(request).await?;
        Ok(read(&connection))
    })
}

pub fn send(request: Request) -> Result<()> {
    ask(&request, |_| ())
}

/// Sends a request for each number, making them as it goes. For what is not timed.
pub fn fill(numbers: std::ops::Range<usize>, request: impl Fn(usize) -> Request) -> Result<()> {
    let step = async |connection: &mut Connection, number| connection.exchange(&request(numbers.start + number)).await;
    drive(request(numbers.start).port, 32, |number, _| number < numbers.len(), step).map(drop)
}

/// Sends requests in turn, starting over at the end.
pub fn cycle(requests: &[Request], connections: usize, goes_on: impl Fn(usize, Duration) -> bool) -> Result<Timing> {
    let step =
        async |connection: &mut Connection, number| connection.exchange(&requests[number % requests.len()]).await;
    drive(requests[0].port, connections, goes_on, step)
}

/// The rate of requests that can be sent again and again.
pub fn repeated(requests: &[Request], connections: usize) -> Result<f64> {
    cycle(requests, connections, |_, time| time < WARM_UP)?;
    Ok(cycle(requests, connections, |_, time| time < MEASURED)?.per_second())
}

/// The rate of requests that can be sent only once, over less time if they run out.
pub fn once_each(requests: &[Request], connections: usize) -> Result<f64> {
    let (first, rest) = requests.split_at(requests.len() / 5);
    cycle(first, connections, |number, time| number < first.len() && time < WARM_UP)?;
    Ok(cycle(rest, connections, |number, time| number < rest.len() && time < MEASURED)?.per_second())
}

/// Requests for numbers below `among`, chosen at random and the same on every run.
pub fn at_random(count: usize, among: usize, request: impl Fn(usize) -> Request) -> Vec<Request> {
    let mut random = StdRng::seed_from_u64(among as u64);
    (0..count).map(|_| request(random.random_range(0..among))).collect()
}

/// A request for each number below `count`, in an order that is random and the same on every run.
pub fn shuffled(count: usize, request: impl Fn(usize) -> Request) -> Vec<Request> {
    let mut numbers = Vec::from_iter(0..count);
    numbers.shuffle(&mut StdRng::seed_from_u64(count as u64));
    numbers.into_iter().map(request).collect()
}

pub fn random_bytes(length: usize, seed: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    StdRng::seed_from_u64(seed as u64).fill_bytes(&mut bytes);
    bytes
}

pub fn random_text(length: usize, seed: usize) -> String {
    random_bytes(length, seed).into_iter().map(|byte| char::from(b'a' + byte % 26)).collect()
}
