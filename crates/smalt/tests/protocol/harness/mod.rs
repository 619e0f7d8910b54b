mod clock;
mod reply;
mod request;
mod tls;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use smalt::internal::Instance;
use smalt_store::{Clock, Env};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

pub use self::clock::TestClock;
pub use self::reply::Reply;
pub use self::request::{Request, encode, sign};

pub const KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
pub const OTHER_KEY: &str = "b3RoZXIga2V5";
pub const ADMIN_TOKEN: &str = "admin token";
pub const VERSION: &str = "2026-10-06";

/// Serves the accounts `test`, whose settings the test chooses, and `other`.
pub struct TestServer {
    pub clock: Arc<TestClock>,
    server: Instance,
    config: String,
    folder: Option<TempDir>,
    /// In PEM, once a test has asked for HTTPS.
    trusted: OnceLock<String>,
}

impl TestServer {
    pub async fn start() -> Self {
        Self::with("", "").await
    }

    /// `settings` go at the top of the configuration file, and `account` in the section of `test`.
    pub async fn with(settings: &str, account: &str) -> Self {
        Self::launch(config(&format!("in_memory = true\n{settings}"), account), None, Arc::default()).await
    }

    pub async fn on_disk() -> Self {
        Self::on_disk_with("").await
    }

    pub async fn on_disk_with(settings: &str) -> Self {
        Self::in_folder(tempfile::tempdir().unwrap(), settings, "").await
    }

    /// Starts on a folder that may hold data already.
    pub async fn in_folder(folder: TempDir, settings: &str, account: &str) -> Self {
        Self::launch(
            config(&format!("location = {:?}\n{settings}", folder.path()), account),
            Some(folder),
            Arc::default(),
        )
        .await
    }

    /// Stops cleanly, and gives the folder.
    pub async fn stop(self) -> TempDir {
        self.server.stop().await;
        self.folder.unwrap()
    }

    /// A second server, whose clock is a second ahead.
    pub async fn secondary_of(primary: &Self, secret: &str) -> Self {
        let settings =
            format!("in_memory = true\ngeo_secret = {secret:?}\nsecondary_of = 'http://{}'", primary.address("Admin"));
        let clock = Arc::<TestClock>::default();
        clock.advance(1);
        Self::launch(config(&settings, ""), None, clock).await
    }

    async fn launch(config: String, folder: Option<TempDir>, clock: Arc<TestClock>) -> Self {
        // A seed that is used twice on one store would give the same ids again.
        let env = Env::seeded(clock.clone(), clock.real().0.cast_unsigned());
        Self {
            server: Instance::start(&toml::from_str(&config).unwrap(), env).await.unwrap(),
            clock,
            config,
            folder,
            trusted: OnceLock::new(),
        }
    }

    /// Restarts with one text of the configuration file in place of another.
    pub async fn restart_with(self, old: &str, new: &str) -> Self {
        Self { config: self.config.replace(old, new), ..self }.restart().await
    }

    pub async fn restart(self) -> Self {
        self.server.stop().await;
        self.clock.advance(1);
        Self::launch(self.config, self.folder, self.clock).await
    }

    /// Runs the sweeps and the collector to their end.
    pub async fn settle(&self) {
        self.server.settle().await;
    }

    /// Has the server check all of its records and references.
    pub async fn assert_sound(&self) {
        let mut findings = String::new();
        self.admin("GET /verify")
            .header("Connection", "close")
            .open()
            .await
            .read_to_string(&mut findings)
            .await
            .unwrap();
        assert!(findings.contains(r#""done":true"#) && !findings.contains(r#""fault"#), "{findings}");
    }

    /// How many files hold blob content.
    pub fn extent_files(&self) -> usize {
        self.extent_files_in("blob")
    }

    pub fn extent_files_in(&self, database: &str) -> usize {
        let folders =
            std::fs::read_dir(self.folder.as_ref().unwrap().path().join(format!("{database}.smalt/extents"))).unwrap();
        folders.map(|folder| std::fs::read_dir(folder.unwrap().path()).unwrap().count()).sum()
    }

    /// The certificate of the server's own authority, if requests are to speak TLS.
    fn authority(&self) -> Option<String> {
        let kept = || std::fs::read_to_string(self.folder.as_ref()?.path().join("tls.smalt/authority.pem")).ok();
        self.trusted.get().cloned().or_else(kept)
    }

    /// A token of the token endpoint. From then on, requests speak TLS.
    pub async fn token_for(&self, identity: &str, resource: &str) -> String {
        if self.trusted.get().is_none() {
            let authority = self.admin("GET /authority").await.is(200).json();
            self.trusted.get_or_init(|| authority["certificate"].as_str().unwrap().into());
        }
        let asked = serde_json::json!({ "identity": identity, "resource": resource });
        self.admin("POST /tokens").json(asked).await.is(200).json()["token"].as_str().unwrap().into()
    }

    pub async fn token(&self, identity: &str) -> String {
        self.token_for(identity, "https://storage.azure.com").await
    }

    pub fn address(&self, service: &str) -> SocketAddr {
        let admin = self.server.admin_address().map(|address| ("Admin", address));
        self.server.addresses().chain(admin).find(|(name, _)| *name == service).unwrap().1
    }

    /// A request such as `"PUT /docs/a?comp=lease"`, to the account `test`.
    pub fn blob(&self, line: &str) -> Request {
        Request::new(self, "Blob", line)
    }

    pub fn file(&self, line: &str) -> Request {
        Request::new(self, "File", line)
    }

    pub fn queue(&self, line: &str) -> Request {
        Request::new(self, "Queue", line)
    }

    pub fn table(&self, line: &str) -> Request {
        Request::new(self, "Table", line).header("Accept", "application/json;odata=minimalmetadata")
    }

    pub fn admin(&self, line: &str) -> Request {
        Request::new(self, "Admin", line).root("").bearer(ADMIN_TOKEN)
    }

    /// The time this many seconds from now, in ISO 8601.
    pub fn iso_in(&self, seconds: i64) -> String {
        jiff::Timestamp::from_second(self.clock.real().seconds() + seconds).unwrap().to_string()
    }

    /// The time this many seconds from now, as an HTTP date.
    pub fn date_in(&self, seconds: i64) -> String {
        let time = jiff::Timestamp::from_second(self.clock.real().seconds() + seconds).unwrap();
        time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
    }
}

fn config(settings: &str, account: &str) -> String {
    format!(
        "silent = true\nblob_port = 0\nqueue_port = 0\ntable_port = 0\nfile_port = 0\nadmin_port = 0\nadmin_token = {ADMIN_TOKEN:?}\n{settings}\n\
         [accounts.test]\nkeys = [{KEY:?}]\n{account}\n[accounts.other]\nkeys = [{OTHER_KEY:?}]"
    )
}
