//! Operations on containers.

use http::{HeaderMap, Method};
use prost::Message;
use smalt_auth::PublicAccess;
use smalt_object::conditions::Conditions;
use smalt_object::lease::{LeaseStatus, about};
use smalt_object::lease_headers;
use smalt_object::reply::Reply;
use smalt_protocol::metadata::Metadata;
use smalt_protocol::{Code, Error, Request, Response, Result, Version};
use smalt_service::listing::{Listing, records};
use smalt_service::{Call, Credentials, DeletedParent, Parent, SoftDelete, policy};
use smalt_store::{Time, Transaction};

use crate::api::wire::actor::acl_user;
use crate::api::wire::encryption::{self, DEFAULT_SCOPE, DENY_OVERRIDE};
use crate::api::wire::lease;
use crate::api::wire::listed::{ListingWriter, public_access};
use crate::namespace::names::{CHANGE_FEED, LOGS, check_container_name, is_system};
use crate::record::container;
use crate::rules;
use crate::rules::guards::ON_CONTAINER;

const PUBLIC_ACCESS: &str = "x-ms-blob-public-access";

fn asked_access(call: &Call) -> Result<PublicAccess> {
    if let Some(level) = call.request.header(PUBLIC_ACCESS).filter(|_| call.account.settings.features.premium) {
        return Err(Code::UnsupportedHeader.for_header(PUBLIC_ACCESS, level).because("The account is a premium one."));
    }
    let level = |name: &str| match name.to_ascii_lowercase().as_str() {
        "blob" => Some(PublicAccess::Items),
        "container" => Some(PublicAccess::Listing),
        _ => None,
    };
    let asked = call.request.header_with(PUBLIC_ACCESS, level)?;
    Code::PublicAccessNotPermitted.unless(asked.is_none() || !call.account.settings.features.forbids_public_access)?;
    Ok(asked.unwrap_or_default())
}

/// Checks the request's lease id, which only an `exclusive` operation must have.
fn check_lease(call: &Call, container: &Parent, exclusive: bool) -> Result<()> {
    let sent = lease_headers::id_in(&call.request, "x-ms-lease-id")?;
    LeaseStatus::of(&container::lease(container)?, call.account.now())
        .admit(sent, exclusive, &ON_CONTAINER)
        .map_err(|error| about("container", &error))
}

fn check_conditions(call: &Call, container: &Parent) -> Result<()> {
    let conditions = Conditions::parse(&call.request, "")?;
    if conditions.has_etags() {
        return Err(Code::UnsupportedHeader.because("Containers take conditions on dates, but not on ETags."));
    }
    conditions.check_write(Some(container::validators(container)))
}

/// Brings a container that the server keeps up to date, for a request that looks at it, unless this server cannot write.
pub(crate) async fn prepare(call: &Call, container: &str) -> Result<()> {
    match container {
        _ if call.check_writable().is_err() => Ok(()),
        LOGS => Box::pin(rules::logs::bring_up_to_date(&call.account)).await,
        CHANGE_FEED => Box::pin(rules::change_feed::bring_up_to_date(&call.account)).await,
        _ => Ok(()),
    }
}

pub(crate) async fn get(call: &Call) -> Result<Parent> {
    prepare(call, &call.resource.parent).await?;
    let container = call.account.find_parent(&call.resource.parent).await?.ok_or(Code::ContainerNotFound)?;
    check_lease(call, &container, false)?;
    Ok(container)
}

fn touch(call: &Call, container: &mut Parent) {
    container.modified = call.account.env().stamp_after(Time(container.modified)).0;
}

pub(crate) async fn modify(call: &Call, change: impl Fn(&mut Parent)) -> Result<Response> {
    let rule = |container: &mut Parent| {
        check_lease(call, container, false)?;
        check_conditions(call, container)?;
        change(container);
        touch(call, container);
        Ok(())
    };
    let (container, ()) = call.account.change_parent(&call.resource.parent, rule).await?;
    Ok(Reply::new(call, Response::ok()).validators(container::validators(&container)).done())
}

pub(crate) async fn create(call: &Call) -> Result<Response> {
    create_with(call, Metadata::read(&call.request)?).await
}

