//! Reading a request's body on the admin port.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use smalt_protocol::{Body, Code, Result};

pub(crate) const DOCUMENT_BYTES: usize = 64 << 10;
/// How long a body may take to arrive.
const BODY_TIME: Duration = Duration::from_secs(30);

pub(crate) async fn read(body: &Body, limit: usize) -> Result<Bytes> {
    let late =
        || Code::OperationTimedOut.saying("the body did not arrive in time").with_status(StatusCode::REQUEST_TIMEOUT);
    tokio::time::timeout(BODY_TIME, body.gather(limit as u64, drop)).await.map_err(|_| late())?
}
