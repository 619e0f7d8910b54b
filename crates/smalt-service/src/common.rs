//! Operations that every service has, and that need nothing of the service.

use smalt_auth::{Principal, delegation};
use smalt_protocol::xml::Xml;
use smalt_protocol::{Code, Error, Response, Result, time};
use smalt_store::{Side, SyncStatus};

use crate::Call;

const KEY_INFO_BYTES: u64 = 4 << 10;

pub async fn get_service_stats(call: &Call) -> Result<Response> {
    let (status, last_sync) = match call.destination.side {
        _ if !call.destination.is_secondary() => {
            let error = Code::InvalidQueryParameterValue.for_parameter("comp", "stats");
            return Err(error.because("Only the secondary endpoint has replication statistics."));
        }
        Side::Primary { .. } => (SyncStatus::Live, Some(call.account.env().clock.real())),
        Side::Secondary { status, .. } => (status, call.last_sync()),
        Side::Fenced => (SyncStatus::Unavailable, None),
    };
    let last_sync = last_sync.map(|time| time::http(time).to_string()).unwrap_or_default();
    Ok(Response::ok().xml(Xml::document("StorageServiceStats", &[], |xml| {
        xml.element("GeoReplication", |xml| {
            xml.text("Status", status.name()).text("LastSyncTime", last_sync);
        });
    })))
}

pub async fn get_user_delegation_key(call: &Call) -> Result<Response> {
    let Principal::User(user, _) = &call.principal else {
        return Err(Error::unauthenticated("Only a bearer token can get a user delegation key."));
    };
    let key_info = call.read_body(KEY_INFO_BYTES).await?;
    delegation::issue(&call.account.realm(), user, call.version, &key_info)
}
