//! HTTP/1.1 in front of an endpoint or the admin API: connections, and hyper's types to and from Smalt's.

mod access_log;
mod spelling;

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use hyper::header::{CONTENT_LENGTH, EXPECT, HeaderValue, SERVER};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use smalt_admin::Admin;
use smalt_rest::{Body, Deadline, Endpoint, Payload, Peer, Request};
use smalt_store::Env;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

pub(crate) use self::access_log::AccessLog;
use crate::config::Options;

/// The first byte of a TLS connection.
const TLS_HANDSHAKE: u8 = 0x16;

/// Enough for 8 KiB of metadata in the smallest pieces.
const HEADERS: usize = 2100;
const HEADER_BYTES: usize = 128 << 10;

/// How long a connection may wait for, or take over, a request's headers.
const HEADER_TIME: Duration = Duration::from_secs(120);

/// How long a body that was not wanted is read and dropped, in all and between two parts of it.
const DRAIN_TIME: Duration = Duration::from_secs(30);
const DRAIN_PAUSE: Duration = Duration::from_secs(1);

/// How long a server that is stopping waits for the requests in flight.
const STOP_TIME: Duration = Duration::from_secs(30);

type Frames = BoxStream<'static, io::Result<Frame<Bytes>>>;
type Reply = hyper::Response<Either<Full<Bytes>, StreamBody<Frames>>>;

/// What a port serves.
pub(crate) enum Target {
    Service(Arc<Endpoint>),
    Admin(Admin),
}

impl Target {
    fn has_metadata(&self) -> bool {
        matches!(self.name(), "Blob" | "Queue")
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Service(endpoint) => endpoint.service().name,
            Self::Admin(_) => "Admin",
        }
    }
}

pub(crate) struct Front {
    target: Target,
    env: Arc<Env>,
    server_name: HeaderValue,
    idle_time: Duration,
    tls: Option<TlsAcceptor>,
    log: Option<Arc<AccessLog>>,
}

impl Front {
    pub(crate) fn new(
        target: Target,
        env: Arc<Env>,
        options: &Options,
        tls: Option<TlsAcceptor>,
        log: Option<Arc<AccessLog>>,
    ) -> Arc<Self> {
        let service = target.name();
        let server_name = options.program.server_name(service).try_into().expect("the name is ASCII");
        let idle_time = options.listening(service).keep_alive.max(HEADER_TIME);
        Arc::new(Self { target, env, server_name, idle_time, tls, log })
    }

