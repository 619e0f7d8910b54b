//! Containers, shares, queues and tables: named parents whose ids prefix their items' keys.

use bytes::Bytes;
use prost::Message;
use smalt_auth::{Policy, PublicAccess};
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Code, Result};
use smalt_store::{Key, KeyRange, Store, Time, Transaction, View, Visitor};

use crate::Account;

/// The tag of the parents' records.
pub(crate) const PARENTS: u8 = b'p';

/// The hints are forgotten when there are this many.
const HINTS: usize = 10_000;

#[derive(Clone, PartialEq, Message)]
pub struct Parent {
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    /// In the case that it was created with.
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(sfixed64, tag = "3")]
    pub modified: i64,
    #[prost(message, repeated, tag = "4")]
    pub policies: Vec<Policy>,
    #[prost(enumeration = "PublicAccess", tag = "5")]
    pub public: i32,
    #[prost(message, required, tag = "6")]
    pub metadata: Metadata,
    /// Whatever else the service keeps about it.
    #[prost(bytes = "bytes", tag = "7")]
    pub extra: Bytes,
    #[prost(message, optional, boxed, tag = "8")]
    pub former: Option<Box<FormerAccess>>,
}

/// Who had access before a change that takes effect late.
#[derive(Clone, PartialEq, Message)]
pub struct FormerAccess {
    #[prost(sfixed64, tag = "1")]
    until: i64,
    #[prost(message, repeated, tag = "2")]
    policies: Vec<Policy>,
    #[prost(enumeration = "PublicAccess", tag = "3")]
    public: i32,
}

impl Parent {
    /// The public access and the policies that requests are judged by.
    pub(crate) fn access_at(&self, now: Time) -> (PublicAccess, &[Policy]) {
        match &self.former {
            Some(former) if now.0 < former.until => (former.public(), &former.policies),
            _ => (self.public(), &self.policies),
        }
    }

    pub fn set_access(&mut self, account: &Account, public: PublicAccess, policies: &[Policy]) {
        let (strict, now) = (account.settings.strict, account.now());
        self.former = strict.late_policies.then(|| {
            let (public, policies) = self.access_at(now);
            // Azure takes up to 30 seconds.
            let pending = self.former.as_ref().map(|former| former.until).filter(|&until| now.0 < until);
            let until = pending.unwrap_or_else(|| (now + strict.dice(&[b"policy"]).seconds(10..=30)).0);
            FormerAccess { until, policies: policies.to_vec(), public: public.into() }.into()
        });
        (self.public, self.policies) = (public.into(), policies.to_vec());
    }

    /// Checks a name of 3 to 63 characters against the service's rule for them.
    pub fn check_name(name: &str, is_well_formed: impl FnOnce(&str) -> bool) -> Result<()> {
        if !(3..=63).contains(&name.chars().count()) {
            return Err(smalt_protocol::Error::name_out_of_range());
        }
        Code::InvalidResourceName.unless(is_well_formed(name))
    }
}

pub(crate) fn tombstones(store: &Store) -> Key {
    store.key(b't')
}

pub(crate) fn tombstone_key(store: &Store, name: &str) -> Key {
    tombstones(store).text(&name.to_ascii_lowercase())
}

impl Account {
    /// The beginning of all parents' keys.
    pub fn parents(&self) -> Key {
        self.store.key(PARENTS)
    }

    pub fn parent_key(&self, name: &str) -> Key {
        self.parents().text(&name.to_ascii_lowercase())
    }

    /// The beginning of the keys of a parent's items.
    pub fn items(&self, id: u64) -> Key {
        self.store.key(b'i').number(id)
    }

    /// The prefix that a parent's items had when last seen: good enough to choose whom a writer waits for.
    pub fn likely_items(&self, name: &str) -> Key {
        self.items(self.ids.read().get(name).copied().unwrap_or_default())
    }

