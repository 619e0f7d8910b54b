//! Writing a file: appends are staged by position, in any order, and a flush commits them.

use smalt_events::Api;
use smalt_object::conditions::Validators;
use smalt_object::content_headers::ContentHeaders;
use smalt_object::lease::LeaseAction;
use smalt_protocol::{Code, Result, Version};
use smalt_store::{Loose, Slice};

use super::actor::Actor;
use super::append::add_block;
use super::change::{BlobWriter, change};
use super::change_kind::ChangeKind;
use super::paths::merge_headers;
use crate::namespace::open::Target;
use crate::record::acl::{READ, WRITE};
use crate::record::blob::{Blob, BlobType, Staging};
use crate::record::path::PathType;

/// What an append or a flush asks for besides its data.
pub(crate) struct FileWrite {
    pub(crate) position: u64,

    /// The lease that it acquires before it writes. `renews` and `releases` are the other lease actions.
    pub(crate) acquire: Option<LeaseAction>,
    pub(crate) renews: bool,
    pub(crate) releases: bool,
    /// Whether a flush keeps the appends beyond its position.
    pub(crate) retains: bool,
    /// Whether a flush is the last, after which the file is whole.
    pub(crate) closes: bool,
    pub(crate) headers: ContentHeaders,
}

impl FileWrite {
    /// Checks that the file takes this write, and leases it as asked. `of_blob` is the error for a file
    /// that the Blob API made.
    fn begin(&self, writer: &mut BlobWriter, of_blob: Code) -> Result<()> {
        let mut file = writer.live()?.clone();
        if writer.is_in_tree {
            writer.require(READ | WRITE)?;
        }
        Code::PathConflict.unless(file.path_type() == PathType::File)?;
        of_blob.unless(file.is_from_data_lake())?;
        if let Some(action) =
            self.acquire.or(writer.actor.guards().lease.filter(|_| self.renews).map(LeaseAction::Renew))
        {
            file.lease = action.apply(&file.lease, Version::NEWEST, writer.now)?.0;
        }
        writer.check_lease(Some(&file))?;
        file.require_online(writer.now)?;
        writer.offer().check_key(writer.account, &file)?;
        writer.put(&file);
        Ok(())
    }

    /// Makes the file this long, out of the staged appends and one that comes with the flush.
    async fn flush(&self, writer: &mut BlobWriter<'_>, length: u64, last: Option<Slice>) -> Result<Blob> {
        let mut file = writer.edit_current()?;
        if writer.staging().is_none_or(|staging| !staging.are_appends) {
            writer.discard_staged_blocks().await?;
        }
        let (staging, staged) = (writer.entry.staging, writer.take_staged_blocks().await?);
        let placed = |(id, hold): (Vec<u8>, _)| {
            Some(Slice::whole(hold, u64::from_be_bytes(id.try_into().ok()?), Default::default()))
        };
        let mut appends = Vec::from_iter(last.into_iter().chain(staged.into_iter().filter_map(placed)));
        appends.sort_by_key(|append| append.start);
        if !file.hold.content.is_list() && length > 0 {
            file.hold = writer.tx.new_list(0);
        }
        let (mut retained, flushed, mut previous) = (0, file.length(), None);
        for append in appends {
            // Like an append blob's, the list only grows, so those who read or copied less of it are not disturbed.
            let end = file.length();
            if previous.replace(append.start) == Some(append.start) {
                // The append that came with the flush has taken this one's place.
                writer.tx.release(append.hold);
                continue;
            }
            if (flushed..end).contains(&append.start) {
                return Err(Code::InvalidFlushPosition
                    .because(format_args!("The append at {} overlaps another.", append.start)));
            }
            if let Some(part) = append.within(&(end..length)).filter(|part| part.start == end) {
                file.hold.content.length = part.end();
                writer.tx.share_slice(&file.hold.content, part);
            }
            if self.retains && append.end() > length {
                retained += 1;
                writer.tx.put(writer.blocks().number(append.start), &append.hold);
            } else {
                writer.tx.release(append.hold);
            }
        }
        Code::InvalidFlushPosition.unless(file.length() == length)?;
        writer.entry.staging = staging.filter(|_| retained > 0).map(|staging| Staging { count: retained, ..staging });
        self.finish_flush(writer, &mut file);
        Ok(file)
    }

