//! The route `/sas`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::refusal::{Answer, Refusal};
use crate::route::Json;
use crate::{Admin, SasRequest};

#[derive(Serialize, JsonSchema)]
pub(super) struct Signature {
    /// A query, without its question mark.
    sas: String,
}

pub(super) async fn make(admin: Arc<Admin>, Json(asked): Json<SasRequest>) -> Answer<Json<Signature>> {
    let account = admin.account(asked.account.as_deref()).await?;
    let services = Vec::from_iter(admin.endpoints.iter().map(|endpoint| endpoint.service()));
    let sas = asked
        .mint(&account, &services, admin.env.clock.real())
        .map_err(|problem| Refusal::new(http::StatusCode::BAD_REQUEST, problem))?;
    Ok(Json(Signature { sas }))
}
