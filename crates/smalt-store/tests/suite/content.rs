use std::ops::Range;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use smalt_store::{Budget, ContentKey, Database, Error, Hold, Loose, Reader, Result, Slice, Store, Transaction};

use crate::{on_every_back_end, pattern, store};

on_every_back_end![
    content_of_any_size_reads_back_in_any_range,
    a_list_joins_slices_and_fills_gaps_with_zeros,
    excerpts_of_excerpts_read_right_and_leak_nothing,
    a_cut_disturbs_neither_a_fork_nor_a_reader,
    a_list_keeps_no_more_than_twice_its_data_however_it_is_cut,
    content_lives_until_its_last_hold_is_released,
    a_reader_outlives_the_release_of_its_content,
    an_upload_is_collected_only_once_it_is_abandoned,
    an_upload_that_is_adopted_while_the_collector_runs_stays,
];

const LARGE: usize = 1_200_000;

pub async fn upload(store: &Store, data: &[u8]) -> Loose {
    let mut upload = store.upload();
    for piece in data.chunks(50_000) {
        upload.write(piece).await.unwrap();
    }
    upload.finish().await.unwrap()
}

pub async fn stage<T>(store: &Store, work: impl Fn(&Transaction) -> T) -> T {
    store.transact(store.key(b't'), async |tx| Ok::<_, Error>(work(&tx))).await.unwrap()
}

async fn adopt(store: &Store, loose: &Loose) -> Hold {
    store.transact(store.key(b't'), async |tx| tx.adopt(loose).await).await.unwrap()
}

pub async fn put(store: &Store, data: &[u8]) -> Hold {
    let uploaded = upload(store, data).await;
    adopt(store, &uploaded).await
}

pub async fn drain(mut reader: Reader) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    while let Some(piece) = reader.next().await? {
        data.extend_from_slice(&piece);
    }
    Ok(data)
}

pub async fn read(store: &Store, hold: Hold, range: Range<usize>) -> Result<Vec<u8>> {
    drain(store.reader(store.pin(), hold.content, range.start as u64..range.end as u64)).await
}

pub async fn list_of(store: &Store, parts: &[Hold]) -> Hold {
    stage(store, |tx| {
        let list = tx.new_list(parts.iter().map(|part| part.content.length).sum());
        let mut start = 0;
        for &part in parts {
            tx.put_slice(&list.content, &Slice::whole(part, start, Bytes::new()));
            start += part.content.length;
        }
        list
    })
    .await
}

/// Collects until nothing is left to do, and counts the rows that remain.
pub async fn rows_after_collection(store: &Store) -> usize {
    for _ in 0..3 {
        store.collect_garbage(Budget::of_batches(usize::MAX)).await.unwrap();
    }
    store.read(async |tx| tx.rows(store.key(0)..store.key(255), usize::MAX).await).await.unwrap().len()
}

async fn content_of_any_size_reads_back_in_any_range(database: Database) {
    let store = store(&database);
    for size in [0, 1, 16_384, 16_385, 65_535, 65_536, 65_537, 262_144, 262_145, 524_288, LARGE] {
        let data = pattern(size);
        let hold = put(&store, &data).await;
        for range in [0..size, size / 3..size / 2, size.saturating_sub(1)..size, size.min(65_536)..size] {
            assert!(read(&store, hold, range.clone()).await.unwrap() == data[range.clone()], "{range:?} of {size}");
        }
    }
}

async fn a_list_joins_slices_and_fills_gaps_with_zeros(database: Database) {
    let store = store(&database);
    let (small, large) = (put(&store, b"abcdef").await, put(&store, &pattern(LARGE)).await);
    let list = stage(&store, |tx| {
        let list = tx.new_list(400_000);
        for start in (2..1202).step_by(2) {
            let hold = tx.hold(small.content);
            tx.put_slice(
                &list.content,
                &Slice { hold, start, offset: 1, length: 2, label: Bytes::new(), origin: None },
            );
        }
        let slice =
            Slice { hold: large, start: 100_000, offset: 70_000, length: 200_000, label: Bytes::new(), origin: None };
        tx.put_slice(&list.content, &slice);
        list
    })
    .await;
    let mut expected = vec![0; 400_000];
    expected[2..1202].copy_from_slice(&b"bc".repeat(600));
    expected[100_000..300_000].copy_from_slice(&pattern(LARGE)[70_000..270_000]);
    for range in [0..400_000, 3..6, 1201..100_001, 299_999..300_001, 350_000..400_000] {
        assert!(read(&store, list, range.clone()).await.unwrap() == expected[range.clone()], "{range:?}");
    }
}

async fn content_lives_until_its_last_hold_is_released(database: Database) {
    let store = store(&database);
    for size in [10, LARGE] {
        let first = put(&store, &pattern(size)).await;
        let second = stage(&store, |tx| tx.hold(first.content)).await;
        let list = list_of(&store, &[second]).await;

        stage(&store, |tx| tx.release(first)).await;
        assert!(rows_after_collection(&store).await > 0);
        assert!(read(&store, list, 0..size).await.unwrap() == pattern(size));

        stage(&store, |tx| tx.release(list)).await;
        assert_eq!(rows_after_collection(&store).await, 0);
        assert!(read(&store, first, 0..size).await.is_err());
    }
}

async fn a_reader_outlives_the_release_of_its_content(database: Database) {
    let store = store(&database);
    let parts = [put(&store, &pattern(LARGE)).await, put(&store, b"tail").await];
    let list = list_of(&store, &parts).await;

    // The reader has found the record but not opened the content when the collector starts.
    let pin = store.pin();
    stage(&store, |tx| tx.release(list)).await;
    let collecting = store.clone();
    let collector = tokio::spawn(async move { rows_after_collection(&collecting).await });
    tokio::task::yield_now().await;
    let reader = store.reader(pin, list.content, 0..list.content.length);
    collector.await.unwrap();

    assert!(drain(reader).await.unwrap() == [&pattern(LARGE)[..], b"tail"].concat());
    assert_eq!(rows_after_collection(&store).await, 0);
}