pub(crate) async fn create_with(call: &Call, metadata: Metadata) -> Result<Response> {
    let extra = encryption::of_new_container(call)?.encode_to_vec().into();
    let mut container = Parent { metadata, extra, ..call.account.new_parent(&call.resource.parent) };
    container.set_public(asked_access(call)?);
    let container = rules::containers::create(&call.account, call.store(), container, acl_user(call)).await?;
    Ok(Reply::new(call, Response::created()).validators(container::validators(&container)).done())
}

pub(crate) async fn get_properties(call: &Call) -> Result<Response> {
    let container = get(call).await?;
    let (scope, denies_override) = container::shown_scope(&container);
    Ok(Reply::new(call, Response::ok().metadata(&container.metadata))
        .validators(container::validators(&container))
        .lease(LeaseStatus::of(&container::lease(&container)?, call.account.now()))
        .since(Version::PUBLIC_ACCESS_SHOWN, PUBLIC_ACCESS, public_access(&container))
        .since(Version::CONTAINER_IMMUTABILITY, "x-ms-has-immutability-policy", Some(false))
        .since(Version::CONTAINER_IMMUTABILITY, "x-ms-has-legal-hold", Some(false))
        .since(Version::CONTAINER_ENCRYPTION_SCOPES, DEFAULT_SCOPE, Some(scope))
        .since(Version::CONTAINER_ENCRYPTION_SCOPES, DENY_OVERRIDE, Some(denies_override))
        .since(Version::BLOB_IMMUTABILITY, "x-ms-immutable-storage-with-versioning-enabled", Some(false))
        .done())
}

pub(crate) async fn get_metadata(call: &Call) -> Result<Response> {
    let container = get(call).await?;
    Ok(Reply::new(call, Response::ok().metadata(&container.metadata))
        .validators(container::validators(&container))
        .done())
}

pub(crate) async fn set_metadata(call: &Call) -> Result<Response> {
    let metadata = Metadata::read(&call.request)?;
    modify(call, |container| container.metadata = metadata.clone()).await
}

pub(crate) async fn get_acl(call: &Call) -> Result<Response> {
    let container = get(call).await?;
    let response =
        Response::ok().xml(policy::document(&container.policies)).optional(PUBLIC_ACCESS, public_access(&container));
    Ok(Reply::new(call, response).validators(container::validators(&container)).done())
}

pub(crate) async fn set_acl(call: &Call) -> Result<Response> {
    let (access, policies) = (asked_access(call)?, policy::read(call).await?);
    modify(call, |container| container.set_access(&call.account, access, &policies)).await
}

pub(crate) async fn lease(call: &Call) -> Result<Response> {
    let action = lease::action(call)?;
    let rule = |container: &mut Parent| {
        check_conditions(call, container)?;
        let (lease, outcome) = action
            .apply(&container::lease(container)?, call.version, call.account.now())
            .map_err(|error| about("container", &error))?;
        container::set_lease(container, lease);
        if !call.version.since(Version::LEASE_KEEPS_ETAG) {
            touch(call, container);
        }
        Ok(outcome)
    };
    let (container, outcome) = call.account.change_parent(&call.resource.parent, rule).await?;
    Ok(match call.version.since(Version::LEASE_KEEPS_ETAG) {
        true => Reply::new(call, outcome.into()).validators(container::validators(&container)).done(),
        false => outcome.into(),
    })
}

pub(crate) async fn delete(call: &Call) -> Result<Response> {
    let (account, name) = (&call.account, &call.resource.parent);
    let check = async |tx: Transaction, container: Parent| {
        check_lease(call, &container, true)?;
        check_conditions(call, &container)?;
        rules::containers::check_no_immutable_blob(account, &tx, &container).await
    };
    match account.settings.features.container_soft_delete_days {
        Some(days) => rules::containers::soft_delete(account, call.store(), name, days, check).await?,
        None => call.delete_parent(check).await?,
    }
    Ok(Response::accepted())
}

