//! Keys in PostgreSQL: a table for each service, read by plain queries and written by one function.

mod columns;
mod commit;
mod connect;
mod hosts;
mod pool;
mod read;
pub(crate) mod schema;
mod sharing;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use smalt_store::{Commit, Entry, Error, Found, Key, KeyStore, Outcome, Read, Result, Row, Version};

use self::pool::Connection;
pub(crate) use self::pool::{Postgres, Role};
use self::read::Queries;
use self::sharing::Commits;

#[derive(Clone)]
pub(crate) struct PostgresKeys {
    postgres: Arc<Postgres>,
    queries: Arc<Queries>,
    commits: Arc<Commits>,
    table: Arc<str>,
    /// The transaction of a snapshot.
    lasting: Option<Arc<Connection>>,
}

impl PostgresKeys {
    pub(crate) fn new(postgres: Arc<Postgres>, service: &str) -> Self {
        let table = schema::table(service);
        Self {
            commits: Commits::new(postgres.clone(), &table),
            postgres,
            queries: Queries::of(&table).into(),
            table: table.into(),
            lasting: None,
        }
    }
}

#[async_trait]
impl KeyStore for PostgresKeys {
    async fn read(&self, read: Read) -> Result<Found> {
        if let Some(lasting) = &self.lasting {
            return self.queries.run(lasting, read, false).await;
        }
        let (connection, is_scan) = (self.postgres.connection().await?, read.scan.is_some());
        let found = self.queries.run(&connection, read, is_scan).await?;
        if is_scan {
            connection.roll_back()
        } else {
            connection.release()
        }
        Ok(found)
    }

    async fn read_with_referent(&self, keys: Vec<Key>, prefix: Key) -> Result<(Vec<Option<Entry>>, Option<Row>)> {
        if let Some(lasting) = &self.lasting {
            return self.queries.with_referent(lasting, &keys, &prefix).await;
        }
        let connection = self.postgres.connection().await?;
        let found = self.queries.with_referent(&connection, &keys, &prefix).await?;
        connection.release();
        Ok(found)
    }

    async fn commit(&self, commit: Commit) -> Result<Outcome> {
        if self.lasting.is_some() {
            return Err(Error::ReadOnly);
        }
        self.commits.run(commit).await
    }

    async fn snapshot(&self) -> Result<Arc<dyn KeyStore>> {
        if self.lasting.is_some() {
            return Ok(Arc::new(self.clone()));
        }
        let connection = self.postgres.connection().await?.detach();
        // A transaction has no snapshot until its first query.
        pool::timed(connection.batch_execute(&format!("{}; SELECT", read::BEGIN))).await?;
        Ok(Arc::new(Self { lasting: Some(connection.into()), ..self.clone() }))
    }

    async fn settled(&self) -> Result<Version> {
        Ok(self
            .postgres
            .number("SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint - 1")
            .await?
            .cast_unsigned())
    }

    async fn bytes(&self) -> Result<u64> {
        Ok(self.postgres.number(&format!("SELECT pg_total_relation_size('{}')", self.table)).await?.cast_unsigned())
    }

    fn format(&self) -> u32 {
        self.postgres.format.load(Relaxed)
    }

    async fn set_format(&self) -> Result<()> {
        schema::set_format(&self.postgres).await
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn health(&self) -> Result<()> {
        self.postgres.pulse.health()
    }
}
