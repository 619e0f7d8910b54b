//! Importing containers, blobs, snapshots and uncommitted blocks from Azurite.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use serde::Deserialize;
use smalt_auth::PublicAccess;
use smalt_azurite::{Imported, Instant, Piece, Row, unusable};
use smalt_object::conditions::Validators;
use smalt_object::content_headers::ContentHeaders;
use smalt_object::copy_state::CopyState;
use smalt_object::copy_url;
use smalt_object::lease::Lease;
use smalt_protocol::time::parse_iso;
use smalt_protocol::{Code, Result};
use smalt_service::{Account, Parent};
use smalt_store::{Hold, Loose, Slice};
use uuid::Uuid;

use crate::namespace::names::{self, parse_block_id};
use crate::namespace::open::Target;
use crate::record::blob::{Blob, BlobType};
use crate::record::container::ContainerProperties;
use crate::record::revision::Revision;
use crate::record::tags::Tags;
use crate::record::tier::Tiering;
use crate::rules;
use crate::rules::actor::Actor;
use crate::rules::read::read_blob;

const NAME_TAKEN: &str = "Smalt has another blob of this name, which was kept.";

/// A container or a blob.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    name: String,
    properties: Properties,
    lease_id: Option<String>,
    container_name: Option<String>,
    snapshot: Option<String>,
    is_committed: Option<bool>,
    metadata: Option<BTreeMap<String, String>>,
    blob_tags: Option<TagSet>,
    persistency: Option<Piece>,
    committed_blocks_in_order: Option<Vec<Part>>,
    page_ranges_in_order: Option<Vec<Part>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    last_modified: Instant,
    etag: String,
    lease_state: Option<String>,
    lease_duration: Option<String>,
    public_access: Option<String>,
    creation_time: Option<Instant>,
    blob_type: Option<String>,
    content_length: Option<u64>,
    content_type: Option<String>,
    content_encoding: Option<String>,
    content_language: Option<String>,
    content_disposition: Option<String>,
    cache_control: Option<String>,
    #[serde(rename = "contentMD5")]
    content_md5: Option<serde_json::Value>,
    blob_sequence_number: Option<i64>,
    is_sealed: Option<bool>,
    access_tier: Option<String>,
    access_tier_inferred: Option<bool>,
    access_tier_change_time: Option<Instant>,
    copy_id: Option<String>,
    copy_source: Option<String>,
    copy_completion_time: Option<Instant>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TagSet {
    blob_tag_set: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    value: String,
}

/// A block, which has a name, or a run of pages, which has a start.
#[derive(Deserialize)]
struct Part {
    name: Option<String>,
    start: Option<u64>,
    persistency: Piece,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StagedBlock {
    container_name: String,
    blob_name: String,
    name: String,
    persistency: Piece,
}

pub async fn import(account: &Account, row: Row<'_>) -> Result<Imported> {
    match row.collection {
        "$CONTAINERS_COLLECTION$" => {
            smalt_azurite::parent(account, row, "containers", |new| container(&row.parse()?, new)).await
        }
        "$BLOCKS_COLLECTION$" => staged_block(account, row).await,
        _ => blob(account, row).await,
    }
}

impl Item {
    fn validators(&self) -> Validators {
        let modified = self.properties.last_modified.0;
        let etag = self.properties.etag.trim_matches('"').strip_prefix("0x");
        let etag = etag.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        Validators::new(modified, etag.map(|etag| Validators { modified, etag }))
    }

    /// Any other lease would end within a minute.
    fn infinite_lease(&self) -> Option<Lease> {
        let Properties { lease_state, lease_duration, .. } = &self.properties;
        let holds = lease_state.as_deref() == Some("leased") && lease_duration.as_deref() == Some("infinite");
        Uuid::try_parse(self.lease_id.as_ref().filter(|_| holds)?).ok().map(Lease::infinite)
    }

