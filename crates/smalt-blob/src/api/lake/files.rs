//! Append File and Flush File.

use smalt_object::checksum::{CRC64, Checksums};
use smalt_object::lease::LeaseAction;
use smalt_object::reply::Reply;
use smalt_object::{lease_headers, upload};
use smalt_protocol::{Code, Error, Response, Result};
use smalt_service::Call;

use crate::api::blob::source_blob;
use crate::api::wire::actor::{actor, target};
use crate::api::wire::dfs;
use crate::api::wire::encryption::KEY_HASH;
use crate::rules;
use crate::rules::files::FileWrite;
use crate::rules::guards::Guards;

const APPEND_BYTES: u64 = 4000 << 20;

impl FileWrite {
    fn parse(call: &Call, flushes: bool) -> Result<(Self, Guards)> {
        const ACTION: &str = "x-ms-lease-action";
        let request = &call.request;
        let mut guards = Guards::parse(call)?;
        let parse = |action: &str| match &*action.to_ascii_lowercase() {
            "acquire" => Some((true, false, false)),
            "auto-renew" => Some((false, true, false)),
            "release" if flushes => Some((false, false, true)),
            "acquire-release" if flushes => Some((true, false, true)),
            _ => None,
        };
        let (acquires, renews, releases) = request.header_with(ACTION, parse)?.unwrap_or_default();
        if acquires {
            guards.lease = lease_headers::id_in(request, "x-ms-proposed-lease-id")?;
        }
        if request.has(ACTION) && guards.lease.is_none() {
            return Err(Error::missing_header(if acquires { "x-ms-proposed-lease-id" } else { "x-ms-lease-id" }));
        }
        let write = Self {
            position: request
                .number("position", 0..=i64::MAX)?
                .ok_or_else(|| Error::missing_parameter("position"))?
                .cast_unsigned(),
            acquire: acquires.then(|| LeaseAction::acquire(call)).transpose()?,
            renews,
            releases,
            retains: dfs::flag(call, "retainuncommitteddata")? == Some(true),
            closes: dfs::flag(call, "close")? == Some(true),
            headers: dfs::content_headers(request)?,
        };
        Ok((write, guards))
    }
}

pub(crate) async fn append(call: &Call) -> Result<Response> {
    let flushes = dfs::flag(call, "flush")? == Some(true);
    let (mut write, guards) = FileWrite::parse(call, flushes)?;
    if flushes && write.headers.content_type.is_none() {
        // An append that flushes gives the file the type of its body, if that says anything.
        let of_body = call.request.header("content-type").filter(|sent| *sent != "application/octet-stream");
        write.headers.content_type = of_body.map(String::from);
    }
    let mut uploaded = upload::part(call, APPEND_BYTES, guards.encryption.key(), source_blob::open_range).await?;
    let claims = ["content-md5", CRC64, "x-ms-source-content-md5", "x-ms-source-content-crc64"];
    if !(uploaded.was_structured || claims.iter().any(|header| call.request.has(header))) {
        uploaded.checksums = Checksums::default();
    }
    let flushed = rules::files::append(target(call), &actor(call, &guards), &write, &uploaded.content, flushes).await?;
    let reply = Reply::new(call, Response::accepted().optional("x-ms-lease-renewed", write.renews.then_some(true)))
        .uploaded(&uploaded)
        .always(KEY_HASH, guards.encryption.key_hash());
    Ok(flushed.into_iter().fold(reply, Reply::validators).done())
}

pub(crate) async fn flush(call: &Call) -> Result<Response> {
    upload::require_no_body(call).map_err(|_| Code::ContentLengthMustBeZero)?;
    let (write, guards) = FileWrite::parse(call, true)?;
    let flushed = rules::files::flush(target(call), &actor(call, &guards), &write).await?;
    let response = Response::ok()
        .header("x-ms-request-server-encrypted", guards.encryption.key().is_some())
        .optional("x-ms-lease-renewed", write.renews.then_some(true));
    Ok(Reply::new(call, response).validators(flushed).always(KEY_HASH, guards.encryption.key_hash()).done())
}