async fn an_upload_is_collected_only_once_it_is_abandoned(database: Database) {
    let store = store(&database);
    let kept = upload(&store, &pattern(LARGE)).await;
    let mut abandoned = store.upload();
    abandoned.write(&pattern(LARGE)).await.unwrap();
    assert_eq!(rows_after_collection(&store).await, 4);

    drop(abandoned);
    assert_eq!(rows_after_collection(&store).await, 2);
    let hold = adopt(&store, &kept).await;
    drop(kept);
    assert_eq!(rows_after_collection(&store).await, 2, "the hold, and the extent's own row");
    assert!(read(&store, hold, 0..LARGE).await.unwrap() == pattern(LARGE));
}

async fn excerpts_of_excerpts_read_right_and_leak_nothing(database: Database) {
    let store = store(&database);
    let mut expected = [&pattern(100_000)[..], b"tail"].concat();
    let mut list = list_of(&store, &[put(&store, &pattern(100_000)).await, put(&store, b"tail").await]).await;
    for _ in 0..4 {
        let inner = 3..list.content.length - 1;
        let excerpt =
            async |tx: Transaction| Ok::<_, Error>(tx.loosen(tx.excerpt(&list.content, inner.clone()).await?));
        let loose = store.transact(store.key(b't'), excerpt).await.unwrap();
        stage(&store, |tx| tx.release(list)).await;
        rows_after_collection(&store).await;

        list = list_of(&store, &[put(&store, b"head").await, adopt(&store, &loose).await]).await;
        expected = [b"head", &expected[3..expected.len() - 1]].concat();
        assert!(read(&store, list, 0..expected.len()).await.unwrap() == expected);
    }
    stage(&store, |tx| tx.release(list)).await;
    assert_eq!(rows_after_collection(&store).await, 0);
}

async fn a_cut_disturbs_neither_a_fork_nor_a_reader(database: Database) {
    let store = store(&database);
    let list =
        list_of(&store, &[put(&store, b"abc").await, put(&store, b"def").await, put(&store, b"ghi").await]).await;
    let pin = store.pin();
    let slices = store.read(async |tx| tx.all_slices(&list.content, 0..9).await).await.unwrap();
    let reader = store.reader_of_slices(pin, slices, 0..9);
    let fork = store.transact(store.key(b't'), async |tx| tx.fork(&list.content).await).await.unwrap();

    store.transact(store.key(b't'), async |tx| tx.cut_slices(&list.content, 2..7, None).await).await.unwrap();
    assert_eq!(read(&store, list, 0..9).await.unwrap(), b"ab\0\0\0\0\0hi");
    assert_eq!(read(&store, fork, 0..9).await.unwrap(), b"abcdefghi");

    stage(&store, |tx| [list, fork].map(|hold| tx.release(hold))).await;
    rows_after_collection(&store).await;
    assert_eq!(drain(reader).await.unwrap(), b"abcdefghi");
    assert_eq!(rows_after_collection(&store).await, 0);
}

async fn an_upload_that_is_adopted_while_the_collector_runs_stays(database: Database) {
    let store = store(&database);
    let uploaded = upload(&store, &pattern(LARGE)).await;
    // The collector has seen the upload's dead row, and waits for this pin before it looks at the upload's own.
    let (pin, mut collector) = (store.pin(), Box::pin(store.collect_garbage(Budget::of_batches(usize::MAX))));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(50), &mut collector).await.is_err());
    let hold = adopt(&store, &uploaded).await;
    drop((uploaded, pin));
    collector.await.unwrap();
    assert!(read(&store, hold, 0..LARGE).await.unwrap() == pattern(LARGE));
}

async fn a_list_keeps_no_more_than_twice_its_data_however_it_is_cut(database: Database) {
    let (store, mut random) = (store(&database), StdRng::seed_from_u64(1));
    for key in [None, Some(&ContentKey::new(&[7; 32]))] {
        let (list, mut expected) = (stage(&store, |tx| tx.new_list(LARGE as u64)).await, vec![0; LARGE]);
        for step in 0..40 {
            // First ever shorter tails, each of which leaves a little of the one before.
            let start = if step < 20 { step * 5000 } else { random.random_range(0..LARGE) };
            let end = if step < 20 { LARGE } else { random.random_range(start..LARGE) + 1 };
            expected[start..end].copy_from_slice(&pattern(end - start + step)[step..]);
            let mut upload = store.upload_under(key);
            upload.write(&expected[start..end]).await.unwrap();
            let loose = upload.finish().await.unwrap();
            let write = async |tx: Transaction| {
                tx.cut_slices(&list.content, start as u64..end as u64, key).await?;
                tx.put_slice(&list.content, &Slice::whole(tx.adopt(&loose).await?, start as u64, Bytes::new()));
                Ok::<_, Error>(())
            };
            store.transact(store.key(b't'), write).await.unwrap();
            drop(loose);
            rows_after_collection(&store).await;
            assert!(store.extent_bytes().await.unwrap() <= 2 * LARGE as u64, "after step {step}");
        }
        assert!(drain(store.reader(store.pin(), list.content, 0..LARGE as u64).under(key)).await.unwrap() == expected);
        stage(&store, |tx| tx.release(list)).await;
        assert_eq!(rows_after_collection(&store).await, 0);
    }
}
