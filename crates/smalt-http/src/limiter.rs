//! How many connections the server has, and how much memory their requests hold.
//!
//! When either runs out, the clients that have kept the server waiting longest lose their connections, so that slow and
//! vanished ones cannot shut others out. If nobody is slow, the server is overloaded and the newcomer is refused.
//! Only the request that holds the most may grow past the limit.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use http::Method;
use parking_lot::Mutex;
use smalt_store::{Clock, Room};
use tokio::sync::Notify;

/// A client counts as slow once the server has waited for it this long.
const PATIENCE_MILLIS: u64 = 1000;
/// Any request may have this much without asking, so small ones are served whatever large ones hold.
const FREE_BYTES: usize = 64 << 10;
const NOT_WAITING: u64 = u64::MAX;
/// What is kept of a request's path, to name it at a stop.
const PATH_BYTES: usize = 200;

pub struct ConnectionLimiter {
    connections: usize,
    bytes: usize,
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    next_id: u64,
    open: HashMap<u64, Arc<Usage>>,
    bytes: usize,
}

#[derive(Default)]
struct Usage {
    waiting_since: AtomicU64,
    /// Changed only under the limiter's lock.
    bytes: AtomicUsize,
    cut: Notify,
    client: Option<SocketAddr>,
    /// The method and the path of its latest request, without the query, which may hold a signature.
    request: Mutex<String>,
}

/// Tells what a server that is stopping still waits for. By then idle connections are closed, so all others count.
#[derive(Clone, Default)]
pub struct InFlight(pub Vec<Arc<ConnectionLimiter>>);

impl InFlight {
    pub fn requests(&self) -> Vec<String> {
        let mut requests = Vec::new();
        for limiter in &self.0 {
            for usage in limiter.state.lock().open.values() {
                let request = usage.request.lock();
                let request = if request.is_empty() { "a request's headers" } else { request.as_str() };
                requests.extend(usage.client.map(|client| format!("{request} from {client}")));
            }
        }
        requests.sort();
        requests
    }
}

/// One connection, as the limiter counts it.
pub(super) struct Connection {
    limiter: Arc<ConnectionLimiter>,
    id: u64,
    usage: Arc<Usage>,
}

impl State {
    fn remove(&mut self, id: u64) {
        if let Some(usage) = self.open.remove(&id) {
            self.bytes -= usage.bytes.swap(0, Relaxed);
            usage.cut.notify_one();
        }
    }

    /// Cuts off the slowest of the slow clients that `counts`, and says whether there was one.
    fn evict(&mut self, now: u64, counts: impl Fn(&Usage) -> bool) -> bool {
        let waits = self
            .open
            .iter()
            .filter(|(_, usage)| counts(usage))
            .map(|(&id, usage)| (usage.waiting_since.load(Relaxed), id));
        let slowest = waits.min().filter(|(since, _)| now.saturating_sub(*since) >= PATIENCE_MILLIS);
        slowest.map(|(_, id)| self.remove(id)).is_some()
    }
}

impl ConnectionLimiter {
    pub fn new(connections: usize, bytes: usize, clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { connections, bytes, clock, state: Mutex::default() })
    }

    fn now(&self) -> u64 {
        self.clock.monotonic().as_millis() as u64
    }

    /// Counts a new connection, and says whether it is admitted. One that is not is only good for a refusal.
    pub(super) fn admit(self: &Arc<Self>, client: SocketAddr) -> (Arc<Connection>, bool) {
        let (now, mut state) = (self.now(), self.state.lock());
        let is_admitted = state.open.len() < self.connections || state.evict(now, |_| true);
        let usage = Arc::new(Usage { waiting_since: now.into(), client: Some(client), ..Usage::default() });
        let id = state.next_id;
        state.next_id += 1;
        if is_admitted {
            state.open.insert(id, usage.clone());
        }
        (Arc::new(Connection { limiter: self.clone(), id, usage }), is_admitted)
    }

    /// Frees a file descriptor, if a slow client has one.
    pub(super) fn evict_slowest(&self) {
        let now = self.now();
        self.state.lock().evict(now, |_| true);
    }
}

impl Connection {
    /// From now on it is the client's turn, to send or to read.
    pub(super) fn wait(&self) {
        self.usage.waiting_since.store(self.limiter.now(), Relaxed);
    }

    /// It is the client's turn. If it was already, the wait goes on from when that began.
    pub(super) fn keep_waiting(&self) {
        if self.usage.waiting_since.load(Relaxed) == NOT_WAITING {
            self.wait();
        }
    }

    /// A request's headers have arrived.
    pub(super) fn begin(&self, method: &Method, path: &str) {
        self.work();
        let mut request = self.usage.request.lock();
        request.clear();
        request.extend([method.as_str(), " ", &path[..path.floor_char_boundary(PATH_BYTES)]]);
    }

    pub(super) fn work(&self) {
        self.usage.waiting_since.store(NOT_WAITING, Relaxed);
    }

    pub(super) fn cut(&self) -> &Notify {
        &self.usage.cut
    }

    /// What gives the request's memory back when it is dropped, if it holds any.
    pub(super) fn holding(self: &Arc<Self>) -> Option<Holding> {
        (self.usage.bytes.load(Relaxed) > 0).then(|| Holding(self.clone()))
    }
}

impl Room for Connection {
    fn hold(&self, bytes: usize) -> bool {
        if bytes <= FREE_BYTES.max(self.usage.bytes.load(Relaxed)) {
            return true;
        }
        let (now, mut state) = (self.limiter.now(), self.limiter.state.lock());
        while state.open.contains_key(&self.id) {
            let own = self.usage.bytes.load(Relaxed);
            let others = state.bytes - own;
            if others > 0 && others + bytes > self.limiter.bytes {
                if state.evict(now, |usage| usage.bytes.load(Relaxed) > 0) {
                    continue;
                }
                // Requests that grow side by side would otherwise all be refused before any had enough.
                if state.open.values().any(|usage| usage.bytes.load(Relaxed) > own) {
                    break;
                }
            }
            state.bytes = others + bytes;
            self.usage.bytes.store(bytes, Relaxed);
            return true;
        }
        false
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.limiter.state.lock().remove(self.id);
    }
}

pub(super) struct Holding(Arc<Connection>);

impl Drop for Holding {
    fn drop(&mut self) {
        let mut state = self.0.limiter.state.lock();
        state.bytes -= self.0.usage.bytes.swap(0, Relaxed);
    }
}
