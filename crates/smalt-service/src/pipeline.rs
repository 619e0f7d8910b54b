//! The path of every request: address, authenticate, route, authorize, run.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Method, StatusCode};
use smalt_auth::Principal;
use smalt_protocol::{Address, Body, Code, Deadline, Payload, Request, Response, Result, Version, url};
use smalt_store::Side;

use crate::admission::Admission;
use crate::analytics::Line;
use crate::browser::Trust;
use crate::call::Dispatcher;
use crate::cors::CrossOrigin;
use crate::destination::Destination;
use crate::endpoint::Located;
use crate::faults::effects;
use crate::reply::Reply;
use crate::resident::Residents;
use crate::{Account, Call, Credentials, Endpoint, Level, Operation, Route, browser, cors, health, hosts};

#[expect(clippy::large_enum_variant, reason = "it lives for a moment, and the larger is the usual one")]
enum Opened<'a> {
    Answered(Response),
    Admitted(Call, &'a Residents),
}

/// Only the logs know it as an operation.
const PREFLIGHT: Operation =
    Operation::not_built("Preflight Request", Route::new(&["OPTIONS"], Level::SERVICE, "", ""));

impl Endpoint {
    pub async fn serve(self: &Arc<Self>, request: Request, body: Arc<Body>) -> Response {
        let named = self.named_by(&request).await;
        let endpoint = named.as_ref().ok().and_then(Option::as_ref).unwrap_or(self);
        let mut reply = Reply::begin(endpoint.service(), &self.env, &request, &body);
        let mut call = None;
        let opened = match &named {
            Ok(_) => endpoint.open(request, body, &mut reply).await,
            Err(error) => Err(error.clone()),
        };
        let result = match opened {
            Ok(Opened::Answered(response)) => Ok(response),
            Ok(Opened::Admitted(admitted, residents)) => run(call.insert(admitted), residents).await,
            Err(error) => Err(error),
        };
        reply.end(result, call.as_ref(), &self.context)
    }

