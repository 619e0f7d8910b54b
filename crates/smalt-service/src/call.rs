//! What a handler is given.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use smalt_auth::Principal;
use smalt_protocol::{Address, Body, Code, Deadline, Error, Request, Response, Result, Version};
use smalt_store::{Side, Store, Time};
use uuid::Uuid;

use crate::destination::Destination;
use crate::faults::InjectedFaults;
use crate::{Account, OperationSpec, Resource};

/// A request that has been authenticated, routed and authorized: all that a handler needs.
pub struct Call {
    pub account: Arc<Account>,
    pub request: Request,
    pub resource: Resource,
    pub operation: &'static OperationSpec,
    pub(crate) handler: Handler,
    pub version: Version,
    pub principal: Principal,
    pub deadline: Arc<Deadline>,
    pub id: Uuid,
    pub(crate) store: Store,
    pub(crate) destination: Destination,
    pub(crate) dispatcher: Arc<dyn Dispatcher>,
    pub(crate) body: Arc<Body>,
    pub(crate) faults: Option<Arc<InjectedFaults>>,
}

pub type Handler = for<'a> fn(&'a Call) -> BoxFuture<'a, Result<Response>>;

/// What a call needs of the endpoint that it came through.
pub(crate) trait Dispatcher: Send + Sync {
    fn is_account(&self, name: &str) -> bool;

    fn is_host_name(&self, host: &str) -> bool;
    fn is_own_host(&self, request: &Request) -> bool;

    fn service_at(&self, host: &str, port: u16) -> Option<(&'static str, Arc<dyn Dispatcher>)>;

    fn part<'a>(
        &'a self,
        batch: &'a Call,
        request: Request,
        body: Bytes,
        credentials: Credentials,
    ) -> BoxFuture<'a, Result<Call>>;

    fn on_behalf<'a>(
        &'a self,
        outer: &'a Call,
        request: Request,
        credentials: Credentials,
    ) -> BoxFuture<'a, Result<Call>>;
}

/// What authorizes a request that another one carries.
#[derive(Clone, Copy)]
pub enum Credentials {
    Inherited,
    Own,
}

impl Call {
    /// The account's store, whose transactions count as this request's memory.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Refuses a write anywhere but on the primary.
    pub fn check_writable(&self) -> Result<()> {
        self.destination.check_writable()
    }

    /// On a secondary, a time that the primary's clock has reached, even if this server's has not.
    pub fn last_sync(&self) -> Option<Time> {
        match self.destination.side {
            Side::Secondary { last_sync, .. } => last_sync.map(|time| self.account.env().recall(time)),
            _ => None,
        }
    }

    /// The account's URL as this client reaches it, without a trailing slash.
    pub fn base_url(&self) -> String {
        self.destination.address.base_url(&self.request)
    }

    /// Like [`Self::base_url`], for others to follow: `None` unless the host is known to be this server's.
    pub fn trusted_base_url(&self) -> Option<String> {
        self.dispatcher.is_own_host(&self.request).then(|| self.base_url())
    }

    /// Whether this server has an account of this name.
    pub fn is_account(&self, name: &str) -> bool {
        self.dispatcher.is_account(name)
    }

    /// Whether a host is one of `--host-name`, or a name under one.
    pub fn is_host_name(&self, host: &str) -> bool {
        self.dispatcher.is_host_name(host)
    }

    /// Asks for at least this much memory in all.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.body.hold(bytes)
    }

    /// Asks for the buffers that it takes to stream this many bytes.
    pub fn reserve_transfer(&self, length: u64) -> Result<()> {
        self.reserve(length.saturating_mul(2).min(self.store().transfer_bytes()) as usize)
    }

    /// The next part of the body.
    pub async fn next_chunk(&self) -> Result<Option<Bytes>> {
        let chunk = self.body.next().await?;
        self.deadline.moved(chunk.as_ref().map_or(0, Bytes::len));
        Ok(chunk)
    }

    /// The whole body. One that declares more than `limit` bytes is refused unread.
    pub async fn read_body(&self, limit: u64) -> Result<Bytes> {
        let declared = self.request.header_as::<u64>("content-length")?.unwrap_or(0);
        if declared > limit {
            return Err(Error::too_large(limit));
        }
        self.body.hold_whole(declared as usize)?;
        self.body.gather(limit, |bytes| self.deadline.moved(bytes)).await
    }

    /// Runs the operation's handler within its time limit.
    pub async fn run(&self) -> Result<Response> {
        self.deadline.bound((self.handler)(self)).await
    }

    /// Routes and authorizes a request that this one carries as a part of a batch. It shares this one's deadline.
    pub async fn part(&self, request: Request, body: Bytes, credentials: Credentials) -> Result<Self> {
        self.dispatcher.part(self, request, body, credentials).await
    }

    /// Routes and authorizes a request to any account of this service, which this one makes on its caller's behalf.
    /// This one's credentials count only within its own account.
    pub async fn on_behalf(&self, request: Request, credentials: Credentials) -> Result<Self> {
        self.dispatcher.on_behalf(self, request, credentials).await
    }

    /// The name of the service that answers for a host on a port of this server.
    pub fn service_at(&self, host: &str, port: u16) -> Option<&'static str> {
        Some(self.dispatcher.service_at(host, port)?.0)
    }

    /// Like [`Self::on_behalf`], for another service, which is on this port. The request needs credentials of its own.
    pub async fn on_behalf_at(&self, port: u16, request: Request) -> Result<Self> {
        let (_, service) =
            self.dispatcher.service_at(request.host().unwrap_or_default(), port).ok_or(Code::InvalidUri)?;
        service.on_behalf(self, request, Credentials::Own).await
    }

    /// Clients write a part's URL with or without the account, whichever style the batch itself has.
    pub(crate) fn address_of_part(&self, part: &Request) -> Address {
        let (batch, own) = (&self.destination.address, Address::of(part, |_| false));
        let names_account = batch.path_style && own.account == batch.account;
        Address { resource_at: if names_account { own.resource_at } else { 0 }, ..batch.clone() }
    }

    /// The path of a part within its account, still percent-encoded.
    pub fn path_of_part<'a>(&self, part: &'a Request) -> &'a str {
        self.address_of_part(part).resource(part)
    }

    /// An error as the reply to a request, for this call's batch to carry.
    pub fn render(&self, request: &Request, error: Error) -> Response {
        error.render(
            (self.account.service.envelope)(request, Some(&self.account.settings)),
            self.id,
            self.account.env().clock.real(),
        )
    }
}
