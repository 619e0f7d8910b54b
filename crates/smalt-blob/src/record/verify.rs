//! What the records of [`super::keys`] refer to, for `smalt verify`.

use prost::Message;
use smalt_events::{Change, Delivery};
use smalt_service::{Account, Inspector, Links, Parent, RecordKey};
use smalt_store::split_text;

use super::blob::Entry;

use super::expiry::ExpiryRow;
use super::keys::{self, Keys};
use super::tags::Tags;

pub(crate) const INSPECTOR: Inspector = Inspector { links, name };

fn links(account: &Account, kept: RecordKey, value: &[u8]) -> Option<Links> {
    let mut links = Links::default();
    match kept {
        RecordKey::Item(id, key) => {
            links.hold = keys::hold_in(key, value).ok()?;
            let branch = keys::branch_in(key, value).ok()?;
            links.parent = branch.map(|entry| Parent {
                id: entry.id,
                name: format!("…/{}", name(key).unwrap_or_default()),
                ..Parent::default()
            });
            let keys = Keys(account.items(id));
            match key.split_first()? {
                (b'n', name) => {
                    let (name, entry) = (split_text(name)?.0, Entry::decode(value).ok()?);
                    let tags = entry.live().filter(|_| !entry.is_in_tree).into_iter().flat_map(|blob| &blob.tags.pairs);
                    links.records = tags.map(|tag| keys.tagged(&tag.name).text(&tag.value).text(&name)).collect();
                }
                (b't', _) => drop(Tags::decode(value).ok()?),
                (b'w', _) => drop(i64::decode(value).ok()?),
                (b'r', _) => drop(Entry::decode(value).ok()?),
                (b'a' | b'd' | b'h' | b'u', _) => {}
                _ => return None,
            }
        }

        RecordKey::Other([b'x', ..]) => drop(ExpiryRow::decode(value).ok()?),
        RecordKey::Other([smalt_events::EVENTS, ..]) => drop(Delivery::decode(value).ok()?),
        RecordKey::Other([b'f', ..]) => drop(Change::decode(value).ok()?),
        RecordKey::Other([b'g' | b'l' | b'q' | b'y', ..]) => {}
        RecordKey::Other(_) => return None,
    }
    Some(links)
}

fn name(key: &[u8]) -> Option<String> {
    match key.split_first()? {
        (b'n' | b'd', name) => Some(split_text(name)?.0.into()),
        (b'h', _) => Some("(a snapshot or a previous version)".into()),
        (b'u', _) => Some("(an uncommitted block)".into()),
        _ => None,
    }
}
