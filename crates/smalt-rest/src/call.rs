use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use smalt_store::Store;
use uuid::Uuid;

use crate::address::Address;
use crate::{Body, Code, Deadline, Error, Grant, Operation, Request, Resource, Response, Result, Tenant, Version};

/// A request that has been authenticated, routed and authorized: all that a handler needs.
pub struct Call {
    pub tenant: Arc<Tenant>,
    pub request: Request,
    pub resource: Resource,
    pub operation: &'static Operation,
    pub version: Version,
    pub grant: Grant,
    pub deadline: Arc<Deadline>,
    pub id: Uuid,
    pub(crate) address: Address,
    pub(crate) body: Arc<Body>,
}

impl Call {
    pub fn store(&self) -> &Store {
        &self.tenant.store
    }

    pub fn is_secondary(&self) -> bool {
        self.address.secondary
    }

    /// The account's URL as this client reaches it, without a trailing slash.
    pub fn base_url(&self) -> String {
        self.address.base_url(&self.request)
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
        let mut body = BytesMut::new();
        while let Some(chunk) = self.next_chunk().await? {
            if (body.len() + chunk.len()) as u64 > limit {
                return Err(Error::too_large(limit));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    }

    /// Runs the operation's handler within its time limit.
    pub async fn run(&self) -> Result<Response> {
        let handler = self.operation.handler.ok_or_else(|| Error::not_built(self.operation.name))?;
        tokio::select! {
            biased;
            result = handler(self) => result,
            () = self.deadline.passed() => Err(Code::OperationTimedOut.into()),
        }
    }

    /// Routes and authorizes a request that this one carries, under this one's credentials and deadline.
    pub async fn part(&self, mut request: Request, body: Bytes) -> Result<Self> {
        let address = self.address_of_part(&request);
        let resource = self.tenant.service.resource(&mut request, &address)?;
        let operation = self.tenant.admit(&request, &resource, &address, &self.grant, self.version).await?;
        Ok(Self {
            tenant: self.tenant.clone(),
            request,
            resource,
            operation,
            version: self.version,
            grant: self.grant.clone(),
            deadline: self.deadline.clone(),
            id: self.id,
            address,
            body: Arc::new(body.into()),
        })
    }

    /// Clients write a part's URL with or without the account, whichever style the batch itself has.
    fn address_of_part(&self, part: &Request) -> Address {
        let own = Address::of(part, |_| false);
        let names_account = self.address.path_style && own.account == self.address.account;
        Address { resource_at: if names_account { own.resource_at } else { 0 }, ..self.address.clone() }
    }

    /// An error as the reply to this call, for a batch to carry.
    pub fn render(&self, error: Error) -> Response {
        error.render((self.tenant.service.envelope)(&self.request), self.id, self.tenant.env().clock.real())
    }
}
