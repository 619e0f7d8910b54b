//! What only a store on disk does.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use smalt_store::{Database, Error, OpenError, Outcome};

use crate::content::{put, read, rows_after_collection, upload};
use crate::keys::{commit, get};
use crate::{pattern, store};

fn extent_files(folder: &Path) -> Vec<PathBuf> {
    let entries = |path: PathBuf| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    entries(folder.join("extents")).flat_map(entries).collect()
}

fn flip_byte(file: &Path, find: impl Fn(&[u8]) -> usize) {
    let mut bytes = fs::read(file).unwrap();
    let at = find(&bytes);
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn keys_content_and_versions_outlast_the_process() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("made/on/demand");
    let database = Database::open(&path, crate::CACHE_BYTES).unwrap();
    let hold = put(&store(&database), &pattern(300_000)).await;
    commit(&database, &[], &[("kept", Some("1"))]).await;
    let Outcome::Committed(last) = commit(&database, &[], &[("gone", None)]).await else { panic!() };
    drop(database);

    let database = Database::open(&path, crate::CACHE_BYTES).unwrap();
    assert_eq!(get(&database, "kept").await.unwrap().unwrap().value, "1");
    assert!(read(&store(&database), hold, 0..300_000).await.unwrap() == pattern(300_000));
    assert!(matches!(commit(&database, &[], &[("a", None)]).await, Outcome::Committed(next) if next > last));
}

#[test]
fn a_folder_in_use_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Database::open(folder.path(), crate::CACHE_BYTES).unwrap();
    assert!(matches!(Database::open(folder.path(), crate::CACHE_BYTES), Err(OpenError::Locked(_))));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("format"), "999\n").unwrap();
    assert!(
        matches!(Database::open(folder.path(), crate::CACHE_BYTES), Err(OpenError::UnknownFormat { found, .. }) if found == "999")
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn an_upload_that_was_never_adopted_is_removed_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    upload(&store(&Database::open(folder.path(), crate::CACHE_BYTES).unwrap()), &pattern(300_000)).await;
    assert_eq!(extent_files(folder.path()).len(), 1);

    assert_eq!(rows_after_collection(&store(&Database::open(folder.path(), crate::CACHE_BYTES).unwrap())).await, 0);
    assert_eq!(extent_files(folder.path()).len(), 0);
}

#[tokio::test]
async fn a_damaged_chunk_is_an_error_and_the_others_stay_readable() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(&Database::open(folder.path(), crate::CACHE_BYTES).unwrap());
    let hold = put(&store, &pattern(300_000)).await;
    flip_byte(&extent_files(folder.path())[0], |_| 70_000);
    assert!(matches!(read(&store, hold, 0..300_000).await, Err(Error::Damaged(_))));
    assert!(read(&store, hold, 0..65_536).await.unwrap() == pattern(65_536));
}

#[tokio::test]
async fn a_damaged_record_is_an_error_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    commit(
        &Database::open(folder.path(), crate::CACHE_BYTES).unwrap(),
        &[],
        &[("hurt", Some("needle")), ("whole", Some("hay"))],
    )
    .await;
    flip_byte(&folder.path().join("keys.sqlite"), |bytes| bytes.windows(6).position(|at| at == b"needle").unwrap());

    let database = Database::open(folder.path(), crate::CACHE_BYTES).unwrap();
    assert!(matches!(get(&database, "hurt").await, Err(Error::Damaged(what)) if what.contains("hurt")));
    assert_eq!(get(&database, "whole").await.unwrap().unwrap().value, "hay");
}

fn packs(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder.join("packs")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn large(number: usize) -> String {
    format!("<{number:03}>").repeat(20_000)
}

/// Leaves one pack with 100 large values.
async fn fill_a_pack(folder: &Path) -> PathBuf {
    let database = Database::open(folder, 0).unwrap();
    for number in 0..100 {
        commit(&database, &[], &[(&format!("k{number}"), Some(&large(number)))]).await;
    }
    drop(database);
    assert!(folder.join("keys.sqlite").metadata().unwrap().len() < 100_000, "the values are written once");
    packs(folder).pop().unwrap()
}

async fn delete_all_but_ten(database: &Database) {
    for number in 10..100 {
        commit(database, &[], &[(&format!("k{number}"), None)]).await;
    }
}

async fn wait_until(is_done: impl Fn() -> bool) {
    let done = async {
        while !is_done() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), done).await.unwrap();
}

#[tokio::test]
async fn a_pack_that_is_mostly_dead_goes_once_no_snapshot_needs_it() {
    let folder = tempfile::tempdir().unwrap();
    let pack = fill_a_pack(folder.path()).await;
    let database = Database::open(folder.path(), 0).unwrap();
    let before = database.seen_through(database.keys.snapshot().await.unwrap());
    delete_all_but_ten(&database).await;
    wait_until(|| folder.path().join("keys.sqlite-wal").metadata().unwrap().len() > 1_000_000).await;
    assert!(get(&before, "k50").await.unwrap().unwrap().value == large(50));

    drop(before);
    wait_until(|| !pack.exists()).await;
    assert!(get(&database, "k5").await.unwrap().unwrap().value == large(5));
    assert_eq!(get(&database, "k50").await.unwrap(), None);
}

#[tokio::test]
async fn damage_in_a_pack_costs_only_the_value_that_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let pack = fill_a_pack(folder.path()).await;
    flip_byte(&pack, |bytes| bytes.windows(5).position(|at| at == b"<003>").unwrap());
    // The first record's table.
    flip_byte(&pack, |_| 20);
    let database = Database::open(folder.path(), 0).unwrap();
    let check = async || {
        assert!(matches!(get(&database, "k3").await, Err(Error::Damaged(what)) if what.contains("k3")));
        for number in [0, 4] {
            assert!(get(&database, &format!("k{number}")).await.unwrap().unwrap().value == large(number));
        }
    };
    check().await;
    delete_all_but_ten(&database).await;
    wait_until(|| !pack.exists()).await;
    check().await;
}

#[tokio::test]
async fn a_start_without_one_of_its_packs_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let pack = fill_a_pack(folder.path()).await;
    fs::remove_file(&pack).unwrap();
    assert!(Database::open(folder.path(), 0).is_err_and(|error| error.to_string().contains("is gone")));
    fs::write(pack, "").unwrap();
    assert!(matches!(get(&Database::open(folder.path(), 0).unwrap(), "k1").await, Err(Error::Damaged(_))));
}

#[tokio::test]
async fn a_pack_stays_if_the_log_loses_the_transaction_that_emptied_it() {
    let folder = tempfile::tempdir().unwrap();
    fill_a_pack(folder.path()).await;
    let (database, log) = (Database::open(folder.path(), 0).unwrap(), folder.path().join("keys.sqlite-wal"));
    let snapshot = database.keys.snapshot().await.unwrap();
    delete_all_but_ten(&database).await;
    wait_until(|| log.metadata().unwrap().len() > 1_000_000).await;
    commit(&database, &[], &[("later", Some("1"))]).await;
    fs::File::options().write(true).open(&log).unwrap().set_len(900_000).unwrap();
    wait_until(|| log.metadata().unwrap().len() == 0).await;
    drop((snapshot, database));
    assert!(get(&Database::open(folder.path(), 0).unwrap(), "k9").await.unwrap().unwrap().value == large(9));
}