pub(crate) async fn rename(call: &Call) -> Result<Response> {
    let (old, new) = (call.request.required_header::<String>("x-ms-source-container-name")?, &call.resource.parent);
    let lease = lease_headers::id_in(&call.request, "x-ms-source-lease-id")?;
    check_container_name(&old)?;
    if old.starts_with('$') || new.starts_with('$') {
        return Err(Code::InvalidResourceName.because("A container whose name begins with $ keeps it."));
    }
    // The caller must be allowed to delete the old name, which a role on the new one does not show.
    let url = format!("{}/{old}?restype=container", call.base_url()).parse().map_err(|_| Code::InvalidUri)?;
    let version =
        call.version.to_string().parse().ok().map(|version| (http::HeaderName::from_static("x-ms-version"), version));
    call.on_behalf(
        Request::new(Method::DELETE, url, HeaderMap::from_iter(version), call.request.peer),
        Credentials::Inherited,
    )
    .await?;
    let check = |container: &Parent| {
        LeaseStatus::of(&container::lease(container)?, call.account.now())
            .admit(lease, true, &ON_CONTAINER)
            .map_err(|error| about("container", &error))
    };
    rules::containers::rename(&call.account, call.store(), &old, new, check).await.map(|()| Response::ok())
}

pub(crate) async fn restore(call: &Call) -> Result<Response> {
    const VERSION: &str = "x-ms-deleted-container-version";
    const NAME: &str = "x-ms-deleted-container-name";
    let name: String = call.request.required_header(NAME)?;
    if name != call.resource.parent {
        return Err(Code::InvalidHeaderValue
            .for_header(NAME, &name)
            .because("A container is restored under its own name."));
    }
    let version =
        call.request.header_with(VERSION, SoftDelete::parse_version)?.ok_or_else(|| Error::missing_header(VERSION))?;
    rules::containers::restore(&call.account, call.store(), &name, version).await?;
    Ok(Response::created())
}

/// A live container comes before the deleted ones of its name, whose markers end in their version.
pub(crate) async fn list(call: &Call) -> Result<Response> {
    let listing = Listing::parse(call, &["metadata", "deleted", "system"])?;
    if listing.includes("system") {
        prepare(call, LOGS).await?;
        prepare(call, CHANGE_FEED).await?;
    }
    let resume = listing.parent_marker()?.map(|marker| match marker.split_once('/') {
        Some((name, version)) => SoftDelete::parse_version(version)
            .map(|version| (name, Some(version)))
            .ok_or_else(|| listing.invalid_marker()),
        None => Ok((marker, None)),
    });
    let resume = resume.transpose()?;

    let first_live = resume.map(|(name, version)| match version {
        Some(_) => call.account.parent_key(name).successor(),
        None => call.account.parent_key(name),
    });
    let mut live =
        records::<Parent>(call.store(), listing.range(call.account.parents(), first_live), listing.limit + 1).await?;
    live.records.retain(|container| !is_system(&container.name) || listing.includes("system"));
    let mut ends = vec![live.next.map(|container| (container.name, None))];
    let mut items: Vec<_> = live.records.into_iter().map(|container| (container, None)).collect();
    if listing.includes("deleted") {
        let first = resume.map(|(name, version)| call.account.deleted_parent_key(name, version.unwrap_or_default()));
        let deleted =
            records::<DeletedParent>(call.store(), listing.range(call.account.deleted_parents(), first), listing.limit)
                .await?;
        ends.push(deleted.next.map(|deleted| (deleted.parent.name, Some(deleted.deletion.time))));
        items.extend(deleted.records.into_iter().map(|deleted| (deleted.parent, Some(deleted.deletion))));
    }
    let order = |(container, deletion): &(Parent, Option<SoftDelete>)| {
        (container.name.clone(), deletion.map(|deletion| deletion.time))
    };
    items.sort_by_cached_key(order);
    ends.push(items.get(listing.limit).map(order));
    let next = ends.into_iter().flatten().min();
    items.retain(|item| {
        let is_shown = item.1.is_none_or(|deletion| !deletion.has_expired(call.account.now()));
        is_shown && next.as_ref().is_none_or(|next| order(item) < *next)
    });

    let leases = items.iter().map(|(container, _)| container::lease(container)).collect::<Result<Vec<_>>>()?;
    let lister = ListingWriter { call, listing: &listing };
    let marker = next.map(|(name, time)| {
        listing.marker_for_parent(&name)
            + &time.map(|time| format!("/{}", SoftDelete::version(time))).unwrap_or_default()
    });
    Ok(listing.reply("Containers", marker, |xml| {
        for ((container, deletion), lease) in items.iter().zip(&leases) {
            lister.container(xml, container, lease, *deletion);
        }
    }))
}
