//! The token endpoint's and the management API's requests, among the services' in the log and in `smalt requests`.

use std::sync::Arc;

use smalt_protocol::{Body, Error, Payload, Request, Response, Result, random_uuid};
use smalt_service::Exchange;

use crate::Admin;

impl Admin {
    /// `render` gives a refusal the form that this API's clients read.
    pub(crate) async fn observed(
        &self,
        (api, request, body): (&'static str, &Request, &Body),
        answer: impl Future<Output = Result<Response>>,
        render: fn(Error) -> Response,
    ) -> Response {
        let (clock, id) = (&self.env.clock, random_uuid(&self.env));
        let (mut exchange, started) = (Exchange::begin(api, request, id, clock.real()), clock.monotonic());
        let response = answer.await.unwrap_or_else(|error| {
            exchange.refusal = Some((error.code(), error.reason()));
            render(error)
        });
        exchange.operation = Some(api);
        exchange.status = Some(response.status);
        exchange.duration = clock.monotonic().saturating_sub(started);
        exchange.request_bytes = body.received();
        if let Payload::Whole(bytes) = &response.payload {
            exchange.reply_bytes = bytes.len() as u64;
        }
        let exchange = Arc::new(exchange);
        for observer in &self.context.observers {
            observer.observe(&exchange);
        }
        response.header("x-ms-request-id", id)
    }
}
