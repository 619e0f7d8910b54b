//! Setting and checking owners, permissions and ACLs. None of it gives a path a new ETag.

use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Message;
use smalt_protocol::{Code, Error, Result};
use smalt_service::Parent;
use smalt_store::{Transaction, View};

use super::actor::Actor;
use super::change::{BlobWriter, change};
use super::change_kind::ChangeKind;
use super::policy::AccountPolicy;
use crate::namespace::lookup::BlobLookup;
use crate::namespace::open::Target;
use crate::namespace::walk::Walk;
use crate::record::acl::{AclEdit, AclEntry, AclUser, EXECUTE, READ};
use crate::record::blob::{Blob, Entry};
use crate::record::keys::Keys;
use crate::record::path::PathProperties;

/// A recursive change commits this many paths together. A write to any one of them makes that commit start over.
const PATHS_PER_COMMIT: usize = 25;
const COMMITS_AT_ONCE: usize = 8;

pub(crate) struct AccessControlChange {
    pub(crate) owner: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) mode: Option<u32>,
    pub(crate) acl: Option<Vec<AclEntry>>,
}

impl AccessControlChange {
    /// Only the superuser gives a path away. Its owner may give it to one of their own groups.
    pub(super) fn apply(&self, writer: &BlobWriter, node: &mut PathProperties) -> Result<()> {
        let (caller, path, access) = (writer.tree_position()?.caller, writer.tree_position()?.path, &mut node.access);
        if self.mode.is_some() || self.acl.is_some() || (!caller.may_give_away && self.group.is_some()) {
            access.require_owner(caller, path)?;
        }
        let is_given_away = self.owner.as_ref().is_some_and(|owner| *owner != access.owner)
            || self.group.as_ref().is_some_and(|group| *group != access.group && !caller.is_in(group));
        if !caller.may_give_away && is_given_away {
            return Err(caller.refusal("is not the superuser, and is not in that group"));
        }
        if let Some(owner) = &self.owner {
            access.owner.clone_from(owner);
        }
        if let Some(group) = &self.group {
            access.group.clone_from(group);
        }
        if let Some(mode) = self.mode {
            access.set_mode(mode);
        }
        let Some(acl) = &self.acl else { return Ok(()) };
        Code::DefaultAclOnFileNotAllowed.unless(node.is_directory || !acl.iter().any(AclEntry::is_default))?;
        access.edit(AclEdit::Set, acl, node.is_directory)
    }
}

pub(crate) async fn set_access_control(
    target: Target<'_>,
    actor: &Actor<'_>,
    asked: &AccessControlChange,
) -> Result<Blob> {
    change(target, actor, ChangeKind::SetAccessControl, async |writer| {
        let mut blob = writer.edit_current()?;
        asked.apply(&writer, blob.node_mut()?)?;
        writer.save_current(blob).await
    })
    .await
}

/// One request's share of Set Access Control Recursive.
#[derive(Clone, Copy)]
pub(crate) struct RecursiveAclChange<'a> {
    pub(crate) edit: AclEdit,
    pub(crate) acl: &'a [AclEntry],
    /// Where an earlier request stopped, relative to the target.
    pub(crate) start: Option<&'a str>,
    pub(crate) limit: usize,
}

/// A path that the caller may not change, or a directory that it may not enter.
pub(crate) struct AclFailure {
    pub(crate) path: String,
    pub(crate) type_name: &'static str,
    pub(crate) message: String,
}

/// What a recursive change has done so far.
#[derive(Default)]
pub(crate) struct AclCounters {
    pub(crate) directories: usize,
    pub(crate) files: usize,
    pub(crate) failures: Vec<AclFailure>,
}

impl AclCounters {
    fn merge(mut self, other: Self) -> Self {
        self.failures.extend(other.failures);
        Self { directories: self.directories + other.directories, files: self.files + other.files, ..self }
    }

    fn fail(&mut self, path: &str, type_name: &'static str, refusal: &Error) {
        self.failures.push(AclFailure { path: path.to_owned(), type_name, message: refusal.message().to_owned() });
    }

