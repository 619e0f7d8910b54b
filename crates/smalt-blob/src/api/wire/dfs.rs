//! Telling the Data Lake API from the Blob API on their one port, and its headers and tokens.

use std::collections::HashSet;

use base64::prelude::*;
use http::Method;
use smalt_auth::shared_key;
use smalt_object::content_headers::{ContentHeaders, decode_md5};
use smalt_protocol::metadata::{self, Metadata, Pair};
use smalt_protocol::time::EARLIEST;
use smalt_protocol::{Code, Envelope, Error, JSON, Request, Response, Result};
use smalt_service::{AccountSettings, Accounts, Call, Level};

use super::levels::{FILESYSTEM, LAKE, PATH};
use crate::record::blob::FOLDER_MARK;

pub(crate) const RENAME_SOURCE: &str = "x-ms-rename-source";

const ACTIONS: [(&str, &str); 8] = [
    ("PATCH", "append"),
    ("PATCH", "flush"),
    ("PATCH", "setProperties"),
    ("PATCH", "setAccessControl"),
    ("PATCH", "setAccessControlRecursive"),
    ("HEAD", "getAccessControl"),
    ("HEAD", "getStatus"),
    ("HEAD", "checkAccess"),
];

/// Azure tells the two apart by the host. With path-style URLs, a plain read or delete shows it only by its `Accept`.
pub(crate) fn is_asked(request: &Request, account: Option<&AccountSettings>) -> bool {
    let has = |parameter| request.parameter(parameter).is_some();
    let is_plain = || !has("comp") && !has("restype");
    let is_tree = account.is_some_and(|account| account.features.hierarchical_namespace);
    let accepts_only_json = |accept: &str| {
        // Any program may accept just JSON. On a flat account it must also accept bytes, as Hadoop does, or be a Data Lake SDK.
        accept.starts_with("application/json")
            && (is_tree || accept.contains("application/octet-stream") || is_from_sdk(request))
            && !accept.contains("*/*")
            && !accept.contains("xml")
    };
    let looks_so = || {
        request.host().is_some_and(|host| host.split('.').nth(1).is_some_and(|label| label.eq_ignore_ascii_case("dfs")))
            || request.header("accept").is_some_and(accepts_only_json)
            || request.has("x-ms-lease-action")
            || has("recursive")
    };
    has("resource")
        || has("action")
        || (request.method == Method::PUT && request.has(RENAME_SOURCE))
        || (request.method != Method::PUT && is_plain() && looks_so())
}

/// Whether one of Microsoft's Data Lake SDKs has sent it.
pub(crate) fn is_from_sdk(request: &Request) -> bool {
    let user_agent = request.header("user-agent").unwrap_or_default().to_ascii_lowercase();
    user_agent.contains("datalake") || user_agent.contains("storage-dfs")
}

pub(crate) fn envelope(request: &Request, account: Option<&AccountSettings>) -> Envelope {
    if request.is_for_website {
        Envelope::Html
    } else if is_asked(request, account) {
        Envelope::Json(translate)
    } else {
        Envelope::Xml
    }
}

fn translate(code: Code) -> Code {
    match code {
        Code::ContainerNotFound => Code::FilesystemNotFound,
        Code::ContainerAlreadyExists => Code::FilesystemAlreadyExists,
        Code::ContainerBeingDeleted => Code::FilesystemBeingDeleted,
        Code::BlobNotFound => Code::PathNotFound,
        Code::LeaseIdMismatchWithBlobOperation | Code::LeaseIdMismatchWithContainerOperation => Code::LeaseIdMismatch,
        Code::LeaseNotPresentWithBlobOperation | Code::LeaseNotPresentWithContainerOperation => Code::LeaseNotPresent,
        code => code,
    }
}

/// What a request to this API names. A flat account has all but access control.
pub(crate) fn level(request: &mut Request, filesystem: &str, path: &str, is_tree: bool) -> Result<Level> {
    // Java's HTTP client cannot send PATCH.
    if request.method == Method::PUT && request.header("x-http-method-override") == Some("PATCH") {
        request.method = Method::PATCH;
    }
    let is_known = |action: &str| {
        ACTIONS.iter().any(|(method, name)| request.method == *method && name.eq_ignore_ascii_case(action))
    };
    request.parameter_with("action", |action| is_known(action).then_some(()))?;
    let resource = request.parameter("resource").unwrap_or_default();
    let level = match (&*resource.to_ascii_lowercase(), filesystem, path) {
        ("account", "", "") => LAKE,
        ("filesystem", name, "") if !name.is_empty() => FILESYSTEM,
        (_, "", _) | ("filesystem", ..) => return Err(Code::InvalidUri.into()),
        ("" | "file" | "directory", ..) => PATH,
        _ => return Err(Code::InvalidQueryParameterValue.for_parameter("resource", resource)),
    };
    let is_about_access =
        request.parameter("action").is_some_and(|action| action.to_ascii_lowercase().contains("access"));
    Code::HierarchicalNamespaceNotEnabled.unless(is_tree || !is_about_access)?;
    Ok(level)
}