    /// Takes a request as far as its handler.
    async fn open(
        self: &Arc<Self>,
        mut request: Request,
        body: Arc<Body>,
        reply: &mut Reply<'_>,
    ) -> Result<Opened<'_>> {
        if request.peer.needs_tls && !request.peer.secure {
            return Err(Code::AccountRequiresHttps.because("This port speaks TLS; use https:// in the URL."));
        }
        if request.peer.turned_away {
            return Err(Code::ServerBusy.because("It has as many connections as it can take."));
        }
        if request.uri.path() == "/-/health" && matches!(request.method, Method::GET | Method::HEAD) {
            reply.is_observed = false;
            return Ok(Opened::Answered(health(self.sites())));
        }
        let Located { destination, account, residents } = self.locate(&request).await?;
        let (service, address) = (self.service(), &destination.address);
        if !address.path_style && self.context.host_names.is_website(hosts::name_in(request.host().unwrap_or_default()))
        {
            request.turn_to_website();
        }
        reply.exchange.account = Some(account.settings.clone());
        reply.exchange.is_secondary = destination.is_secondary();
        reply.envelope = (service.envelope)(&request, Some(&account.settings));
        let is_guarded = is_guarded(&account, &request);
        if is_guarded {
            self.context.host_names.check(&request)?;
        }
        // A request that does not need the properties is served though they are damaged.
        let settings = account.request_settings().await.ok();
        reply.line = settings.and_then(|settings| Line::begin(&account, settings.logging, &request, &destination));
        if request.method == Method::OPTIONS && !request.is_for_website {
            reply.routed(&PREFLIGHT, &request);
            return cors::preflight(account.cors().await?, &request).map(Opened::Answered);
        }
        if CrossOrigin::may_apply(&request, settings.is_some_and(|settings| settings.has_cors_rules)) {
            reply.cross_origin = CrossOrigin::of(account.cors().await?, &request);
        }
        let trust = match is_guarded {
            true => Trust::of(&request, request.method.as_str(), &account, &self.context.host_names).await?,
            false => Trust::Full,
        };
        if trust == Trust::UnknownPage {
            if let Some(redirect) = browser::redirect(&request, address) {
                return Ok(Opened::Answered(redirect));
            }
            reply.is_confined = true;
        }
        let admission = Admission { service, account: &account };
        let version = admission.version(&request).await?;
        reply.version = version;
        let admit = async {
            let (mut principal, resource) = admission.authenticate(&mut request, address, version).await?;
            Ok((
                admission.admit(&request, &resource, &destination, &mut principal, version).await?,
                principal,
                resource,
            ))
        };
        let ((operation, handler), principal, resource) = match admit.await {
            Ok(admitted) => admitted,
            Err(error) => {
                // The logs name the operation that was refused.
                let resource = admission.resource(&mut request, address);
                if let Ok(operation) = resource.and_then(|resource| service.route(&request, resource.level)) {
                    reply.routed(operation, &request);
                }
                return Err(error);
            }
        };
        reply.routed(operation, &request);
        trust.check(operation)?;
        // Zero is how some clients say that they set no limit of their own.
        let asked = request.number("timeout", 0..=i64::MAX)?.filter(|&seconds| seconds > 0);
        let asked = asked.map(|seconds| Duration::from_secs(seconds.cast_unsigned()));
        let mut call = Call {
            store: account.store.within(body.room.clone()),
            account,
            request,
            resource,
            operation,
            handler,
            version,
            principal,
            deadline: Arc::new(Deadline::new(self.env.clock.clone(), reply.started, operation.timeout, asked)),
            id: reply.exchange.id,
            destination,
            dispatcher: self.clone(),
            body,
            faults: None,
        };
        if !call.request.is_from_console {
            effects::inject(&self.context.faults, &mut call);
        }
        Ok(Opened::Admitted(call, residents))
    }

    /// Serves a path-style request of Smalt's own in any state of an account. It is the owner's, meets no fault rule, and
    /// is in no log.
    pub async fn serve_in(self: &Arc<Self>, account: Arc<Account>, mut request: Request, body: Bytes) -> Response {
        let (id, now, service) = (smalt_protocol::random_uuid(&self.env), self.env.clock.real(), self.service());
        let envelope = (service.envelope)(&request, Some(&account.settings));
        let destination =
            Destination { address: Address::of(&request, |_| false), side: Side::Primary { follower: None } };
        request.is_from_console = true;
        let run = async {
            let (admission, mut principal, version) =
                (Admission { service, account: &account }, Principal::Owner, Version::NEWEST);
            let resource = admission.resource(&mut request, &destination.address)?;
            let (operation, handler) =
                admission.admit(&request, &resource, &destination, &mut principal, version).await?;
            url::check_path(request.uri.path())?;
            let deadline = Deadline::new(self.env.clock.clone(), self.env.clock.monotonic(), operation.timeout, None);
            let call = Call {
                store: account.store.clone(),
                account,
                request,
                resource,
                operation,
                handler,
                version,
                principal,
                deadline: deadline.into(),
                id,
                destination,
                dispatcher: self.clone(),
                body: Arc::new(body.into()),
                faults: None,
            };
            call.run().await
        };
        run.await.unwrap_or_else(|error| error.for_envelope(envelope).render(envelope, id, now))
    }

    /// Routes and authorizes a request that another carries or makes. It shares that one's deadline and memory.
    async fn open_inner(
        &self,
        outer: &Call,
        (account, destination): (Arc<Account>, Destination),
        mut request: Request,
        body: Bytes,
        credentials: Credentials,
    ) -> Result<Call> {
        let (admission, address) = (Admission { service: self.service(), account: &account }, &destination.address);
        let (mut principal, resource) = match credentials {
            Credentials::Inherited => (outer.principal.clone(), admission.resource(&mut request, address)?),
            Credentials::Own => admission.authenticate(&mut request, address, outer.version).await?,
        };
        let (operation, handler) =
            admission.admit(&request, &resource, &destination, &mut principal, outer.version).await?;
        Ok(Call {
            store: account.store.within(outer.store.room().cloned()),
            account,
            request,
            resource,
            operation,
            handler,
            version: outer.version,
            principal,
            deadline: outer.deadline.clone(),
            id: outer.id,
            destination,
            dispatcher: outer.dispatcher.clone(),
            body: Arc::new(body.into()),
            faults: None,
        })
    }
}