    /// Does what a flush asks besides committing data, and makes the file current.
    fn finish_flush(&self, writer: &mut BlobWriter, file: &mut Blob) {
        merge_headers(&self.headers, file);
        if self.releases {
            file.lease = None;
        }
        if !writer.is_in_tree {
            writer.record(Api::PutBlockList, file);
        } else if self.closes {
            writer.record(Api::FlushWithClose, file);
        }
        writer.put(file);
    }
}

/// What is flushed never changes, so an append below the file's length must be a retry, of bytes that are there.
async fn check_retry(writer: &BlobWriter<'_>, position: u64, data: &Loose, flushes: bool) -> Result<()> {
    let (file, store, end) = (writer.live()?, writer.tx.store(), position + data.length());
    if end <= file.length() {
        let flushed = store.reader(store.pin(), file.hold.content, position..end).under(writer.offer().key());
        if flushed.equals(data.reader(store, 0..data.length()).under(writer.offer().key())).await? {
            return Ok(());
        }
    }
    // These are the codes that clients know from the flush of such an append. An upload that is not to overwrite begins
    // at zero, and its flush has a condition.
    let code = if position == 0 && !flushes { Code::ConditionNotMet } else { Code::InvalidFlushPosition };
    let length = file.length();
    Err(code.because(format_args!("The file is flushed up to {length}, and has other data at position {position}.")))
}

/// An append blob takes data only at its end, and shows it without a flush.
async fn append_at_end(writer: &mut BlobWriter<'_>, position: u64, content: &Loose) -> Result<()> {
    let mut file = writer.modified(writer.live()?)?;
    if position != file.length() {
        let reason = format_args!("An append blob takes data only at its end, which is {}.", file.length());
        return Err(Code::InvalidQueryParameterValue.for_parameter("position", &position.to_string()).because(reason));
    }
    add_block(writer, &mut file, content).await
}

/// Stages data at a position, and flushes up to its end if asked. Returns the file's validators after a flush.
pub(crate) async fn append(
    target: Target<'_>,
    actor: &Actor<'_>,
    write: &FileWrite,
    content: &Loose,
    flushes: bool,
) -> Result<Option<Validators>> {
    let kind = if flushes { ChangeKind::FlushFile } else { ChangeKind::AppendFile };
    change(target, actor, kind, async |mut writer| {
        write.begin(&mut writer, Code::InvalidAppendOperation)?;
        if writer.live()?.kind() == BlobType::Append {
            writer.check_guards(writer.entry.live())?;
            append_at_end(&mut writer, write.position, content).await?;
            let mut file = writer.live()?.clone();
            if flushes {
                write.finish_flush(&mut writer, &mut file);
            }
            return Ok(writer.save(Some(file.validators())));
        }
        let is_new = write.position >= writer.live()?.length();
        if !is_new {
            if flushes {
                actor.guards().check_conditions(writer.entry.live())?;
            }
            Box::pin(check_retry(&writer, write.position, content, flushes)).await?;
        }
        if !flushes {
            if is_new {
                writer.stage(&write.position.to_be_bytes(), true, content).await?;
            }
            return Ok(writer.save(None));
        }
        let last = match is_new {
            true => Some(Slice::whole(writer.tx.adopt(content).await?, write.position, Default::default())),
            false => None,
        };
        let file = write.flush(&mut writer, write.position + content.length(), last).await?;
        Ok(writer.save(Some(file.validators())))
    })
    .await
}

pub(crate) async fn flush(target: Target<'_>, actor: &Actor<'_>, write: &FileWrite) -> Result<Validators> {
    change(target, actor, ChangeKind::FlushFile, async |mut writer| {
        write.begin(&mut writer, Code::InvalidFlushOperation)?;
        let file = write.flush(&mut writer, write.position, None).await?;
        Ok(writer.save(file.validators()))
    })
    .await
}