pub(crate) fn flag(call: &Call, parameter: &str) -> Result<Option<bool>> {
    call.request.parameter_with(parameter, |value| value.to_ascii_lowercase().parse().ok())
}

/// `x-ms-properties`: the metadata as `name=base64,...`, in Latin-1.
pub(crate) fn read_properties(request: &Request) -> Result<Option<Metadata>> {
    const HEADER: &str = "x-ms-properties";
    let Some(header) = request.header(HEADER) else { return Ok(None) };
    let pair = |text: &str| {
        let (name, value) =
            text.trim().split_once('=').filter(|(name, _)| metadata::is_name(name)).ok_or(Code::InvalidPropertyName)?;
        let value =
            BASE64_STANDARD.decode(value).ok().filter(|value| value.iter().all(|&byte| byte >= b' ' || byte == b'\t'));
        let value = value.ok_or_else(|| Code::InvalidHeaderValue.for_header(HEADER, header))?;
        Ok::<_, Error>(Pair { name: name.into(), value: value.into_iter().map(char::from).collect() })
    };
    let mut metadata = Metadata::bounded(header.split(',').map(pair).collect::<Result<_>>()?)?;
    let names = HashSet::<_>::from_iter(metadata.pairs.iter().map(|pair| pair.name.to_ascii_lowercase()));
    Code::InvalidPropertyName.unless(names.len() == metadata.pairs.len())?;
    // A directory shows this anyway, and a file must not.
    metadata.pairs.retain(|pair| !pair.name.eq_ignore_ascii_case(FOLDER_MARK));
    Ok(Some(metadata))
}

pub(crate) fn write_properties(metadata: &Metadata) -> String {
    let latin1 = |text: &str| Vec::from_iter(text.chars().map(|character| character as u8));
    Vec::from_iter(
        metadata.pairs.iter().map(|pair| format!("{}={}", pair.name, BASE64_STANDARD.encode(latin1(&pair.value)))),
    )
    .join(",")
}

pub(crate) fn content_headers(request: &Request) -> Result<ContentHeaders> {
    let headers = ContentHeaders::from_standard(|name| request.header(&format!("x-ms-{name}")).map(String::from));
    Ok(ContentHeaders { md5: decode_md5(request, "x-ms-content-md5")?, ..headers })
}

/// A time as Windows counts it.
pub(crate) fn file_time(ticks: i64) -> i64 {
    ticks - EARLIEST.0
}

/// A continuation that names a path relative to the request's. Hadoop makes its own, with a checksum in front.
pub(crate) fn token(path: &str) -> String {
    BASE64_STANDARD.encode(format!("0 0 {path}"))
}

pub(crate) fn read_token(token: &str) -> Result<String> {
    // A client that does not escape it has its `+` read as a space.
    let text = BASE64_STANDARD.decode(token.replace(' ', "+")).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let path = text.and_then(|text| Some(text.splitn(3, ' ').nth(2)?.to_owned()));
    path.ok_or_else(|| Code::InvalidQueryParameterValue.for_parameter("continuation", token))
}

/// The path in the request's `continuation`, if it has one.
pub(crate) fn continuation(request: &Request) -> Result<Option<String>> {
    request.parameter("continuation").filter(|token| !token.is_empty()).map(read_token).transpose()
}

/// `path` without the directory that it is in.
pub(crate) fn relative<'a>(path: &'a str, directory: &str) -> &'a str {
    path[directory.len()..].trim_start_matches('/')
}

pub(crate) fn json(document: &impl serde::Serialize, continuation: Option<String>) -> Response {
    Response::ok()
        .body(JSON, serde_json::to_vec(document).expect("its keys are text"))
        .optional("x-ms-continuation", continuation)
}

/// In a rename, the JavaScript and C++ clients replace the whole path with the destination's. They mean the account that
/// signed the request, or else the only one with a hierarchical namespace.
pub(crate) fn omitted_account(request: &Request, accounts: &Accounts) -> Option<String> {
    request.header(RENAME_SOURCE)?;
    shared_key::signer(request).map(String::from).or_else(|| {
        let mut lakes = accounts.all().into_iter().filter(|account| account.features.hierarchical_namespace);
        lakes.next().filter(|_| lakes.next().is_none()).map(|account| account.name.clone())
    })
}