    pub(crate) async fn listen(self: Arc<Self>, listener: TcpListener, mut stopping: watch::Receiver<bool>) {
        let mut connections = JoinSet::new();
        let for_connections = stopping.clone();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => drop(connections.spawn(self.clone().converse(socket, for_connections.clone()))),
                    Err(error) => {
                        // Most likely out of file descriptors, which passes as connections end.
                        tracing::warn!("cannot accept a connection: {error}");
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
    async fn converse(self: Arc<Self>, socket: TcpStream, mut stopping: watch::Receiver<bool>) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let (client, server) = (socket.peer_addr()?.ip().to_canonical(), socket.local_addr()?);
        let peer = Peer { client, server, secure: false, needs_tls: self.tls.is_some() };
        if let Some(tls) = &self.tls {
            let mut first = [0];
            tokio::select! {
                peeked = timeout(HEADER_TIME, socket.peek(&mut first)) => peeked??,
                _ = stopping.changed() => return Ok(()),
            };
            // Anything else is taken for plain HTTP, and gets an answer that says what is wrong.
            if first == [TLS_HANDSHAKE] {
                let stream = timeout(HEADER_TIME, tls.accept(socket)).await??;
                return Box::pin(self.answer(stream, Peer { secure: true, ..peer }, stopping)).await;
            }
        }
        self.answer(socket, peer, stopping).await
    }

    async fn answer(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
        mut stopping: watch::Receiver<bool>,
    ) -> io::Result<()> {
        let cut = Arc::new(Notify::new());
        let service = service_fn(async |request| Ok::<_, Infallible>(self.exchange(request, peer, &cut).await));
        let mut connection = pin!(
            builder(self.target.has_metadata())
                .timer(TokioTimer::new())
                .header_read_timeout(self.idle_time)
                .serve_connection(TokioIo::new(stream), service)
        );
        loop {
            tokio::select! {
                _ = &mut connection => return Ok(()),
                () = cut.notified() => return Ok(()),
                Ok(()) = stopping.changed() => connection.as_mut().graceful_shutdown(),
            }
        }
    }

    async fn exchange(&self, request: hyper::Request<Incoming>, peer: Peer, cut: &Arc<Notify>) -> Reply {
        let (head, incoming) = request.into_parts();
        let log = self.log.as_ref().filter(|_| head.uri.path() != smalt_geo::LINK_PATH);
        let logged = log.map(|log| (log, access_log::begin(peer.client, self.env.clock.real(), &head)));
        // A client that waits for leave to send its body has none on the way, unless that was given.
        let may_be_sending = !incoming.is_end_stream() && !head.headers.contains_key(EXPECT);
        let spellings = spelling::of_metadata(&head.headers, head.extensions).await;
        let mut request = Request::new(head.method, head.uri, head.headers, peer);
        request.spellings = spellings;
        let body = Arc::new(Body::new(incoming.into_data_stream().map_err(io::Error::other).boxed()));

        let response = match &self.target {
            Target::Service(endpoint) => endpoint.serve(request, body.clone()).await,
            Target::Admin(admin) => Box::pin(admin.serve(request, body.clone())).await,
        };
        if may_be_sending && !body.has_ended() {
            tokio::spawn(timeout(DRAIN_TIME, drain(body)));
        }
        let mut reply = Reply::new(match response.payload {
            Payload::Whole(bytes) => Either::Left(Full::new(bytes)),
            Payload::Stream(chunks, deadline) => Either::Right(StreamBody::new(timed(chunks, deadline, cut.clone()))),
        });
        *reply.status_mut() = response.status;
        *reply.headers_mut() = response.headers;
        *reply.extensions_mut() = spelling::for_response(&response.spellings).await;
        reply.headers_mut().insert(SERVER, self.server_name.clone());
        if let Some((log, line)) = logged {
            let declared = || reply.headers().get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
            log.end(line, reply.status(), reply.body().size_hint().exact().or_else(declared));
        }
        reply
    }
}

/// Metadata needs many headers, and their case. Both cost time on every request.
fn builder(has_metadata: bool) -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.half_close(true).max_header_size(HEADER_BYTES);
    if has_metadata {
        builder.preserve_header_case(true).max_headers(HEADERS);
    }
    builder
}

/// Closing a socket with unread bytes resets it, and most clients then never see the refusal that was sent.
async fn drain(body: Arc<Body>) {
    while let Ok(Ok(Some(_))) = timeout(DRAIN_PAUSE, body.next()).await {}
}

/// A reply's body that has the connection cut once its deadline passes. The watch is a task of its own, because a
/// body is not polled while the client is not reading.
fn timed(chunks: BoxStream<'static, smalt_rest::Result<Bytes>>, deadline: Arc<Deadline>, cut: Arc<Notify>) -> Frames {
    let (sending, sent) = oneshot::channel::<()>();
    let watched = deadline.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = watched.passed() => cut.notify_one(),
            _ = sent => {}
        }
    });
    let frames = chunks.map(move |chunk| {
        let _until_dropped = &sending;
        let chunk = chunk.map_err(|error| {
            tracing::error!("a reply was cut short: {}", error.message());
            io::Error::other(error.code().name())
        })?;
        deadline.moved(chunk.len());
        Ok(Frame::data(chunk))
    });
    frames.boxed()
}
