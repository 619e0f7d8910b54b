//! Wires the services to their stores and their ports.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use smalt_rest::{Endpoint, Service};
use smalt_store::{Database, Env, OpenError};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::config::Options;
use crate::http::Front;

static SERVICES: [&Service; 3] = [&smalt_blob::SERVICE, &smalt_queue::SERVICE, &smalt_table::SERVICE];

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Settings(String),
    #[error(transparent)]
    Store(#[from] OpenError),
    #[error("cannot listen on {host}:{port}: {source}; choose another address with --{flag}-port or --{flag}-host")]
    Listen { host: String, port: u16, flag: String, source: io::Error },
    #[error(transparent)]
    System(#[from] io::Error),
}

/// A running server. Dropping it cuts its connections.
pub struct Server {
    endpoints: Vec<(Arc<Endpoint>, SocketAddr)>,
    tasks: JoinSet<()>,
    stopping: watch::Sender<bool>,
}

impl Server {
    pub async fn start(options: &Options, env: Arc<Env>) -> Result<Self, StartError> {
        let accounts = options.accounts();
        for account in &accounts {
            if let Some(feature) = account.features.not_built {
                tracing::warn!(
                    "the account {} asks for {feature}, which is not implemented; it refuses requests",
                    account.name
                );
            }
        }
        // Stores come first: a second server on the same data should hear of that, not of its ports.
        let open = |service: &'static Service| -> Result<_, StartError> {
            let database = match options.location() {
                Some(folder) => Database::open(&folder.join(service.name.to_ascii_lowercase()))?,
                None => Database::in_memory(),
            };
            Ok(Arc::new(Endpoint::new(service, &accounts, &database, &env)))
        };
        let endpoints = SERVICES.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;

        let mut listeners = Vec::new();
        for endpoint in &endpoints {
            let service = endpoint.service().name;
            let (host, port) = options.listen_at(service);
            let failed =
                |source| StartError::Listen { host: host.into(), port, flag: service.to_ascii_lowercase(), source };
            listeners.push(TcpListener::bind((host, port)).await.map_err(failed)?);
        }

        let mut server = Self { endpoints: Vec::new(), tasks: JoinSet::new(), stopping: watch::Sender::new(false) };
        for (endpoint, listener) in endpoints.into_iter().zip(listeners) {
            server.endpoints.push((endpoint.clone(), listener.local_addr()?));
            let front = Front::new(endpoint.clone(), env.clone(), options.logs_requests()).await;
            server.tasks.spawn(front.listen(listener, server.stopping.subscribe()));
        }
        Ok(server)
    }

    /// Each service's name and address.
    pub fn addresses(&self) -> impl Iterator<Item = (&'static str, SocketAddr)> {
        self.endpoints.iter().map(|(endpoint, address)| (endpoint.service().name, *address))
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
