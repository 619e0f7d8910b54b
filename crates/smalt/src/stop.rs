//! How the program is told to stop, and what it says and does while that takes time.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smalt_http::{InFlight, STOP_TIME};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::Failure;

/// One Ctrl-C can arrive twice: from the terminal, and from a launcher such as npm that passes it on. Signals this
/// close to the first count as that one.
const ECHO_TIME: Duration = Duration::from_millis(200);
/// How long a stop with no request in flight may take before it explains itself.
const QUIET_TIME: Duration = Duration::from_secs(2);
const LISTED_REQUESTS: usize = 5;
const HINT: &str = "press Ctrl-C or send the signal again to stop at once";

pub(crate) struct Stop {
    asked: oneshot::Receiver<()>,
    in_flight: Arc<OnceLock<InFlight>>,
}

impl Stop {
    /// Listens from this call on, so that a signal during the start is not lost, and a second one ends that too.
    pub(crate) fn listen(stops_with_stdin: bool) -> io::Result<Self> {
        let (mut signals, (ask, asked)) = (Signals::new()?, oneshot::channel());
        let stop = Self { asked, in_flight: Arc::default() };
        let in_flight = stop.in_flight.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = signals.next() => {}
                () = end_of_input(), if stops_with_stdin => {}
            }
            ask.send(()).ok();
            let ends = Instant::now() + ECHO_TIME;
            while timeout_at(ends, signals.next()).await.is_ok() {}
            let signal = explain_until(&mut signals, in_flight.get()).await;
            // Every acknowledged write is durable already, so this loses no more than the requests in flight.
            std::process::exit(128 + signal);
        });
        Ok(stop)
    }

    /// Waits until the server, which has started, is to stop.
    pub(crate) async fn asked(self, in_flight: InFlight) {
        self.in_flight.set(in_flight).ok();
        self.asked.await.ok();
    }
}

/// Runs a command until a signal comes. It is dropped then, and so removes what it had half made.
pub(crate) async fn unless_interrupted<T>(command: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let mut signals = Signals::new()?;
    tokio::select! {
        outcome = command => outcome,
        _ = signals.next() => Err("interrupted".into()),
    }
}

/// Says what the stop waits for, and gives the number of the next signal.
async fn explain_until(signals: &mut Signals, in_flight: Option<&InFlight>) -> i32 {
    match in_flight.map(InFlight::requests) {
        None => tracing::warn!("stopping: waiting for the start to finish; {HINT}"),
        Some(requests) if requests.is_empty() => match timeout(QUIET_TIME, signals.next()).await {
            Ok(signal) => return signal,
            Err(_) => tracing::warn!("stopping: waiting for the data to be closed and the log to be read; {HINT}"),
        },
        Some(requests) => {
            let count = if requests.len() == 1 { "1 request".into() } else { format!("{} requests", requests.len()) };
            let listed = requests[..requests.len().min(LISTED_REQUESTS)].join(", ");
            let more = if requests.len() > LISTED_REQUESTS { ", and others" } else { "" };
            let seconds = STOP_TIME.as_secs();
            tracing::warn!("stopping: waiting up to {seconds} s for {count} in flight ({listed}{more}); {HINT}");
        }
    }
    signals.next().await
}

/// A thread of the runtime's would keep the program from ending while it waits.
async fn end_of_input() {
    let (end, ended) = oneshot::channel();
    std::thread::spawn(move || end.send(io::copy(&mut io::stdin(), &mut io::sink())));
    ended.await.ok();
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) -> i32 {
        use tokio::signal::unix::SignalKind;
        tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt().as_raw_value(),
            _ = self.terminate.recv() => SignalKind::terminate().as_raw_value(),
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    /// What SIGINT is elsewhere.
    const INTERRUPT: i32 = 2;

    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> i32 {
        self.0.recv().await;
        Self::INTERRUPT
    }
}
