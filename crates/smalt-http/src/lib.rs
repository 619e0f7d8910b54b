//! HTTP/1.1 in front of an endpoint or the admin API: connections, and hyper's types to and from Smalt's.
//!
//! Make a [`Front`] for each port, and spawn what [`Front::listen`] gives.

mod bodies;
mod limiter;
mod protocol;
mod spelling;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper::body::{Body as _, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{EXPECT, HeaderValue, SERVER};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use smalt_protocol::{Body, Peer, Request, Response};
use smalt_service::Endpoint;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use self::limiter::Connection;
pub use self::limiter::{ConnectionLimiter, InFlight};

/// The first byte of a TLS connection.
const TLS_HANDSHAKE: u8 = 0x16;

/// How long a connection may wait for, or take over, a request's headers.
const HEADER_TIME: Duration = Duration::from_secs(120);

/// How many connections a port is turning away at once, and how long each has to ask and to hear that.
const REFUSALS: usize = 16;
const REFUSAL_TIME: Duration = Duration::from_secs(1);
/// How long a server that is stopping waits for the requests in flight.
pub const STOP_TIME: Duration = Duration::from_secs(30);

type Reply = hyper::Response<bodies::Outgoing>;

/// What a port serves.
pub enum Target {
    Service(Arc<Endpoint>),
    Admin(Box<Handler>),
}

pub type Handler = dyn Fn(Request, Arc<Body>) -> BoxFuture<'static, Response> + Send + Sync;

pub struct Front {
    pub target: Target,
    pub limiter: Arc<ConnectionLimiter>,
    pub server_name: HeaderValue,
    /// How long an idle connection is kept, if that is longer than a request's headers may take.
    pub keep_alive: Duration,
    /// Whether the port's own service has metadata.
    pub has_metadata: bool,
    pub tls: TlsAcceptor,
    pub needs_tls: bool,
}

impl Front {
    /// The box has the path of every request compiled here, with this crate's optimization and not the caller's.
    #[inline(never)]
    pub fn listen(self, listener: TcpListener, stopping: watch::Receiver<bool>) -> BoxFuture<'static, ()> {
        Box::pin(Arc::new(self).accept(listener, stopping))
    }

