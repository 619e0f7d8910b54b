//! A service in memory, the same for every input, and requests to it that need no socket.

use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::*;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use smalt_auth::{OtherTokens, Tenant};
use smalt_protocol::{Body, Headers, Payload, Peer, Request};
use smalt_service::{AccountSettings, Accounts, Choices, CommonSettings, Context, Endpoint, Service};
use smalt_store::{Clock, Commit, Database, Env, Key, Row, Site, Sites, Step, Time, Visitor};
use tokio::runtime::Runtime;

pub const BLOB: usize = 0;
pub const QUEUE: usize = 1;
pub const TABLE: usize = 2;
pub const FILE: usize = 3;
pub static SERVICES: [&Service; 4] =
    [&smalt_blob::SERVICE, &smalt_queue::SERVICE, &smalt_table::SERVICE, &smalt_file::SERVICE];

pub const ENTITY: &str = r#"{"PartitionKey":"p","RowKey":"it's","S":"a\u00e9","N":1,"D":1.5,"B":true,"L":"5","L@odata.type":"Edm.Int64","T":"2020-01-02T03:04:05Z","T@odata.type":"Edm.DateTime","X":"AAE=","X@odata.type":"Edm.Binary","G":"11111111-2222-3333-4444-555555555555","G@odata.type":"Edm.Guid"}"#;

