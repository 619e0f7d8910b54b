//! Reaching an account as a client does, by plain calls.

use std::io;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use smalt_fixtures::{Chunks, Client, Error, SPELLINGS, Service, Transport};
use smalt_protocol::{Payload, Peer, Request};
use smalt_service::automation::Automation;
use smalt_service::{Account, AccountSettings, Endpoint};
use smalt_store::Store;

use crate::Admin;
use crate::refusal::Answer;

struct Local(Vec<(Service, Arc<Endpoint>, Arc<Account>)>);

/// A client of an account in these states, one for each service. Strict mode does not apply to it, and it raises no events.
pub fn local_client(settings: &AccountSettings, states: impl IntoIterator<Item = (Arc<Endpoint>, Store)>) -> Client {
    client_with(settings, Automation::default(), states)
}

fn client_with(
    settings: &AccountSettings,
    automation: Automation,
    states: impl IntoIterator<Item = (Arc<Endpoint>, Store)>,
) -> Client {
    let plain = Arc::new(AccountSettings {
        name: settings.name.clone(),
        features: settings.features.clone(),
        automation,
        ..AccountSettings::default()
    });
    let open = |(endpoint, store): (Arc<Endpoint>, Store)| {
        let account = Account::new(plain.clone(), endpoint.service(), store);
        Some((Service::named(endpoint.service().name)?, endpoint, Arc::new(account)))
    };
    let local = Local(states.into_iter().filter_map(open).collect());
    Client {
        account: settings.name.clone(),
        services: local.0.iter().map(|(service, ..)| *service).collect(),
        transport: Arc::new(local),
    }
}

impl Admin {
    /// A client of an account's live state.
    pub async fn client(&self, account: Option<&str>) -> Answer<Client> {
        let (account, mut states) = (self.account(account).await?, Vec::new());
        for endpoint in &self.endpoints {
            states.push((endpoint.clone(), endpoint.live(&account).await?.store.clone()));
        }
        Ok(client_with(&account, account.automation.clone(), states))
    }
}

/// How a client of Smalt's own has spelled the names of its metadata.
pub(crate) fn take_spellings(request: &mut Request) {
    let listed = request.header(SPELLINGS).map(|names| names.split(',').map(String::from).collect());
    request.spellings = listed.unwrap_or_default();
}

impl Transport for Local {
    fn send(
        &self,
        service: Service,
        request: http::Request<Bytes>,
    ) -> BoxFuture<'_, Result<http::Response<Chunks>, Error>> {
        Box::pin(async move {
            let found = self.0.iter().find(|(found, ..)| *found == service);
            let (_, endpoint, account) = found.ok_or_else(|| Error::new("that service is not served here"))?;
            let (head, body) = request.into_parts();
            let mut request = Request::new(head.method, head.uri, head.headers, Peer::NOBODY);
            take_spellings(&mut request);
            let response = endpoint.serve_in(account.clone(), request, body).await;
            let mut reply = http::Response::new(match response.payload {
                Payload::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
                Payload::Stream(chunks, _) => chunks.map_err(|error| io::Error::other(error.reason())).boxed(),
                Payload::Withheld => stream::empty().boxed(),
            });
            (*reply.status_mut(), *reply.headers_mut()) = (response.status, response.headers);
            Ok(reply)
        })
    }
}