    /// Edits an entry if the caller may, and says whether it did.
    fn edit(
        &mut self,
        caller: AclUser,
        (edit, acl): (AclEdit, &[AclEntry]),
        path: &str,
        entry: &mut Entry,
    ) -> Result<bool> {
        let Some(blob) = &mut entry.blob else { return Ok(false) };
        let node = blob.node_mut()?;
        if let Err(refusal) = node.access.require_owner(caller, path) {
            self.fail(path, node.type_name(), &refusal);
            return Ok(false);
        }
        *(if node.is_directory { &mut self.directories } else { &mut self.files }) += 1;
        node.access.edit(edit, acl, node.is_directory).map(|()| true)
    }
}

/// A path that a walk has met, with the id of the directory that holds it.
type PathInDirectory = (u64, String);

/// Edits those of the paths that are still there, in one commit.
async fn edit_paths(
    target: Target<'_>,
    actor: &Actor<'_>,
    container: &Parent,
    edit: (AclEdit, &[AclEntry]),
    paths: &[PathInDirectory],
) -> Result<AclCounters> {
    fn name(path: &str) -> &str {
        path.rsplit_once('/').map_or(path, |(_, name)| name)
    }
    let account = target.account;
    let keys = Vec::from_iter(paths.iter().map(|(directory, path)| Keys(account.items(*directory)).entry(name(path))));
    let edit_all = async |tx: Transaction| {
        let (mut tally, policy) = (AclCounters::default(), AccountPolicy::read(account, &tx).await?);
        for ((directory, path), entry) in paths.iter().zip(tx.get_all(keys.clone()).await?) {
            let Some(entry) = entry.map(Entry::decode).transpose()? else { continue };
            let lookup = BlobLookup::in_directory(
                View::clone(&tx),
                account,
                container.clone(),
                *directory,
                name(path),
                Some(entry),
            );
            let mut writer = BlobWriter::new(tx.clone(), lookup, actor, policy, ChangeKind::SetAccessControlRecursive);
            if tally.edit(actor.user(), edit, path, &mut writer.entry)? {
                writer.save(());
            }
        }
        Ok(tally)
    };
    target.store.transact(keys[0].clone(), edit_all).await
}

/// Edits the target and the paths below it, up to the limit. Also returns the path at which the next request goes on.
pub(crate) async fn set_recursively(
    target: Target<'_>,
    actor: &Actor<'_>,
    asked: RecursiveAclChange<'_>,
) -> Result<(AclCounters, Option<String>)> {
    let RecursiveAclChange { edit, acl, start, limit } = asked;
    let (tally, walked, next, container) =
        change(target, actor, ChangeKind::SetAccessControlRecursive, async |mut writer| {
            let (mut tally, mut walked, mut next) = (AclCounters::default(), Vec::<PathInDirectory>::new(), None);
            let caller = writer.tree_position()?.caller;
            if writer.live()?.is_directory() {
                let mut walk = Walk::new(&writer, "", start.unwrap_or_default(), true)?.needing(READ | EXECUTE);
                while let Some(below) = walk.next().await.transpose() {
                    let below = match below {
                        // The caller may not enter the directory that the walk gave last. It counts as a failure, and
                        // is skipped.
                        Err(refusal)
                            if refusal.code() == Code::AuthorizationPermissionMismatch
                                && let Some((_, path)) = walked.pop() =>
                        {
                            tally.fail(&path, "directory", &refusal);
                            continue;
                        }
                        below => below?,
                    };
                    if walked.len() + tally.failures.len() + usize::from(start.is_none()) == limit {
                        next = Some(below.path);
                        break;
                    }
                    // A change that some path's ACL cannot take is refused before anything is committed.
                    let mut trial = Entry { blob: Some(below.blob), ..below.entry };
                    AclCounters::default().edit(caller, (edit, acl), &below.path, &mut trial)?;
                    writer.tx.keep(size_of::<PathInDirectory>() + below.path.len())?;
                    walked.push((below.directory, below.path));
                }
            }
            if start.is_none() {
                tally.edit(caller, (edit, acl), target.name, &mut writer.entry)?;
            }
            let container = writer.container.clone();
            Ok(writer.save((tally, walked, next, container)))
        })
        .await?;
    let commits = Vec::from_iter(
        walked.chunks(PATHS_PER_COMMIT).map(|paths| edit_paths(target, actor, &container, (edit, acl), paths)),
    );
    let tallies: Vec<_> = stream::iter(commits).buffered(COMMITS_AT_ONCE).try_collect().await?;

    Ok((tallies.into_iter().fold(tally, AclCounters::merge), next))
}