    pub async fn has_parents(&self) -> Result<bool> {
        Ok(!self.store.read(async |view| view.rows(self.parents().prefix_range(), 1).await).await?.is_empty())
    }

    pub async fn find_parent(&self, name: &str) -> Result<Option<Parent>> {
        Ok(self.store.read(async |tx| tx.get(self.parent_key(name)).await).await?)
    }

    /// Gets a parent, so that the transaction commits only while it is unchanged.
    pub async fn parent(&self, tx: &View, name: &str) -> Result<Parent> {
        Ok(tx.get(self.parent_key(name)).await?.ok_or(self.service.parent.not_found)?)
    }

    /// Gets a parent and some of its items, usually in one call: `keys` is given the prefix that the items had last
    /// time, and again if that turns out to be stale.
    pub async fn parent_with(
        &self,
        tx: &View,
        name: &str,
        keys: impl Fn(Key) -> Vec<Key>,
    ) -> Result<(Parent, Vec<Option<Bytes>>)> {
        let mut hint = self.ids.read().get(name).copied();
        loop {
            let mut wanted = hint.map(|id| keys(self.items(id))).unwrap_or_default();
            wanted.push(self.parent_key(name));
            let mut found = tx.get_all(wanted).await?;
            let parent = Parent::decode(found.pop().flatten().ok_or(self.service.parent.not_found)?)?;
            if hint.replace(parent.id) == Some(parent.id) {
                return Ok((parent, found));
            }
            self.remember(name, &parent);
        }
    }

    /// Like [`Self::parent_with`], for a scan of some of its items.
    pub async fn parent_and_scan<V: Visitor>(
        &self,
        tx: &View,
        name: &str,
        range: impl Fn(u64) -> KeyRange,
        visitor: impl Fn() -> V,
    ) -> Result<(Parent, V)> {
        let mut hint = self.ids.read().get(name).copied();
        loop {
            let ranges = hint.map(&range).into_iter().collect();
            let (mut found, visitor) = tx.get_and_scan(vec![self.parent_key(name)], ranges, visitor()).await?;
            let parent = Parent::decode(found.pop().flatten().ok_or(self.service.parent.not_found)?)?;
            if hint.replace(parent.id) == Some(parent.id) {
                return Ok((parent, visitor));
            }
            self.remember(name, &parent);
        }
    }

    fn remember(&self, name: &str, parent: &Parent) {
        let mut ids = self.ids.write();
        if ids.len() >= HINTS {
            ids.clear();
        }
        ids.insert(name.to_owned(), parent.id);
    }

    /// A parent that does not exist yet.
    pub fn new_parent(&self, name: &str) -> Parent {
        Parent { id: self.env().random(), name: name.to_owned(), modified: self.env().stamp().0, ..Parent::default() }
    }

    /// Stages a parent under a name that must be free.
    pub async fn insert_parent(&self, tx: &Transaction, parent: &Parent) -> Result<()> {
        let found = tx.get_all(vec![self.parent_key(&parent.name), tombstone_key(&self.store, &parent.name)]).await?;
        self.service.parent.already_exists.unless(found[0].is_none())?;
        self.service.parent.being_deleted.unless(found[1].is_none())?;
        tx.put(self.parent_key(&parent.name), parent);
        Ok(())
    }

    pub async fn create_parent(&self, parent: &Parent) -> Result<()> {
        self.store.transact(self.parent_key(&parent.name), async |tx| self.insert_parent(&tx, parent).await).await
    }

    /// Applies a rule to a parent's record and stores the result.
    pub async fn change_parent<T>(&self, name: &str, rule: impl Fn(&mut Parent) -> Result<T>) -> Result<(Parent, T)> {
        let change = async |tx: Transaction| {
            let mut parent = self.parent(&tx, name).await?;
            let outcome = rule(&mut parent)?;
            tx.put(self.parent_key(name), &parent);
            Ok((parent, outcome))
        };
        self.store.transact(self.parent_key(name), change).await
    }
}
