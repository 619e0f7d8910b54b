//! Wires the services to their stores and their ports.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use smalt_rest::{Endpoint, Service};
use smalt_store::{Database, Env};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::config::{Listening, Options};
use crate::error::Failure;
use crate::http::{AccessLog, Front};
use crate::tls::Tls;

pub(crate) static SERVICES: [&Service; 3] = [&smalt_blob::SERVICE, &smalt_queue::SERVICE, &smalt_table::SERVICE];

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

/// A running server. Dropping it cuts its connections.
pub struct Server {
    endpoints: Vec<(Arc<Endpoint>, SocketAddr)>,
    pub(crate) tls: Option<Tls>,
    tasks: JoinSet<()>,
    stopping: watch::Sender<bool>,
}

impl Server {
    pub async fn start(options: &Options, env: Arc<Env>) -> Result<Self, Failure> {
        let accounts = options.accounts()?;
        for account in &accounts {
            if let Some(feature) = account.features.not_built {
                tracing::warn!(
                    "the account {} asks for {feature}, which is not implemented; it refuses requests",
                    account.name
                );
            }
        }
        // Stores come first: a second server on the same data should hear of that, not of its ports.
        let open = |service: &'static Service| -> Result<_, Failure> {
            let database = match options.folder(service.name) {
                Some(folder) => Database::open(&folder)?,
                None => Database::in_memory(),
            };
            Ok(Arc::new(Endpoint::new(service, &accounts, &database, &env)))
        };
        let services = SERVICES.into_iter().filter(|service| options.program.serves(service.name));
        let endpoints = services.map(open).collect::<Result<Vec<_>, _>>()?;
        let tls = Tls::of(options, &accounts, env.clock.real())?;
        let log = AccessLog::of(options)?.map(Arc::new);
        let mut listeners = Vec::new();
        for endpoint in &endpoints {
            let Listening { host, port, .. } = options.listening(endpoint.service().name);
            let flag = endpoint.service().name.to_ascii_lowercase();
            listeners.push(TcpListener::bind((host, port)).await.map_err(|error| {
                let flags = format!("--{flag}-port (--{flag}Port) or --{flag}-host");
                format!("cannot listen on {host}:{port}: {error}; choose another address with {flags}")
            })?);
        }

        let mut server =
            Self { endpoints: Vec::new(), tls, tasks: JoinSet::new(), stopping: watch::Sender::new(false) };
        for (endpoint, listener) in endpoints.into_iter().zip(listeners) {
            server.endpoints.push((endpoint.clone(), listener.local_addr()?));
            let acceptor = server.tls.as_ref().map(|tls| tls.acceptor.clone());
            let front = Front::new(endpoint, env.clone(), options, acceptor, log.clone()).await;
            server.tasks.spawn(front.listen(listener, server.stopping.subscribe()));
        }
        Ok(server)
    }

    /// Each service's name and address.
    pub fn addresses(&self) -> impl Iterator<Item = (&'static str, SocketAddr)> {
        self.endpoints.iter().map(|(endpoint, address)| (endpoint.service().name, *address))
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    pub(crate) async fn is_empty(&self) -> bool {
        let has_data = self.endpoints.iter().map(|(endpoint, _)| endpoint.has_data());
        futures_util::future::join_all(has_data).await.iter().all(|has_data| matches!(has_data, Ok(false)))
    }

    /// Sweeps and collects in the background from now on.
    pub(crate) fn keep_up(&mut self) {
        for (endpoint, _) in &self.endpoints {
            self.tasks.spawn(keep_up(endpoint.clone(), self.stopping.subscribe()));
        }
    }

    /// Does one round of upkeep, for a test that decides when that happens.
    pub async fn settle(&self) {
        for (endpoint, _) in &self.endpoints {
            endpoint.upkeep().await;
        }
    }

    /// Finishes the requests in flight and closes the stores.
    pub async fn stop(self) {
        self.stopping.send_replace(true);
        self.tasks.join_all().await;
    }
}

async fn keep_up(endpoint: Arc<Endpoint>, mut stopping: watch::Receiver<bool>) {
    let forever = async {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            endpoint.upkeep().await;
        }
    };
    tokio::select! {
        () = forever => {}
        _ = stopping.changed() => {}
    }
}