impl Dispatcher for Endpoint {
    fn is_account(&self, name: &str) -> bool {
        self.context.accounts.get(name).is_some()
    }

    fn is_host_name(&self, host: &str) -> bool {
        self.context.host_names.is_given(host)
    }

    fn is_own_host(&self, request: &Request) -> bool {
        self.context.host_names.is_own(request)
    }

    fn service_at(&self, host: &str, port: u16) -> Option<(&'static str, Arc<dyn Dispatcher>)> {
        let listening = self.sibling_at(port)?;
        let endpoint = match self.service_in(host) {
            Some(name) => self.sibling_named(name)?,
            None => listening,
        };
        Some((endpoint.service().name, endpoint))
    }

    fn part<'a>(
        &'a self,
        batch: &'a Call,
        request: Request,
        body: Bytes,
        credentials: Credentials,
    ) -> BoxFuture<'a, Result<Call>> {
        Box::pin(async move {
            let destination =
                Destination { address: batch.address_of_part(&request), side: batch.destination.side.clone() };
            let mut part =
                self.open_inner(batch, (batch.account.clone(), destination), request, body, credentials).await?;
            if let Some(faults) = &batch.faults {
                part.faults = Some(faults.clone());
                Box::pin(effects::meet_part(faults, &part)).await?;
            }
            Ok(part)
        })
    }

    fn on_behalf<'a>(
        &'a self,
        outer: &'a Call,
        request: Request,
        credentials: Credentials,
    ) -> BoxFuture<'a, Result<Call>> {
        Box::pin(async move {
            let Located { destination, account, .. } = self.locate(&request).await?;
            let is_same = account.settings.name == outer.account.settings.name
                && destination.side.is_primary() == outer.destination.side.is_primary();
            // An account is not read on behalf of a request that could not have read it directly.
            if !is_same && is_guarded(&account, &outer.request) {
                self.context.host_names.check(&outer.request)?;
                Trust::of(&outer.request, "GET", &account, &self.context.host_names).await?;
            }
            let credentials = if is_same { credentials } else { Credentials::Own };
            self.open_inner(outer, (account, destination), request, Bytes::new(), credentials).await
        })
    }
}

/// Whether anyone could have signed the request, so that it matters where it comes from.
fn is_guarded(account: &Account, request: &Request) -> bool {
    account.settings.has_development_key && !request.is_from_console && !request.is_for_website
}

async fn run(call: &Call, residents: &Residents) -> Result<Response> {
    // An item that was stored under a name which Azure refuses can still be read and deleted.
    let path = url::check_path(call.request.uri.path());
    if !matches!(call.request.method, Method::GET | Method::HEAD | Method::DELETE) {
        path.clone()?;
    }
    let result = match &call.faults {
        None => call.run().await,
        Some(faults) => Box::pin(effects::run(faults, call)).await,
    };
    let result = result.and_then(|response| match &response.payload {
        // A client that does not read would keep it in memory.
        Payload::Whole(bytes) if !call.operation.writes => call.body.hold(bytes.len()).map(|()| response),
        _ => Ok(response),
    });
    call.destination.confirm(&residents.site.side.borrow())?;
    // A primary waits for its own readers before it discards a state, and not for its follower's.
    if !call.destination.side.is_primary()
        && let Some(now) = Box::pin(residents.find(&call.account.settings)).await?
        && now.store.state() != call.account.store.state()
        && !residents.site.database.keys.is_shared()
    {
        return Err(Code::ServerBusy.because("The account was reset during the request."));
    }
    result.map_err(|error| match path {
        Err(refusal) if error.status() == StatusCode::NOT_FOUND => refusal,
        _ => error.concerning(call.request.uri.path()),
    })
}
