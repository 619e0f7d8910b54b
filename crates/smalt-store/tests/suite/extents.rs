use smalt_store::{Database, Error};

use crate::on_every_back_end;

on_every_back_end![
    an_extent_is_written_read_in_ranges_and_deleted,
    an_unfinished_extent_can_be_deleted,
    a_large_extent_is_listed_and_reads_across_its_parts
];

async fn an_extent_is_written_read_in_ranges_and_deleted(database: Database) {
    let mut writer = database.extents.create(1).await.unwrap();
    for piece in ["hello", "", " world"] {
        writer.write(piece.into()).await.unwrap();
    }
    writer.finish().await.unwrap();
    assert_eq!(database.extents.read(1, 0..11).await.unwrap(), "hello world");
    assert_eq!(database.extents.read(1, 4..7).await.unwrap(), "o w");
    assert!(matches!(database.extents.read(1, 4..12).await, Err(Error::Damaged(_))));

    database.extents.delete(vec![1, 1, 2]).await.unwrap();
    assert!(matches!(database.extents.read(1, 0..1).await, Err(Error::Damaged(_))));
}

async fn an_unfinished_extent_can_be_deleted(database: Database) {
    database.extents.create(1).await.unwrap().write("half".into()).await.unwrap();
    database.extents.delete(vec![1]).await.unwrap();
    assert!(database.extents.read(1, 0..1).await.is_err());
}

async fn a_large_extent_is_listed_and_reads_across_its_parts(database: Database) {
    let (data, mut writer) =
        (bytes::Bytes::from(crate::pattern(11 << 20)), database.extents.create(0x107).await.unwrap());
    for piece in data.chunks(1 << 20) {
        writer.write(data.slice_ref(piece)).await.unwrap();
    }
    writer.finish().await.unwrap();
    assert!(database.extents.read(0x107, 5_000_000..11_000_000).await.unwrap() == data[5_000_000..11_000_000]);
    assert_eq!(
        (database.extents.list(7).await.unwrap(), database.extents.list(8).await.unwrap()),
        (vec![0x107], vec![])
    );
}