/// Lines are a method, a target and headers, with `|` between them.
const CONTENTS: [&[(&str, &str)]; 4] = [
    &[
        ("PUT|docs?restype=container|x-ms-meta-a:b", ""),
        ("PUT|docs/a|x-ms-blob-type:BlockBlob|x-ms-tags:t=1&u=2|x-ms-meta-a:b", "content"),
        ("PUT|docs/a?comp=snapshot", ""),
        ("PUT|docs/a?comp=lease|x-ms-lease-action:acquire|x-ms-lease-duration:60", ""),
        ("PUT|docs/b?comp=block&blockid=AAAA", "block"),
        ("PUT|docs/b?comp=blocklist", "<BlockList><Latest>AAAA</Latest></BlockList>"),
        ("PUT|docs/b?comp=block&blockid=AAAA", "staged"),
        ("PUT|docs/p|x-ms-blob-type:PageBlob|x-ms-blob-content-length:2048", ""),
        ("PUT|docs/p?comp=page|x-ms-page-write:clear|x-ms-range:bytes=512-1023", ""),
    ],
    &[("PUT|jobs", ""), ("POST|jobs/messages", "<QueueMessage><MessageText>text</MessageText></QueueMessage>")],
    &[
        ("POST|Tables", r#"{"TableName":"rows"}"#),
        ("POST|rows", ENTITY),
        ("POST|rows", r#"{"PartitionKey":"q","RowKey":"","N":"1"}"#),
    ],
    &[
        ("PUT|docs?restype=share", ""),
        ("PUT|docs/d?restype=directory", ""),
        ("PUT|docs/d/a|x-ms-type:file|x-ms-content-length:2048", "content"),
        ("PUT|docs?restype=share&comp=snapshot", ""),
        ("PUT|docs/d/a?comp=range|x-ms-write:update|x-ms-range:bytes=600-603", "more"),
    ],
];

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_time().build().expect("a runtime starts"));

pub fn accounts(choices: Choices) -> Accounts {
    let tenant = Tenant { other_tokens: OtherTokens::Unsigned, ..Tenant::default() };
    let mut accounts = Accounts::new(CommonSettings { tenant: tenant.into(), ..CommonSettings::default() });
    accounts.declare("test", vec![b"key".into()], choices, &[]);
    accounts
}

pub fn account() -> Arc<AccountSettings> {
    accounts(Choices::default()).get("test").expect("it is declared")
}

/// Allows everything.
pub static SAS: LazyLock<String> = LazyLock::new(|| {
    let signature = sign("test\nrwdxylacuptfi\nbfqt\nsco\n\n2031-01-01\n\n\n2026-10-06\n\n");
    format!("sv=2026-10-06&ss=bfqt&srt=sco&sp=rwdxylacuptfi&se=2031-01-01&sig={signature}")
});

/// Each service's rows.
pub static ROWS: LazyLock<[Vec<Row>; 4]> = LazyLock::new(|| {
    [BLOB, QUEUE, TABLE, FILE].map(|service| {
        block_on(async {
            let world = World::on(service, Choices::default(), 0);
            for (line, body) in CONTENTS[service] {
                assert!(world.send(line, body.as_bytes()).await.is_accepted(), "{line}");
            }
            let all = vec![Key::default()..Key::from(&[u8::MAX][..])];
            world.database.keys.scan(Vec::new(), all, Rows::default()).await.expect("memory is readable").1.0
        })
    })
});

#[derive(Default)]
struct Rows(Vec<Row>);

impl Visitor for Rows {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> smalt_store::Result<Step> {
        self.0.push((key.into(), Bytes::copy_from_slice(value)));
        Ok(Step::Next)
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

pub fn run<T>(work: impl Future<Output = T>) -> T {
    LazyLock::force(&ROWS);
    block_on(work)
}

pub fn encode(bytes: &[u8]) -> String {
    percent_encode(bytes, NON_ALPHANUMERIC).to_string()
}

pub fn sign(text: &str) -> String {
    encode(BASE64_STANDARD.encode(account().keys.keys[0].sign(text)).as_bytes())
}

pub const NOW: Time = Time(1_893_456_000 * Time::TICKS_PER_SECOND);

struct Still;

impl Clock for Still {
    fn monotonic(&self) -> Duration {
        Duration::ZERO
    }

    fn sleep_until(&self, _: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(std::future::pending())
    }

    fn real(&self) -> Time {
        NOW
    }
}

pub fn env(seed: u64) -> Arc<Env> {
    Env::seeded(Arc::new(Still), seed)
}

pub struct World {
    pub service: &'static Service,
    pub database: Database,
    pub endpoint: Arc<Endpoint>,
    pub env: Arc<Env>,
    /// Whether the stored data is what is being fuzzed, so that a 500 is the right answer.
    pub is_damaged: bool,
}

#[derive(Default)]
pub struct Reply {
    /// Zero if HTTP could not carry the request.
    pub status: u16,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn is_accepted(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

impl World {
    fn on(service: usize, choices: Choices, seed: u64) -> Self {
        let database = Database::in_memory();
        let (service, env) = (SERVICES[service], env(seed));
        let context = Context { accounts: accounts(choices).into(), ..Context::default() };
        let sites = Sites::single(vec![Site::alone(database.clone())]);
        let endpoint = Endpoint::new(service, sites, &env, context.into()).into();
        Self { service, database, endpoint, env, is_damaged: false }
    }

    pub async fn new(service: usize) -> Self {
        let world = Self::on(service, Choices::default(), 1);
        world.store(ROWS[service].clone()).await;
        world
    }

    /// Blob with a hierarchical namespace and soft delete, and the empty file system `docs`.
    pub async fn lake() -> Self {
        let choices =
            Choices { hierarchical_namespace: Some(true), blob_soft_delete_days: Some(1), ..Choices::default() };
        let world = Self::on(BLOB, choices, 1);
        assert!(world.send("PUT|docs?resource=filesystem", b"").await.is_accepted());
        world
    }

    pub async fn store(&self, rows: Vec<Row>) {
        let writes = rows.into_iter().map(|(key, value)| (key, Some(value))).collect();
        self.database.keys.commit(Commit { writes, ..Commit::default() }).await.expect("memory is writable");
    }

    /// With every permission.
    pub async fn send(&self, line: &str, body: &[u8]) -> Reply {
        let (method, rest) = line.split_once('|').expect("a line has a method");
        let (target, headers) = rest.split_once('|').unwrap_or((rest, ""));
        let joint = if target.contains('?') { '&' } else { '?' };
        self.send_bare(&format!("{method}|{target}{joint}{}|{headers}", *SAS), body).await
    }

    pub async fn send_bare(&self, line: &str, body: &[u8]) -> Reply {
        let is_table = std::ptr::eq(self.service, SERVICES[TABLE]);
        let Some(request) = request(line, body.len(), is_table) else { return Reply::default() };
        // In parts of odd sizes, as from a socket.
        let parts = Vec::from_iter(body.chunks(1 + body.len() % 61).map(|part| Ok(Bytes::copy_from_slice(part))));
        let response = self.endpoint.serve(request, Body::new(stream::iter(parts).boxed(), None).into()).await;
        let body = match response.payload {
            Payload::Whole(body) => body,
            Payload::Withheld => panic!("no rule is set"),
            Payload::Stream(chunks, _) => {
                chunks.take(4).fold(Bytes::new(), async |_, chunk| chunk.unwrap_or_default()).await
            }
        };
        let reply = Reply { status: response.status.as_u16(), headers: response.headers, body };
        // A 501 is Azure's answer to a filter with a function.
        assert!(reply.status < 500 || reply.status == 501 || self.is_damaged, "{}", reply.body.escape_ascii());
        if !self.is_damaged {
            check_form(&reply);
        }
        reply
    }
}

fn request(line: &str, length: usize, wants_json: bool) -> Option<Request> {
    let mut parts = line.split('|');
    let (method, uri) = (parts.next()?.parse().ok()?, format!("/test/{}", parts.next()?).parse().ok()?);
    let (mut headers, length) = (Headers::default(), format!("content-length:{length}"));
    for (name, value) in parts.chain([&*length, "x-ms-version:2026-10-06"]).filter_map(|header| header.split_once(':'))
    {
        headers.push(name.parse().ok()?, value.parse().ok()?);
    }
    if wants_json && headers.get("accept").is_none() {
        headers.push(http::header::ACCEPT, http::HeaderValue::from_static("application/json"));
    }
    let peer = Peer {
        client: (Ipv4Addr::LOCALHOST, 1).into(),
        server: (Ipv4Addr::LOCALHOST, 10000).into(),
        secure: true,
        needs_tls: true,
        turned_away: false,
    };
    Some(Request::new(method, uri, headers, peer))
}

pub fn check_form(reply: &Reply) {
    let content_type = reply.headers.get("content-type").map_or(&[][..], |value| value.as_bytes());
    if content_type.starts_with(b"application/json") {
        serde_json::from_slice::<serde_json::Value>(&reply.body).expect("a reply is JSON");
    } else if content_type == b"application/xml" {
        let text = str::from_utf8(&reply.body).expect("a reply is UTF-8");
        assert!(text.chars().all(smalt_protocol::xml::is_allowed));
        let mut reader = quick_xml::Reader::from_str(text);
        while reader.read_event().expect("a reply is XML") != quick_xml::events::Event::Eof {}
    }
}
