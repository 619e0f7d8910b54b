mod clock;
mod reply;
mod request;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use smalt::Server;
use smalt_store::{Clock, Env};
use tempfile::TempDir;

pub use self::clock::TestClock;
pub use self::reply::Reply;
pub use self::request::{Request, encode, sign};

pub const KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
pub const OTHER_KEY: &str = "b3RoZXIga2V5";
pub const VERSION: &str = "2026-10-06";

/// Serves the accounts `test`, whose settings the test chooses, and `other`.
pub struct TestServer {
    pub clock: Arc<TestClock>,
    server: Server,
    config: String,
    folder: Option<TempDir>,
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
        let folder = tempfile::tempdir().unwrap();
        Self::launch(config(&format!("location = {:?}\n{settings}", folder.path()), ""), Some(folder), Arc::default())
            .await
    }

    async fn launch(config: String, folder: Option<TempDir>, clock: Arc<TestClock>) -> Self {
        // A seed that is used twice on one store would give the same ids again.
        let env = Env::seeded(clock.clone(), clock.real().0.cast_unsigned());
        Self { server: Server::start(&toml::from_str(&config).unwrap(), env).await.unwrap(), clock, config, folder }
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

    /// How many files hold blob content.
    pub fn extent_files(&self) -> usize {
        let folders = std::fs::read_dir(self.folder.as_ref().unwrap().path().join("blob.smalt/extents")).unwrap();
        folders.map(|folder| std::fs::read_dir(folder.unwrap().path()).unwrap().count()).sum()
    }

    /// The certificate of the server's own authority, if it speaks TLS.
    fn authority(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.path().join("tls.smalt/authority.pem")).filter(|file| file.exists())
    }

    pub fn address(&self, service: &str) -> SocketAddr {
        self.server.addresses().find(|(name, _)| *name == service).unwrap().1
    }

    /// A request such as `"PUT /docs/a?comp=lease"`, to the account `test`.
    pub fn blob(&self, line: &str) -> Request {
        Request::new(self, "Blob", line)
    }

    pub fn queue(&self, line: &str) -> Request {
        Request::new(self, "Queue", line)
    }

    pub fn table(&self, line: &str) -> Request {
        Request::new(self, "Table", line).header("Accept", "application/json;odata=minimalmetadata")
    }

    /// The time this many seconds from now, in ISO 8601.
    pub fn iso_in(&self, seconds: i64) -> String {
        jiff::Timestamp::from_second(self.clock.real().seconds() + seconds).unwrap().to_string()
    }

    /// Likewise as an HTTP date.
    pub fn date_in(&self, seconds: i64) -> String {
        let time = jiff::Timestamp::from_second(self.clock.real().seconds() + seconds).unwrap();
        time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
    }
}

fn config(settings: &str, account: &str) -> String {
    format!(
        "silent = true\nblob_port = 0\nqueue_port = 0\ntable_port = 0\n{settings}\n\
         [accounts.test]\nkeys = [{KEY:?}]\n{account}\n[accounts.other]\nkeys = [{OTHER_KEY:?}]"
    )
}