    fn idle_time(&self) -> Duration {
        self.keep_alive.max(HEADER_TIME)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, mut stopping: watch::Receiver<bool>) {
        let mut connections = JoinSet::new();
        let (for_connections, refusals) = (stopping.clone(), Arc::new(Semaphore::new(REFUSALS)));
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, client)) => {
                        let (connection, is_admitted) = self.limiter.admit(client);
                        let talk = self.clone().converse(socket, connection, is_admitted, for_connections.clone());
                        if is_admitted {
                            connections.spawn(talk);
                        } else {
                            let refusing = refusals.clone().acquire_owned().await;
                            connections.spawn(async move { (timeout(REFUSAL_TIME, talk).await, refusing).0? });
                        }
                    }
                    Err(error) => {
                        // Most likely out of file descriptors, which passes as connections end.
                        tracing::warn!("cannot accept a connection: {error}");
                        self.limiter.evict_slowest();
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                },
                Some(_) = connections.join_next() => {}
                _ = stopping.changed() => break,
            }
        }
        drop(listener);
        timeout(STOP_TIME, async { while connections.join_next().await.is_some() {} }).await.ok();
    }

    /// Serves one connection. However it ends is the client's affair.
    async fn converse(
        self: Arc<Self>,
        socket: TcpStream,
        connection: Arc<Connection>,
        is_admitted: bool,
        stopping: watch::Receiver<bool>,
    ) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let (client, server) = (socket.peer_addr()?, socket.local_addr()?);
        let client = (client.ip().to_canonical(), client.port()).into();
        let peer = Peer { client, server, secure: false, needs_tls: self.needs_tls, turned_away: !is_admitted };
        tokio::select! {
            biased;
            ended = self.greet(socket, peer, &connection, stopping) => ended,
            () = connection.cut().notified() => Ok(()),
        }
    }

    async fn greet(
        &self,
        socket: TcpStream,
        peer: Peer,
        connection: &Arc<Connection>,
        mut stopping: watch::Receiver<bool>,
    ) -> io::Result<()> {
        let mut first = [0; protocol::LOOK_BYTES];
        let length = tokio::select! {
            peeked = timeout(self.idle_time(), socket.peek(&mut first)) => peeked??,
            _ = stopping.changed() => return Ok(()),
        };
        // Anything else is taken for plain HTTP.
        if first[0] == TLS_HANDSHAKE {
            let stream = tokio::select! {
                accepted = timeout(HEADER_TIME, Box::pin(self.tls.accept(socket))) => accepted??,
                _ = stopping.changed() => return Ok(()),
            };
            let has_metadata =
                self.has_metadata || stream.get_ref().1.server_name().is_some_and(protocol::names_a_service);
            return Box::pin(self.answer(stream, (Peer { secure: true, ..peer }, has_metadata), connection, stopping))
                .await;
        }
        let has_metadata =
            self.has_metadata || protocol::host_in(&first[..length]).is_none_or(protocol::names_a_service);
        self.answer(socket, (peer, has_metadata), connection, stopping).await
    }

    async fn answer(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        (peer, has_metadata): (Peer, bool),
        connection: &Arc<Connection>,
        mut stopping: watch::Receiver<bool>,
    ) -> io::Result<()> {
        let service = service_fn(async |request| self.exchange(request, (peer, has_metadata), connection).await);
        let mut connection = pin!(
            protocol::builder(has_metadata)
                .keep_alive(!peer.turned_away)
                .timer(TokioTimer::new())
                .header_read_timeout(self.idle_time())
                .serve_connection(TokioIo::new(stream), service)
        );
        loop {
            tokio::select! {
                _ = &mut connection => return Ok(()),
                Ok(()) = stopping.changed() => connection.as_mut().graceful_shutdown(),
            }
        }
    }

    /// An error closes the connection with no reply.
    async fn exchange(
        &self,
        request: hyper::Request<Incoming>,
        (peer, has_metadata): (Peer, bool),
        connection: &Arc<Connection>,
    ) -> io::Result<Reply> {
        connection.begin(request.method(), request.uri().path());
        let (head, incoming) = request.into_parts();
        let (has_body, waits_for_leave) = (!incoming.is_end_stream(), head.headers.contains_key(EXPECT));
        let spellings = spelling::of_metadata(&head.headers, head.extensions).await;
        let mut request = Request::new(head.method, head.uri, head.headers, peer);
        request.spellings = spellings;
        let body = Arc::new(bodies::incoming(incoming, connection));

        let response = match &self.target {
            _ if !has_metadata && protocol::would_lose_case(&request) => protocol::misdirected(),
            Target::Service(endpoint) => endpoint.serve(request, body.clone()).await,
            Target::Admin(admin) => admin(request, body.clone()).await,
        };
        let phrase = response.reason_phrase().and_then(|phrase| ReasonPhrase::try_from(phrase.as_bytes()).ok());
        let outgoing = bodies::outgoing(response.payload, connection)?;
        // Asking for the body gives a client leave to send it.
        if has_body && (!waits_for_leave || body.was_wanted()) && !body.has_ended() {
            bodies::drain(body, connection.clone());
        }
        let mut reply = Reply::new(outgoing);
        *reply.status_mut() = response.status;
        *reply.headers_mut() = response.headers;
        *reply.extensions_mut() = spelling::for_response(&response.spellings).await;
        if let Some(phrase) = phrase {
            reply.extensions_mut().insert(phrase);
        }
        reply.headers_mut().insert(SERVER, self.server_name.clone());
        Ok(reply)
    }
}
