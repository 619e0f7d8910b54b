//! The `$logs` container, in which Storage Analytics keeps the logs of all services. Clients may only read and delete.

use smalt_object::content_headers::ContentHeaders;
use smalt_protocol::metadata::{Metadata, Pair};
use smalt_protocol::{Result, time};
use smalt_service::Account;
use smalt_service::analytics::{Heading, Log};
use smalt_store::{Time, Transaction};

use super::system;
use crate::namespace::names::LOGS;
use crate::namespace::open::Target;
use crate::record::blob::Blob;
use crate::record::keys;
use crate::record::log_counter::LogCounter;

/// Makes the container if this is the first time that it is needed, and stores the logs that are still in memory.
pub(crate) async fn bring_up_to_date(account: &Account) -> Result<()> {
    system::container(account, LOGS).await?;
    store_pending(account).await
}

/// What the names of one hour's logs begin with.
fn folder(service: &str, hour: Time) -> String {
    format!("{}/{}00/", service.to_ascii_lowercase(), time::format(hour, "%Y/%m/%d/%H"))
}

pub(crate) async fn store_pending(account: &Account) -> Result<()> {
    let _storing = account.settings.analytics.storing.lock().await;
    for (heading, log) in account.settings.analytics.take() {
        store(account, heading, log).await?;
    }
    for (service, days) in account.settings.analytics.take_retentions() {
        set_retention(account, service, days).await?;
    }
    Ok(())
}

async fn set_retention(account: &Account, service: &str, retention_days: Option<u32>) -> Result<()> {
    let key = keys::log_counter(&account.store, service);
    let set = async |tx: Transaction| {
        if let Some(old) = tx.get::<LogCounter>(key.clone()).await?.filter(|old| old.retention_days != retention_days) {
            LogCounter { retention_days, ..old }.put(&tx, key.clone());
        }
        Ok(())
    };
    account.store.transact(key.clone(), set).await
}

async fn store(account: &Account, heading: Heading, log: Log) -> Result<()> {
    system::container(account, LOGS).await?;
    let content = system::upload(account, log.text.as_bytes()).await?;
    let second = |time| time::format(time, "%Y-%m-%dT%H:%M:%SZ").to_string();
    let kinds = Vec::from_iter(["read", "write", "delete"].into_iter().filter(|kind| log.kinds.contains(kind)));
    let pairs = [
        ("LogType", kinds.join(",")),
        ("StartTime", second(log.first)),
        ("EndTime", second(log.last)),
        ("LogVersion", heading.version.into()),
    ];
    let blob = Blob {
        metadata: Metadata { pairs: pairs.map(|(name, value)| Pair { name: name.into(), value }).into() },
        headers: ContentHeaders::default().with_default_type(),
        ..Blob::default()
    };
    let key = keys::log_counter(&account.store, heading.service);
    let add = async |tx: Transaction| {
        // A log that comes late joins the newest hour, so that no name is given twice.
        let counter = tx.get::<LogCounter>(key.clone()).await?.filter(|counter| counter.hour >= heading.hour.0);
        let (hour, logs) = counter.map_or((heading.hour.0, 0), |counter| (counter.hour, counter.logs));
        LogCounter { hour, logs: logs + 1, retention_days: heading.retention_days }.put(&tx, key.clone());
        let name = format!("{}{logs:06}.log", folder(heading.service, Time(hour)));
        system::put(&tx, Target::new(account, LOGS, &name), &blob, &content).await
    };
    account.store.transact(key.clone(), add).await
}

/// Deletes some logs of the hours that ended before a time, and says whether there may be more.
pub(crate) async fn delete_before(account: &Account, service: &str, time: Time) -> Result<bool> {
    system::delete_some(account, LOGS, folder(service, Time(0))..folder(service, time)).await
}
