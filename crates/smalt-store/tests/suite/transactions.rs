use std::sync::atomic::{AtomicU32, Ordering};

use smalt_store::{Database, Env, Error, Key, Store};

use crate::{on_every_back_end, store};

on_every_back_end![
    concurrent_increments_all_count,
    writers_of_one_key_share_commits_and_each_sees_those_before,
    a_convoy_goes_on_without_those_who_leave,
    failed_work_writes_nothing,
    reads_from_two_snapshots_are_repeated_if_they_disagree,
    accounts_do_not_see_each_other,
    additions_never_conflict_and_a_counter_at_zero_is_absent,
    a_key_is_reserved_once_at_a_time,
];

async fn set(store: &Store, tag: u8, value: u64) {
    let put = async |tx: smalt_store::Transaction| {
        tx.put(store.key(tag), &value);
        Ok::<_, Error>(())
    };
    store.transact(store.key(tag), put).await.unwrap();
}

async fn get(store: &Store, tag: u8) -> Option<u64> {
    store.read(async |tx| tx.get(store.key(tag)).await).await.unwrap()
}

async fn concurrent_increments_all_count(database: Database) {
    let store = store(&database);
    let mut writers = tokio::task::JoinSet::new();
    for writer in 0..200 {
        let store = store.clone();
        writers.spawn(async move {
            // Each names a different subject, so they meet only through their checks.
            let increment = store.transact(Key::default().number(writer), async |tx| {
                let count: Option<u64> = tx.get(store.key(b'n')).await?;
                tx.put(store.key(b'n'), &(count.unwrap_or(0) + 1));
                Ok::<_, Error>(())
            });
            increment.await.unwrap();
        });
    }
    writers.join_all().await;
    assert_eq!(get(&store, b'n').await, Some(200));
}

async fn failed_work_writes_nothing(database: Database) {
    let store = store(&database);
    let refused = store.transact(store.key(b'a'), async |tx| {
        tx.put(store.key(b'a'), &1u64);
        Err::<(), _>(Error::Engine("refused".into()))
    });
    assert!(refused.await.is_err());
    assert_eq!(get(&store, b'a').await, None);
}

async fn reads_from_two_snapshots_are_repeated_if_they_disagree(database: Database) {
    let store = store(&database);
    let attempts = AtomicU32::new(0);
    let seen = store.read(async |tx| {
        let first: Option<u64> = tx.get(store.key(b'a')).await?;
        if attempts.fetch_add(1, Ordering::Relaxed) == 0 {
            set(&store, b'a', 1).await;
            set(&store, b'b', 1).await;
        }
        Ok::<_, Error>((first, tx.get::<u64>(store.key(b'b')).await?))
    });
    assert_eq!(seen.await.unwrap(), (Some(1), Some(1)));
}

async fn accounts_do_not_see_each_other(database: Database) {
    let [short, long] = ["abc", "abcd"].map(|account| database.store(account.into(), Env::system()));
    set(&long, b'a', 1).await;
    assert_eq!(short.read(async |tx| tx.rows(short.key(0)..short.key(255), 9).await).await.unwrap(), []);
    assert_eq!(get(&long, b'a').await, Some(1));
}

async fn additions_never_conflict_and_a_counter_at_zero_is_absent(database: Database) {
    let store = store(&database);
    let add = async |amount| {
        let add = async |tx: smalt_store::Transaction| {
            tx.add(store.key(b'n'), amount);
            Ok::<_, Error>(())
        };
        store.transact_uncontended(add).await.unwrap();
    };
    let counter = async || store.read(async |tx| tx.get_all(vec![store.key(b'n')]).await).await.unwrap().remove(0);
    tokio::join!(add(1), add(20), add(300));
    assert_eq!(smalt_store::count(counter().await.as_deref()), 321);
    add(-321).await;
    assert_eq!(counter().await, None);
}

async fn a_key_is_reserved_once_at_a_time(database: Database) {
    let store = store(&database);
    let (mut first, mut second) = (store.reservation(), store.reservation());
    assert!(first.reserve(b"a") && !second.reserve(b"a") && second.reserve(b"b"));
    drop(first);
    assert!(second.reserve(b"a"));
}

/// Gives the count that it has stored, along with a row of that number. Some writers scan, and some are refused.
async fn count_on(store: &Store, writer: u64) -> Result<u64, Error> {
    let increment = async |tx: smalt_store::Transaction| {
        let count: u64 = tx.get(store.key(b'n')).await?.unwrap_or(0);
        // So that the others queue up, on any engine.
        tokio::task::yield_now().await;
        if writer % 40 == 7 {
            assert_eq!(tx.all_rows(store.key(b'r').prefix_range()).await?.len() as u64, count);
        }
        tx.put(store.key(b'n'), &(count + 1));
        tx.put(store.key(b'r').number(count), &writer);
        if writer % 40 == 9 { Err(Error::NoRoom) } else { Ok(count + 1) }
    };
    store.transact(store.key(b'n'), increment).await
}

async fn writers_of_one_key_share_commits_and_each_sees_those_before(database: Database) {
    let (store, other) = (store(&database), store(&Database::new(database.keys.clone(), database.extents.clone())));
    // The other has turns of its own, as another server does.
    let writers = (0..200).map(|writer| count_on(if writer % 50 == 0 { &other } else { &store }, writer));
    let mut counts = Vec::from_iter(futures_util::future::join_all(writers).await.into_iter().flatten());
    counts.sort_unstable();
    assert_eq!((counts, get(&store, b'n').await), (Vec::from_iter(1..=195), Some(195)));
}

async fn a_convoy_goes_on_without_those_who_leave(database: Database) {
    let store = store(&database);
    let write = async |polls: usize| {
        let mut counting = std::pin::pin!(count_on(&store, 0));
        let mut left = polls;
        std::future::poll_fn(|context| match counting.as_mut().poll(context) {
            std::task::Poll::Pending if left > 0 => {
                left -= 1;
                std::task::Poll::Pending
            }
            outcome => std::task::Poll::Ready(outcome.is_ready()),
        })
        .await
    };
    let writers = (0..100).map(|writer| write(if writer % 2 == 0 { usize::MAX } else { writer % 7 }));
    let answered =
        futures_util::future::join_all(writers).await.into_iter().filter(|&is_answered| is_answered).count() as u64;
    assert!(answered >= 50 && database.commits() < 25, "{answered} answers in {} commits", database.commits());
    assert!((answered..=100).contains(&(count_on(&store, 7).await.unwrap() - 1)));
}
