//! The most recent requests.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalt_protocol::time::Iso;
use smalt_service::{Exchange, Observer};
use smalt_store::Time;

use crate::traffic::{Second, Traffic};

/// What the requests may take together: about 10,000 usual ones.
const BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Requests(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    exchanges: VecDeque<Arc<Exchange>>,
    /// How many there have been, which is the number of the newest.
    count: u64,
    bytes: usize,
    traffic: Traffic,
}

impl Requests {
    /// Those that came after the one with this number, newest first, and the number of the newest.
    pub(crate) fn after(&self, number: u64) -> (Vec<Arc<Exchange>>, u64) {
        let recent = self.0.lock();
        // A greater number is from before a restart.
        let new = recent.count.checked_sub(number).unwrap_or(recent.count);
        (recent.exchanges.iter().rev().take(new as usize).cloned().collect(), recent.count)
    }

    pub(crate) fn traffic(&self, now: Time) -> Vec<Second> {
        self.0.lock().traffic.until(now)
    }
}

pub(crate) fn has_failed(exchange: &Exchange) -> bool {
    exchange.refusal.is_some() || exchange.status.is_none() || exchange.is_cut
}

fn bytes(exchange: &Exchange) -> usize {
    let texts =
        [Some(&exchange.target), exchange.client_id.as_ref(), exchange.refusal.as_ref().map(|(_, reason)| reason)];
    size_of::<Exchange>() + texts.into_iter().flatten().map(String::capacity).sum::<usize>()
}

impl Observer for Requests {
    fn observe(&self, exchange: &Arc<Exchange>) {
        let mut recent = self.0.lock();
        recent.count += 1;
        recent.traffic.count(exchange, has_failed(exchange));
        recent.bytes += bytes(exchange);
        recent.exchanges.push_back(exchange.clone());
        while recent.bytes > BYTES
            && let Some(oldest) = recent.exchanges.pop_front()
        {
            recent.bytes -= bytes(&oldest);
        }
    }
}

/// A request as the API and the JSON log show it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    time: String,
    request_id: String,
    client_request_id: Option<String>,
    client: String,
    service: String,
    account: Option<String>,
    secondary: bool,
    operation: Option<String>,
    method: String,
    target: String,
    /// Null if no reply was sent.
    status: Option<u16>,
    /// Whether the reply's body broke off.
    #[serde(default)]
    cut: bool,
    /// The error code, or the first of a batch.
    error: Option<String>,
    reason: Option<String>,
    milliseconds: f64,
    request_bytes: u64,
    reply_bytes: u64,
    /// The ids of the rules that fired.
    faults: Vec<u64>,
}

impl From<&Exchange> for Entry {
    fn from(exchange: &Exchange) -> Self {
        Self {
            time: Iso::full(exchange.time).to_string(),
            request_id: exchange.id.to_string(),
            client_request_id: exchange.client_id.clone(),
            client: exchange.client.to_string(),
            service: exchange.service.to_ascii_lowercase(),
            account: exchange.account.as_ref().map(|account| account.name.clone()),
            secondary: exchange.is_secondary,
            operation: exchange.operation.map(String::from),
            method: exchange.method.to_string(),
            target: exchange.target.clone(),
            status: exchange.status.map(|status| status.as_u16()),
            cut: exchange.is_cut,
            error: exchange.refusal.as_ref().map(|(code, _)| code.name().into()),
            reason: exchange.refusal.as_ref().map(|(_, reason)| reason.clone()),
            milliseconds: exchange.duration.as_micros() as f64 / 1000.0,
            request_bytes: exchange.request_bytes,
            reply_bytes: exchange.reply_bytes,
            faults: exchange.faults.iter().map(|fired| fired.rule).collect(),
        }
    }
}

impl Entry {
    /// What a line of text says after the request line and the status. Users' text is quoted and escaped.
    pub fn particulars(&self) -> impl fmt::Display {
        fmt::from_fn(|out| {
            write!(
                out,
                "{:?} {:.1}ms id={}",
                self.operation.as_deref().unwrap_or("-"),
                self.milliseconds,
                self.request_id
            )?;
            self.client_request_id.iter().try_for_each(|id| write!(out, " client-id={id:?}"))?;
            if self.cut {
                write!(out, " cut-after={}B", self.reply_bytes)?;
            }
            self.faults.iter().try_for_each(|rule| write!(out, " fault={rule}"))?;
            self.error.iter().zip(&self.reason).try_for_each(|(code, reason)| write!(out, " {code} {reason:?}"))
        })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.map_or("cut".into(), |status| status.to_string());
        write!(out, "{} {status} {} {} {}", self.time, self.method, self.target, self.particulars())
    }
}
