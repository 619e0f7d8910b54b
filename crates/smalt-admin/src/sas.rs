//! Making a shared access signature, for the route `/sas` and for `smalt sas`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smalt_protocol::time::{LATEST, parse_duration};
use smalt_protocol::{Request, Version, time};
use smalt_service::{AccountSettings, Level, Resource, Service};
use smalt_store::Time;

/// Every letter of an account SAS. A service's own are in its [`smalt_service::ParentKind`].
const ACCOUNT_LETTERS: &str = "rwdxylacuptfi";

/// With no container, share, queue or table, it is for the whole account.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SasRequest {
    /// By default the first.
    pub account: Option<String>,
    pub container: Option<String>,
    pub blob: Option<String>,
    pub share: Option<String>,
    pub file: Option<String>,
    pub queue: Option<String>,
    pub table: Option<String>,
    /// Azure's letters; by default, to read and list.
    pub permissions: Option<String>,
    /// By default 1h.
    pub lifetime: Option<String>,
}

impl SasRequest {
    /// Each container, share, queue or table that it names, with its service.
    pub fn parents(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let kinds = [("Blob", &self.container), ("File", &self.share), ("Queue", &self.queue), ("Table", &self.table)];
        kinds.into_iter().filter_map(|(service, name)| Some((service, name.as_deref()?)))
    }

    /// The blob or the file that it names.
    pub fn item(&self) -> Option<&str> {
        self.blob.as_deref().or(self.file.as_deref())
    }

    pub fn mint(&self, account: &AccountSettings, services: &[&Service], now: Time) -> Result<String, String> {
        if account.features.forbids_shared_key {
            return Err(
                "the account has no shared key access, so it would refuse a SAS that is made with its key".into()
            );
        }
        let named = Vec::from_iter(self.parents());
        let is_stray =
            (self.blob.is_some() && self.container.is_none()) || (self.file.is_some() && self.share.is_none());
        if named.len() > 1 || is_stray {
            return Err(
                "a SAS is for one container or one blob of it, one share or one file of it, one queue or one table"
                    .into(),
            );
        }
        let within = named.first().map(|&(name, parent)| {
            let service =
                services.iter().find(|service| service.name == name).ok_or("that service is not served here")?;
            let item = self.item().unwrap_or_default().into();
            Ok::<_, &str>((*service, Resource { level: Level::SERVICE, parent: parent.into(), item }))
        });
        let within = within.transpose()?;
        let known = within.as_ref().map_or(ACCOUNT_LETTERS, |(service, _)| service.parent.permissions);
        let asked = self
            .permissions
            .as_deref()
            .map_or("rl".replace(|letter| !known.contains(letter), ""), str::to_ascii_lowercase);
        if asked.trim().is_empty() || !asked.trim().chars().all(|letter| known.contains(letter)) {
            return Err(format!("permissions are letters of: {known}"));
        }
        // Azure insists on their order.
        let permissions = known.replace(|letter| !asked.contains(letter), "");
        let expiry = (now + parse_duration(self.lifetime.as_deref().unwrap_or("1h"))?).min(LATEST);
        let expiry = time::format(expiry, "%Y-%m-%dT%H:%M:%SZ").to_string();
        let mut fields = vec![("sp", &*permissions), ("se", &*expiry)];
        match named.first() {
            None => fields.extend([("ss", "bfqt"), ("srt", "sco")]),
            Some(("Blob", _)) => fields.push(("sr", if self.blob.is_some() { "b" } else { "c" })),
            Some(("File", _)) => fields.push(("sr", if self.file.is_some() { "f" } else { "s" })),
            Some(&("Table", name)) => fields.push(("tn", name)),
            Some(_) => {}
        }
        let scope = |request: &Request| {
            within
                .as_ref()
                .map(|(service, resource)| (service.sas_scope)(request, resource, Version::NEWEST))
                .transpose()
        };
        // The text of an account SAS names no service, so any will do.
        let service = within.as_ref().map_or(services[0], |(service, _)| *service);
        smalt_auth::sas::mint(&service.realm(account, now), &fields, scope).map_err(|error| error.reason())
    }
}
