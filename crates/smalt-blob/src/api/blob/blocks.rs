//! The blocks of block blobs: staging them, committing a list of them, and listing them.

use base64::prelude::*;
use bytes::Bytes;
use http::StatusCode;
use serde::Deserialize;
use smalt_auth::{Action, Principal};
use smalt_object::checksum::Checksums;
use smalt_object::reply::Reply;
use smalt_object::{copy_url, upload};
use smalt_protocol::xml::{self, Xml};
use smalt_protocol::{Code, Error, Response, Result, Version};
use smalt_service::Call;

use super::put::{self, parse_new_blob};
use super::source_blob;
use crate::api::wire::actor::{actor, target};
use crate::api::wire::reply::BlobReply;
use crate::namespace::names::parse_block_id;
use crate::record::blob::{BLOCKS, BlobType};
use crate::record::revision::Revision;
use crate::rules;
use crate::rules::blocks::{BlockSearch, committed_blocks};
use crate::rules::guards::Guards;
use crate::rules::read::read_blob;

/// Room for the longest list of the longest ids, indented.
const LIST_BYTES: u64 = 8 << 20;

fn size_limit(call: &Call) -> u64 {
    [(Version::HUGE_BLOCKS, 4000), (Version::LARGE_BLOCKS, 100)]
        .iter()
        .find(|(version, _)| call.version.since(*version))
        .map_or(4, |limit| limit.1)
        << 20
}

/// Before [`Version::BLOCKS_WITH_CREATE_PERMISSION`], blocks need the permission to write; that to create is not
/// enough.
fn check_permission(call: &Call) -> Result<()> {
    if call.version.since(Version::BLOCKS_WITH_CREATE_PERMISSION) {
        Ok(())
    } else {
        call.principal.require(Action::WriteBlob)
    }
}

pub(crate) async fn put(call: &Call) -> Result<Response> {
    check_permission(call)?;
    Revision::require_current(&call.request)?;
    let id =
        call.request.parameter_with("blockid", parse_block_id)?.ok_or_else(|| Error::missing_parameter("blockid"))?;
    let guards = Guards::parse(call)?;
    let uploaded = upload::part(call, size_limit(call), guards.encryption.key(), source_blob::open_range)
        .await
        .map_err(|error| match error.code() {
            Code::RequestBodyTooLarge if call.request.has("x-ms-copy-source") => {
                copy_url::too_large("copy source", size_limit(call))
            }
            _ => error,
        })?;

    let encryption = rules::blocks::put_block(target(call), &actor(call, &guards), &id, &uploaded.content).await?;
    Ok(Reply::new(call, Response::created()).uploaded(&uploaded).encryption(encryption.as_deref()).done())
}

#[derive(Deserialize)]
struct BlockList {
    #[serde(rename = "$value", default)]
    blocks: Vec<BlockListEntry>,
}

/// A block's id, and where to look for it.
#[derive(Deserialize)]
enum BlockListEntry {
    Committed(String),
    Uncommitted(String),
    Latest(String),
}

impl BlockListEntry {
    fn decode(&self) -> Result<(BlockSearch, Bytes)> {
        let (search, id) = match self {
            Self::Committed(id) => (BlockSearch::Committed, id),
            Self::Uncommitted(id) => (BlockSearch::Uncommitted, id),
            Self::Latest(id) => (BlockSearch::Latest, id),
        };
        Ok((search, parse_block_id(id.trim()).ok_or(Code::InvalidBlockId)?.into()))
    }
}

pub(crate) async fn commit(call: &Call) -> Result<Response> {
    check_permission(call)?;
    let (mut new_blob, guards) = parse_new_blob(call, BlobType::Block)?;
    new_blob.blob.headers = new_blob.blob.headers.with_default_type();
    let (body, checksums) = Checksums::checked_body(call, LIST_BYTES).await?;
    let choices = xml::parse::<BlockList>("BlockList", &body)?.blocks;
    Code::BlockListTooLong.unless(choices.len() <= BLOCKS)?;
    let blocks = choices.iter().map(BlockListEntry::decode).collect::<Result<Vec<_>>>()?;
    rules::blocks::check_block_list(&blocks)?;
    new_blob.blob.block_count = blocks.len() as u32;

    let blob = rules::blocks::put_block_list(target(call), &actor(call, &guards), &new_blob, &blocks).await?;
    Ok(put::created(call, &blob).checksums(checksums).done())
}

pub(crate) async fn list(call: &Call) -> Result<Response> {
    let which = call.request.parameter_with("blocklisttype", |which| match which.to_ascii_lowercase().as_str() {
        "committed" => Some((true, false)),
        "uncommitted" => Some((false, true)),
        "all" => Some((true, true)),
        _ => None,
    });
    let (wants_committed, wants_staged) = which?.unwrap_or((true, false));
    Code::ResourceNotFound.unless(!(wants_staged && matches!(call.principal, Principal::Anonymous)))?;
    let (revision, guards) = (Revision::parse(&call.request)?, Guards::parse(call)?);

    let (blob, committed, staged) = read_blob(target(call), &actor(call, &guards), async |lookup| {
        let has_staged = revision == Revision::Current && lookup.staging().is_some_and(|staging| !staging.are_appends);
        let blob = if has_staged && lookup.entry.live().is_none() {
            None
        } else {
            Some(lookup.find_for_reader(revision).await?.blob)
        };
        if let Some(blob) = &blob {
            guards.check_read(blob, lookup.now)?;
            let status = if blob.kind() == BlobType::Page { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
            blob.require(BlobType::Block).map_err(|error| error.with_status(status))?;
            blob.require_online(lookup.now)?;
        }
        let committed = committed_blocks(&lookup, blob.as_ref().filter(|_| wants_committed)).await?;
        Ok((blob, committed, if has_staged && wants_staged { lookup.staged_blocks().await? } else { Vec::new() }))
    })
    .await?;

    let block = |xml: &mut Xml, id: &[u8], size: u64| {
        xml.element("Block", |xml| {
            xml.text("Name", BASE64_STANDARD.encode(id)).text("Size", size);
        });
    };
    let response = Response::ok().xml(Xml::document("BlockList", &[], |xml| {
        if wants_committed {
            xml.element("CommittedBlocks", |xml| {
                for slice in &committed {
                    block(xml, &slice.label, slice.length);
                }
            });
        }
        if wants_staged {
            xml.element("UncommittedBlocks", |xml| {
                for (id, hold) in &staged {
                    block(xml, id, hold.content.length);
                }
            });
        }
    }));
    let Some(blob) = blob else { return Ok(response) };
    Ok(Reply::new(call, response.header("x-ms-blob-content-length", blob.length()))
        .validators(blob.validators())
        .done())
}
