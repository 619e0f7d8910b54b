//! A commit is one call of a function, which locks, checks and writes.
//!
//! The locks are advisory ones on hashes of the keys, so they protect absent keys too. All are taken in one order, so
//! nobody deadlocks. A commit is never sent twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use smalt_store::{Commit, Error, Outcome, Result, checksum};
use tokio_postgres::error::Severity;

use super::columns::{identities, split};
use super::pool::{Connection, describe, timed};

/// PostgreSQL's table of locks is small. A commit with more keys than this in an account locks the account instead.
pub(super) const KEY_LOCKS: usize = 128;

/// It returns the commit's version, or less than zero the place of a check that failed. A lock is a number times two,
/// plus one if it is exclusive. A change is a value to store, an amount to add, or with neither a delete.
pub(super) fn function(table: &str) -> String {
    format!(
        "CREATE FUNCTION {table}_commit(
         locks int[], checked_heads bytea[], checked_digests bytea[], versions bigint[],
         heads bytea[], digests bytea[], tails bytea[], sums int[], contents bytea[], amounts bigint[]
     ) RETURNS bigint LANGUAGE plpgsql AS $$
     DECLARE
         space int := '{table}'::regclass::oid::int;
         lock int;
         this bigint;
         total bigint;
         change record;
     BEGIN
         FOREACH lock IN ARRAY locks LOOP
             IF lock & 1 = 1 THEN PERFORM pg_advisory_xact_lock(space, lock >> 1);
             ELSE PERFORM pg_advisory_xact_lock_shared(space, lock >> 1);
             END IF;
         END LOOP;
         SELECT place INTO this
         FROM unnest(checked_heads, checked_digests, versions) WITH ORDINALITY checked (head, digest, version, place)
         WHERE checked.version IS DISTINCT FROM
             (SELECT version FROM {table} WHERE head = checked.head AND digest = checked.digest)
         LIMIT 1;
         IF FOUND THEN RETURN -this; END IF;
         this := pg_current_xact_id()::text::bigint;
         FOR change IN
             SELECT * FROM unnest(heads, digests, tails, sums, contents, amounts)
             AS given (head, digest, tail, sum, value, amount)
         LOOP
             IF change.amount IS NOT NULL THEN
                 SELECT ('x' || encode(value, 'hex'))::bit(64)::bigint INTO total FROM {table}
                 WHERE head = change.head AND digest = change.digest;
                 change.value := int8send(nullif(coalesce(total, 0) + change.amount, 0));
             END IF;
             IF change.value IS NULL THEN
                 DELETE FROM {table} WHERE head = change.head AND digest = change.digest;
             ELSE
                 INSERT INTO {table} (head, digest, tail, version, sum, value)
                 VALUES (change.head, change.digest, change.tail, this, change.sum, change.value)
                 ON CONFLICT (head, digest) DO UPDATE
                 SET version = this, sum = excluded.sum, value = excluded.value;
             END IF;
         END LOOP;
         RETURN this;
     END $$"
    )
}

pub(super) fn call(table: &str) -> String {
    format!("SELECT {table}_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)")
}

fn locks(commit: &Commit) -> Vec<i32> {
    let written = commit.writes.iter().map(|(key, _)| key).chain(commit.additions.iter().map(|(key, _)| key));
    let mut accounts = BTreeMap::<_, BTreeMap<&[u8], bool>>::new();
    for (key, writes) in commit.checks.iter().map(|(key, _)| (key, false)).chain(written.map(|key| (key, true))) {
        let account = key.split(|&byte| byte == 0).next().unwrap_or_default();
        *accounts.entry(account).or_default().entry(key).or_default() |= writes;
    }
    let mut locks = BTreeMap::<i32, bool>::new();
    for (account, keys) in accounts {
        let is_wide = keys.len() > KEY_LOCKS;
        for (name, is_exclusive) in keys.into_iter().filter(|_| !is_wide).chain([(account, is_wide)]) {
            *locks.entry((crc_fast::crc32_iscsi(name) >> 2).cast_signed()).or_default() |= is_exclusive;
        }
    }
    locks.into_iter().map(|(number, is_exclusive)| number * 2 + i32::from(is_exclusive)).collect()
}

pub(super) async fn run(connection: Connection, call: Arc<str>, mut commit: Commit) -> Result<Outcome> {
    let statement = timed(connection.prepare_cached(&call)).await?;
    let (checked_heads, checked_digests) = identities(commit.checks.iter().map(|(key, _)| &**key));
    let versions = Vec::from_iter(commit.checks.iter().map(|(_, version)| version.map(u64::cast_signed)));
    let writes = commit.writes.iter().map(|(key, value)| (&**key, value.as_deref(), None));
    let changes =
        Vec::from_iter(writes.chain(commit.additions.iter().map(|(key, amount)| (&**key, None, Some(*amount)))));
    let (heads, digests) = identities(changes.iter().map(|(key, ..)| *key));
    let columns = changes
        .iter()
        .map(|&(key, value, amount)| (split(key).1, value.map(|value| checksum(key, value)), value, amount));
    let (tails, sums, values, amounts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = columns.collect();

    // The rows are read to the end, because only that says that the transaction has committed.
    let rows = connection
        .query(
            &statement,
            &[
                &locks(&commit),
                &checked_heads,
                &checked_digests,
                &versions,
                &heads,
                &digests,
                &tails,
                &sums,
                &values,
                &amounts,
            ],
        )
        .await;
    if rows.is_ok() {
        connection.release();
    }
    match rows.map(|rows| rows[0].get::<_, i64>(0)) {
        Ok(version @ 0..) => Ok(Outcome::Committed(version.cast_unsigned())),
        Ok(failed) => Ok(Outcome::Conflict(commit.checks.swap_remove(failed.unsigned_abs() as usize - 1).0)),
        // A plain error rolls the transaction back. Anything else may have come after its end.
        Err(error) if error.as_db_error().is_some_and(|error| error.parsed_severity() == Some(Severity::Error)) => {
            Err(Error::Unavailable(describe(&error)))
        }
        Err(error) => Err(Error::Unconfirmed(describe(&error))),
    }
}
