//! What only a store on disk does.

use std::fs;
use std::path::{Path, PathBuf};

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
