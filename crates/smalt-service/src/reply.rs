//! The end of every request, whether or not it got as far as its handler: the headers that all replies share, and its
//! record for the logs.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::Method;
use smalt_protocol::{Body, Code, Envelope, Payload, Request, Response, Result, Version, time};
use smalt_store::Env;

use crate::analytics::Line;
use crate::cors::CrossOrigin;
use crate::exchange::without_signatures;
use crate::faults::effects;
use crate::{Call, Context, Exchange, OperationSpec, ServiceSpec};

pub(crate) struct Reply<'a> {
    env: &'a Arc<Env>,
    body: Arc<Body>,
    pub(crate) envelope: Envelope,
    echoes_client_id: bool,
    pub(crate) started: Duration,
    pub(crate) version: Version,
    pub(crate) cross_origin: Option<CrossOrigin>,
    /// Whether it goes to a web page that may be a stranger's.
    pub(crate) is_confined: bool,
    pub(crate) is_observed: bool,
    pub(crate) exchange: Exchange,
    pub(crate) line: Option<Box<Line>>,
}

impl<'a> Reply<'a> {
    pub(crate) fn begin(service: &ServiceSpec, env: &'a Arc<Env>, request: &Request, body: &Arc<Body>) -> Self {
        Self {
            env,
            body: body.clone(),
            envelope: (service.envelope)(request, None),
            echoes_client_id: request.echoed_id().is_some(),
            started: env.clock.monotonic(),
            version: request.header_as("x-ms-version").ok().flatten().unwrap_or(Version::NEWEST),
            cross_origin: None,
            is_confined: false,
            is_observed: true,
            exchange: Exchange::begin(service.name, request, smalt_protocol::random_uuid(env), env.clock.real()),
            line: None,
        }
    }

    pub(crate) fn routed(&mut self, operation: &OperationSpec, request: &Request) {
        self.exchange.operation = Some(operation.name);
        if let Some(line) = &mut self.line {
            line.routed(operation, request);
        }
    }

    pub(crate) fn end(self, result: Result<Response>, call: Option<&Call>, context: &Arc<Context>) -> Response {
        let Self { mut exchange, mut line, env, started, .. } = self;
        let faults = call.and_then(|call| Some((call, call.faults.as_ref()?)));
        exchange.faults = faults.map(|(_, faults)| faults.fired()).unwrap_or_default();
        let now = env.clock.real();
        let mut response = result
            .unwrap_or_else(|error| {
                if error.code() == Code::InternalError && exchange.faults.is_empty() {
                    tracing::error!("{} request {} failed: {}", exchange.service, exchange.id, error.message());
                }
                let envelope = if exchange.method == Method::HEAD { Envelope::None } else { self.envelope };
                error.for_envelope(self.envelope).render(envelope, exchange.id, now)
            })
            .header("x-ms-request-id", exchange.id)
            .header("x-ms-version", self.version)
            .optional("x-ms-client-request-id", exchange.client_id.as_ref().filter(|_| self.echoes_client_id))
            .header("date", time::http(now));
        if let Some(cross_origin) = self.cross_origin {
            response = cross_origin.decorate(response);
        }
        if self.is_confined {
            response = crate::browser::confined(response);
        }
        if let Some((call, faults)) = faults {
            response = effects::deliver(faults, call, response);
        }
        if !self.is_observed {
            return response;
        }
        if let Some(line) = &mut line {
            if let Some(call) = call {
                line.ran(call);
            }
            line.answered(&response);
        }
        exchange.status = (!matches!(response.payload, Payload::Withheld)).then_some(response.status);
        exchange.refusal = response.refusal.take().map(|(code, reason)| (code, without_signatures(&reason)));
        exchange.request_bytes = self.body.received();
        response.payload = match response.payload {
            Payload::Stream(chunks, deadline) => {
                let length =
                    response.headers.get("content-length").and_then(|length| length.to_str().ok()?.parse().ok());
                let mut sending = Sending {
                    record: Some((exchange, line)),
                    env: env.clone(),
                    started,
                    length,
                    context: context.clone(),
                };
                let chunks = chunks.inspect(move |chunk| sending.count(chunk));
                Payload::Stream(chunks.boxed(), deadline)
            }
            payload => {
                exchange.reply_bytes = if let Payload::Whole(bytes) = &payload { bytes.len() as u64 } else { 0 };
                record(exchange, line, env.clock.monotonic() - started, context);
                payload
            }
        };
        response
    }
}

fn record(exchange: Exchange, line: Option<Box<Line>>, duration: Duration, context: &Context) {
    let exchange = Arc::new(Exchange { duration, ..exchange });
    if let Some(line) = line {
        line.end(&exchange);
    }
    for observer in &context.observers {
        observer.observe(&exchange);
    }
}

/// Records a request once its reply's body has been sent, or given up.
struct Sending {
    record: Option<(Exchange, Option<Box<Line>>)>,
    env: Arc<Env>,
    started: Duration,
    /// What the reply has declared.
    length: Option<u64>,
    context: Arc<Context>,
}

impl Sending {
    fn count(&mut self, chunk: &Result<Bytes>) {
        if let Some((exchange, _)) = &mut self.record {
            exchange.reply_bytes += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
            exchange.is_cut |= chunk.is_err();
        }
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        if let Some((mut exchange, line)) = self.record.take() {
            exchange.is_cut |= self.length.is_some_and(|length| exchange.reply_bytes < length);
            record(exchange, line, self.env.clock.monotonic() - self.started, &self.context);
        }
    }
}
