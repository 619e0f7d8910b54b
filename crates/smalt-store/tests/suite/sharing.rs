//! Servers that share a database and nothing else.

use std::time::Duration;

use smalt_store::{Database, Error, Hold, Reader, Store, Time};

use crate::content::{drain, list_of, put, rows_after_collection, stage};
use crate::{on_every_back_end, pattern, store};

on_every_back_end![
    content_outlasts_a_reader_on_another_server,
    a_reader_that_was_given_up_for_dead_gets_an_error_and_no_zeros
];

/// Another server that is reading a list, which this one has released.
async fn released_under_a_reader(database: &Database) -> (Store, Database, Reader) {
    let (own, other) = (store(database), Database::new(database.keys.clone(), database.extents.clone()));
    let list: Hold = list_of(&own, &[put(&own, &pattern(100_000)).await]).await;
    let reader = store(&other).reader(store(&other).pin(), list.content, 0..100_000);
    stage(&own, |tx| tx.release(list)).await;
    (own, other, reader)
}

async fn announce(server: &Database, now: Time) {
    server.announce(1, now, server.keys.settled().await.unwrap()).await.unwrap();
}

async fn content_outlasts_a_reader_on_another_server(database: Database) {
    let (own, other, reader) = released_under_a_reader(&database).await;
    // First it has not spoken since the content died, and then it names it.
    other.announce(1, own.env().clock.real(), 0).await.unwrap();
    let rows = rows_after_collection(&own).await;
    announce(&other, own.env().clock.real()).await;
    assert_eq!(rows_after_collection(&own).await, rows);
    assert!(drain(reader).await.unwrap() == pattern(100_000));
    for _ in 0..1000 {
        announce(&other, own.env().clock.real()).await;
        if rows_after_collection(&own).await == 0 {
            return;
        }
    }
    panic!("the content was never collected");
}

async fn a_reader_that_was_given_up_for_dead_gets_an_error_and_no_zeros(database: Database) {
    let (own, other, reader) = released_under_a_reader(&database).await;
    announce(&other, own.env().clock.real() - Duration::from_secs(61)).await;
    assert_eq!(rows_after_collection(&own).await, 0);
    assert!(matches!(drain(reader).await, Err(Error::Damaged(_))));
}