    /// Everything about a blob but its content.
    fn describe(&self) -> Result<Blob> {
        let found = &self.properties;
        let kind = found.blob_type.as_deref().and_then(BlobType::named).ok_or_else(|| unusable("It has no type."))?;
        let snapshot = self.snapshot.as_deref().filter(|time| !time.is_empty());
        let snapshot = snapshot.map(|time| parse_iso(time).ok_or_else(|| unusable("Its snapshot is not a time.")));
        let snapshot = snapshot.transpose()?.map(|time| time.0);
        let text = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let tags = self.blob_tags.iter().flat_map(|tags| tags.blob_tag_set.iter().flatten());
        let tier = found
            .access_tier
            .as_deref()
            .filter(|_| kind == BlobType::Block && found.access_tier_inferred != Some(true));
        let modified = found.last_modified.0;
        let created = found.creation_time.map_or(modified, |time| time.0);
        Ok(Blob {
            kind: kind.into(),
            created,
            modified,
            replaced: created,
            accessed: modified,
            headers: ContentHeaders {
                content_type: text(&found.content_type),
                encoding: text(&found.content_encoding),
                language: text(&found.content_language),
                disposition: text(&found.content_disposition),
                cache_control: text(&found.cache_control),
                md5: found.content_md5.as_ref().and_then(byte_array),
            },
            metadata: smalt_azurite::metadata(self.metadata.clone())?,
            tags: Tags::new(tags.map(|tag| (tag.key.clone(), tag.value.clone())))?,
            lease: self.infinite_lease(),
            tiering: Tiering::named(tier, found.access_tier_change_time.map(|time| time.0)),
            sequence_number: found.blob_sequence_number.unwrap_or(0),
            sealed: found.is_sealed == Some(true),
            copied: found.copy_id.clone().map(|id| CopyState {
                id,
                source: copy_url::without_signature(found.copy_source.as_deref().unwrap_or_default()),
                length: found.content_length.unwrap_or(0),
                completed: found.copy_completion_time.map_or(modified, |time| time.0),
                ..CopyState::default()
            }),
            snapshot,
            imported: Some(self.validators()),
            ..Blob::default()
        })
    }
}

/// JavaScript writes bytes as `{"0":93,"1":65}` or as `{"type":"Buffer","data":[93,65]}`.
fn byte_array(value: &serde_json::Value) -> Option<Vec<u8>> {
    let byte = |index: usize| value.get(index.to_string()).or_else(|| value.get("data")?.get(index))?.as_u64();
    Some((0..).map_while(byte).map(|byte| byte as u8).collect()).filter(|bytes: &Vec<u8>| !bytes.is_empty())
}

fn container(item: &Item, container: &mut Parent) -> Result<()> {
    names::check_container_name(&item.name)?;
    container.modified = item.properties.last_modified.0;
    container.extra = ContainerProperties {
        lease: item.infinite_lease(),
        imported: Some(item.validators()),
        is_tree: false,
        ..ContainerProperties::default()
    }
    .encode_to_vec()
    .into();
    container.set_public(match item.properties.public_access.as_deref() {
        Some("blob") => PublicAccess::Items,
        Some("container") => PublicAccess::Listing,
        _ => PublicAccess::Private,
    });
    Ok(())
}

/// Stores pieces end to end.
async fn copy(account: &Account, row: Row<'_>, pieces: Vec<&Piece>) -> Result<Loose> {
    let mut upload = account.store.upload();
    for piece in pieces {
        for bytes in row.read(piece)? {
            upload.write(&bytes?).await?;
        }
    }
    Ok(upload.finish().await?)
}

async fn blob(account: &Account, row: Row<'_>) -> Result<Imported> {
    let item: Item = row.parse()?;
    if item.is_committed == Some(false) {
        return Ok(Imported::Nothing);
    }
    let (container, name) = (item.container_name.as_deref().unwrap_or_default(), names::blob_name(&item.name)?);
    let mut blob = item.describe()?;
    let kind = if blob.snapshot.is_some() { "snapshots" } else { "blobs" };
    let revision = Revision::of(&blob);
    let target = Target::new(account, container, &name);
    match read_blob(target, &Actor::Server, async |lookup| lookup.find(revision).await).await {
        Ok(found) if found.blob.imported == blob.imported => return Ok(Imported::Already(kind)),
        Ok(_) => return Err(unusable(NAME_TAKEN)),
        Err(error) if error.code() == Code::BlobNotFound => {}
        Err(error) => return Err(error),
    }

    let parts =
        if blob.kind() == BlobType::Page { &item.page_ranges_in_order } else { &item.committed_blocks_in_order };
    let parts: Vec<_> = parts.iter().flatten().filter(|part| part.persistency.count > 0).collect();
    let is_whole = blob.kind() == BlobType::Block && parts.is_empty();
    let pieces =
        if is_whole { item.persistency.iter().collect() } else { parts.iter().map(|part| &part.persistency).collect() };
    let content = copy(account, row, pieces).await?;
    let slices = lay_out(&blob, &parts)?;
    let end = slices.last().map_or(content.length(), Slice::end);
    let length = item.properties.content_length.unwrap_or(end);
    if end > length || (end < length && blob.kind() != BlobType::Page) {
        return Err(unusable(format_args!("Its length is {length}, and its content ends at {end}.")));
    }
    blob.block_count = if blob.kind() == BlobType::Page { 0 } else { slices.len() as u32 };

    let list = (!is_whole).then_some((length, slices.as_slice()));
    match rules::import::import_blob(target, &blob, &content, list).await {
        Err(error) if error.code() == Code::BlobAlreadyExists => Err(unusable(NAME_TAKEN)),
        result => result.map(|()| Imported::New(kind)),
    }
}

/// The slices of a blob whose parts lie end to end in one piece of content.
fn lay_out(blob: &Blob, parts: &[&Part]) -> Result<Vec<Slice>> {
    let (mut slices, mut offset, mut end) = (Vec::new(), 0, 0);
    for part in parts {
        let (start, length) = (part.start.unwrap_or(end), part.persistency.count);
        end = start.checked_add(length).filter(|_| start >= end).ok_or_else(|| unusable("Its pages overlap."))?;
        let label = match blob.kind() {
            BlobType::Block => block_id(part.name.as_deref().unwrap_or_default())?.into(),
            BlobType::Append => Bytes::new(),
            BlobType::Page => blob.modified.to_be_bytes().to_vec().into(),
        };
        slices.push(Slice { hold: Hold::default(), start, offset, length, label, origin: None });
        offset += length;
    }
    Ok(slices)
}

fn block_id(name: &str) -> Result<Vec<u8>> {
    parse_block_id(name).ok_or_else(|| unusable("A block's id is not base64 of 1 to 64 bytes."))
}

async fn staged_block(account: &Account, row: Row<'_>) -> Result<Imported> {
    let block: StagedBlock = row.parse()?;
    let (name, id) = (names::blob_name(&block.blob_name)?, block_id(&block.name)?);
    if block.persistency.count == 0 {
        return Err(unusable("It is empty."));
    }
    let content = copy(account, row, vec![&block.persistency]).await?;
    let is_new =
        match rules::import::import_block(Target::new(account, &block.container_name, &name), &id, &content).await {
            Err(error) if error.code() == Code::BlobAlreadyExists => false,
            result => result.map(|()| true)?,
        };
    Ok(Imported::of("uncommitted blocks", is_new))
}
