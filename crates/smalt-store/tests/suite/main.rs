//! One suite for every back end. A back end is done when it passes.

mod cache;
mod content;
mod extents;
mod folder;
mod keys;
mod transactions;

use std::sync::Arc;

use smalt_store::{Database, Env, Key, Store, SystemClock};

/// Small enough that pages come and go all the time.
const CACHE_BYTES: usize = 64 << 10;

fn key(text: &str) -> Key {
    text.as_bytes().into()
}

fn store(database: &Database) -> Store {
    database.store("account", Env::seeded(Arc::new(SystemClock::default()), 7))
}

/// Bytes in which no two chunks are alike.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

/// Turns each `async fn(Database)` into one test for each back end.
macro_rules! on_every_back_end {
    ($($case:ident),* $(,)?) => {
        mod memory {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $case() {
                super::$case(smalt_store::Database::in_memory()).await;
            })*
        }

        mod disk {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                super::$case(smalt_store::Database::open(folder.path(), crate::CACHE_BYTES).unwrap()).await;
            })*
        }
    };
}
use on_every_back_end;
