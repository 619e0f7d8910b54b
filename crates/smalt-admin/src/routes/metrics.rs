//! The route `/metrics`: the counts of requests, and what is measured when it is asked for.

use std::sync::Arc;
use std::time::Duration;

use prometheus::{GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};
use smalt_protocol::Response;
use smalt_protocol::time::parse_iso;
use smalt_service::Endpoint;
use smalt_store::Side;

use crate::Admin;
use crate::metrics::{counter, register};
use crate::refusal::Answer;
use crate::route::raw_output;

/// Measuring the content reads a row for each extent, so it rests this many times as long as it took.
const REST: u32 = 50;

raw_output!(Samples, "text/plain");

impl Admin {
    async fn content_bytes(&self, endpoint: &Endpoint) -> smalt_protocol::Result<u64> {
        let (service, started) = (endpoint.service(), self.env.clock.monotonic());
        if let Some((bytes, _)) = self.metrics.content.lock().get(service.name).filter(|(_, until)| started < *until) {
            return Ok(*bytes);
        }
        let mut bytes = 0;
        for account in if service.has_content { endpoint.accounts().await? } else { Vec::new() } {
            bytes += account.store.extent_bytes().await?;
        }
        let until = started + (self.env.clock.monotonic() - started) * REST;
        self.metrics.content.lock().insert(service.name, (bytes, until));
        Ok(bytes)
    }

    /// The age of `LastSyncTime`, unless there is none yet. A primary that is its own secondary has no lag.
    async fn lag(&self, endpoint: &Endpoint) -> Option<Duration> {
        let age = |time| self.env.clock.real().since(time);
        if let Ok(overview) = self.geo.overview().await {
            let service = overview.services.get(&endpoint.service().name.to_ascii_lowercase())?;
            return service.last_sync_time.as_deref().and_then(parse_iso).map(age);
        }
        endpoint.sites().try_fold(Duration::ZERO, |worst, site| match *site.side.borrow() {
            Side::Secondary { last_sync, .. } => Some(worst.max(age(self.env.recall(last_sync?)))),
            _ => Some(worst),
        })
    }
}

/// What cannot be measured, because an engine is down, is left out.
pub(super) async fn scrape(admin: Arc<Admin>, (): ()) -> Answer<Samples> {
    let now = Registry::new();
    let gauge = |name, help, labels| register(&now, GaugeVec::new(Opts::new(name, help), labels));
    let commits = counter(&now, "smalt_commits_total", "Transactions that this server has committed.", &["service"]);
    let size = gauge("smalt_store_bytes", "The room that records and content take.", &["service", "part"]);
    let lag = gauge("smalt_replication_lag_seconds", "The age of the secondary's LastSyncTime.", &["service"]);
    let dropped = counter(&now, "smalt_log_lines_dropped_total", "Lines that an output did not take.", &["output"]);
    for (output, lines) in (admin.dropped_lines)() {
        dropped.with_label_values(&[output]).inc_by(lines);
    }
    for endpoint in &admin.endpoints {
        let service = endpoint.service().name;
        let mut databases = Vec::from_iter(endpoint.primaries());
        if databases.is_empty() {
            databases.extend(endpoint.sites().map(|site| &site.database));
        }
        for database in databases {
            commits.with_label_values(&[service]).inc_by(database.commits());
            if let Ok(bytes) = database.keys.bytes().await {
                size.with_label_values(&[service, "metadata"]).add(bytes as f64);
            }
        }
        if let Ok(bytes) = admin.content_bytes(endpoint).await {
            size.with_label_values(&[service, "content"]).set(bytes as f64);
        }
        if let Some(age) = admin.lag(endpoint).await {
            lag.with_label_values(&[service]).set(age.as_secs_f64());
        }
    }
    let waiting =
        gauge("smalt_events_waiting", "Events that a subscription has yet to take.", &["account", "subscription"]);
    for account in admin.context.accounts.all() {
        for subscribed in &account.automation.subscriptions {
            if let Ok(standing) = admin.events.standing(&account, subscribed).await {
                waiting.with_label_values(&[&account.name, &subscribed.settings.name]).set(standing.waiting as f64);
            }
        }
    }
    let families = [admin.metrics.registry.gather(), now.gather()].concat();
    let text = TextEncoder::new().encode_to_string(&families).expect("no family is empty");
    Ok(Samples(Response::ok().body(TEXT_FORMAT, text)))
}
