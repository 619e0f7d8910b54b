//! Creating and renaming a container, and what stands between deleting one and losing it: immutable blobs and soft delete.

use prost::Message;
use smalt_protocol::Result;
use smalt_service::{Account, Parent};
use smalt_store::{JobKind, Step, Store, Time, Transaction, View, Visitor};

use crate::namespace::{names, tree};
use crate::record::acl::AclUser;

use crate::record::container::{self, ContainerProperties};
use crate::record::expiry::ExpiryRow;
use crate::record::immutability::refuse_until;
use crate::record::keys::Keys;

/// Stores a new container, as a tree if that is what the account has.
pub(crate) async fn create(
    account: &Account,
    store: &Store,
    container: Parent,
    creator: AclUser<'_>,
) -> Result<Parent> {
    let is_tree = names::is_hierarchical(account, &container.name);
    let container = Parent {
        extra: ContainerProperties { is_tree, ..Message::decode(&*container.extra)? }.encode_to_vec().into(),
        ..container
    };
    let insert = async |tx: Transaction| {
        if is_tree {
            tx.put(Keys(account.items(container.id)).root(), &tree::root(&container, creator));
        }
        account.insert_parent(&tx, &container).await
    };
    store.transact(account.parent_key(&container.name), insert).await?;
    Ok(container)
}

/// Refuses to delete a container while a blob in it has a legal hold or an immutability policy that has not run out.
pub(crate) async fn check_no_immutable_blob(account: &Account, view: &View, container: &Parent) -> Result<()> {
    let index = Keys(account.items(container.id)).immutability_index().prefix_range();
    let found = view.scan(vec![index], FirstImmutable { now: account.now(), until: None }).await?;
    refuse_until(found.until, account.now())
}

/// Scans the immutability index for a legal hold or a policy that still lasts.
struct FirstImmutable {
    now: Time,
    until: Option<i64>,
}

impl Visitor for FirstImmutable {
    fn visit(&mut self, _: &[u8], value: &[u8]) -> smalt_store::Result<Step> {
        self.until = Some(i64::decode(value)?).filter(|&until| until > self.now.0);
        Ok(if self.until.is_some() { Step::Stop } else { Step::Next })
    }
}

/// Sets a container aside for some days, if `check` allows it. Its blobs stay where they are.
pub(crate) async fn soft_delete<F>(
    account: &Account,
    store: &Store,
    name: &str,
    days: u32,
    check: impl Fn(Transaction, Parent) -> F,
) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let set_aside = async |tx: Transaction| {
        let mut container = account.parent(&tx, name).await?;
        check(tx.clone(), container.clone()).await?;
        container::set_lease(&mut container, None);
        let deleted = account.set_aside(&tx, container, days);
        ExpiryRow::container(&deleted).schedule(&tx, Time(deleted.deletion.expires));
        Ok(())
    };
    store.transact(account.parent_key(name), set_aside).await
}

/// Gives a container another name and ends its lease, if `check` allows it. Its blobs are under its id, and stay where they are.
pub(crate) async fn rename(
    account: &Account,
    store: &Store,
    old: &str,
    new: &str,
    check: impl Fn(&Parent) -> Result<()>,
) -> Result<()> {
    let rename = async |tx: Transaction| {
        let mut container = account.parent(&tx, old).await?;
        check(&container)?;
        container::set_lease(&mut container, None);
        check_no_immutable_blob(account, &tx, &container).await?;
        let modified = account.env().stamp_after(Time(container.modified)).0;
        account.insert_parent(&tx, &Parent { name: new.into(), modified, ..container }).await?;
        tx.delete(account.parent_key(old));
        review_lifecycle(account, &tx);
        Ok(())
    };
    store.transact(account.parent_key(old), rename).await
}

/// For blobs that appear under names which no run has seen.
fn review_lifecycle(account: &Account, tx: &Transaction) {
    if account.settings.automation.running_policy().is_some() {
        tx.schedule(JobKind::LifecycleDue, Time(0));
    }
}

/// Restore Container. `version` is the time at which it was deleted.
pub(crate) async fn restore(account: &Account, store: &Store, name: &str, version: Time) -> Result<()> {
    let bring_back = async |tx: Transaction| {
        let deleted = account.bring_back(&tx, name, version).await?;
        tx.delete(ExpiryRow::container(&deleted).key(store, Time(deleted.deletion.expires)));
        review_lifecycle(account, &tx);
        Ok(())
    };
    store.transact(account.parent_key(name), bring_back).await
}
