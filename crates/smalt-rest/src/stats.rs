//! Get Service Stats.

use crate::xml::Xml;
use crate::{Call, Code, Response, Result, time};

/// The secondary reads the primary's own store, so it has every write acknowledged until now.
pub async fn get(call: &Call) -> Result<Response> {
    if !call.is_secondary() {
        let error = Code::InvalidQueryParameterValue.for_parameter("comp", "stats");
        return Err(error.because("Only the secondary endpoint has replication statistics."));
    }
    Ok(Response::ok().xml(Xml::document("StorageServiceStats", &[], |xml| {
        xml.element("GeoReplication", |xml| {
            xml.text("Status", "live").text("LastSyncTime", time::http(call.tenant.env().clock.real()));
        });
    })))
}
