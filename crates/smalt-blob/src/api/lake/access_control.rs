//! Set Access Control, its recursive form, and Check Access.

use serde_json::json;
use smalt_auth::Action;
use smalt_object::reply::Reply;
use smalt_protocol::{Code, Error, Response, Result};
use smalt_service::Call;

use crate::api::wire::actor::{actor, target};
use crate::api::wire::dfs;
use crate::namespace::lookup::BlobLookup;
use crate::record::acl::{AclEdit, AclEntry, ID_BYTES, parse_bits, parse_mode};
use crate::rules;
use crate::rules::access_control::{AccessControlChange, AclFailure, RecursiveAclChange};
use crate::rules::guards::{Guards, NO_GUARDS};
use crate::rules::read::read_path;

/// The default and the ceiling of `maxRecords`.
const RECORDS: i64 = 2000;

impl AccessControlChange {
    pub(crate) fn parse(call: &Call) -> Result<Self> {
        let id = |header| call.request.header_with(header, |id| (id.len() <= ID_BYTES).then(|| id.to_owned()));
        let change = Self {
            owner: id("x-ms-owner")?,
            group: id("x-ms-group")?,
            mode: call.request.header_with("x-ms-permissions", parse_mode)?,
            acl: call.request.header("x-ms-acl").map(|acl| AclEntry::parse_all(acl, true)).transpose()?,
        };
        if change.mode.is_some() && change.acl.is_some() {
            return Err(Code::InvalidInput.because("x-ms-permissions and x-ms-acl cannot go together."));
        } else if change.owner.is_some() || change.group.is_some() {
            call.principal.require(Action::ChangeOwner)?;
        }
        Ok(change)
    }
}

pub(crate) async fn set(call: &Call) -> Result<Response> {
    let (guards, change) = (Guards::parse(call)?, AccessControlChange::parse(call)?);
    if change.mode.is_some() || change.acl.is_some() {
        call.principal.require(Action::ChangePermissions)?;
    }
    let changed = rules::access_control::set_access_control(target(call), &actor(call, &guards), &change).await?;
    Ok(Reply::new(call, Response::ok().header("x-ms-namespace-enabled", true)).validators(changed.validators()).done())
}

pub(crate) async fn check(call: &Call) -> Result<Response> {
    let needed =
        call.request.parameter_with("fsaction", parse_bits)?.ok_or_else(|| Error::missing_parameter("fsAction"))?;
    let check = async |lookup: BlobLookup<'_>| {
        let user = lookup.tree_position()?.caller.as_user();
        let writes = call.principal.roles().is_some_and(|roles| roles.allow(Action::WriteBlob));
        lookup.live()?.node()?.access.require(
            if writes { user.writing_by_role() } else { user },
            needed,
            &call.resource.item,
        )
    };
    read_path(target(call), &actor(call, &NO_GUARDS), check).await.map(|()| Response::ok())
}

pub(crate) async fn set_recursive(call: &Call) -> Result<Response> {
    let (request, top) = (&call.request, call.resource.item.as_str());
    call.principal.require(Action::ChangePermissions)?;
    let edits = [("set", AclEdit::Set), ("modify", AclEdit::Modify), ("remove", AclEdit::Remove)];
    let edit =
        request.parameter_with("mode", |mode| edits.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(mode)))?;
    let (_, edit) = edit.ok_or_else(|| Error::missing_parameter("mode"))?;
    let acl = AclEntry::parse_all(&request.required_header::<String>("x-ms-acl")?, edit != AclEdit::Remove)?;
    let limit = request.number("maxrecords", 1..=i32::MAX.into())?.unwrap_or(RECORDS).min(RECORDS) as usize;
    let is_forced = dfs::flag(call, "forceflag")? == Some(true);
    let start = dfs::continuation(request)?;
    let asked = RecursiveAclChange { edit, acl: &acl, start: start.as_deref(), limit };
    let (tally, next) = rules::access_control::set_recursively(target(call), &actor(call, &NO_GUARDS), asked).await?;
    let next = next.map(|path| dfs::token(dfs::relative(&path, top)));
    let describe = |AclFailure { path, type_name, message }: &AclFailure| json!({ "errorMessage": message, "name": path, "type": type_name.to_ascii_uppercase() });
    let goes_on = tally.failures.is_empty() || is_forced;
    let document = json!({
        "directoriesSuccessful": tally.directories,
        "failedEntries": Vec::from_iter(tally.failures.iter().map(describe)),
        "failureCount": tally.failures.len(),
        "filesSuccessful": tally.files,
    });
    Ok(dfs::json(&document, next.filter(|_| goes_on)).header("x-ms-namespace-enabled", true))
}
