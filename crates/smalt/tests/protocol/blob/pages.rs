use rand::prelude::*;

use super::{create, snapshot, with_container};
use crate::harness::{Reply, Request, TestServer};

fn write(smalt: &TestServer, first: usize, count: usize, byte: u8) -> Request {
    let request = smalt
        .blob("PUT /docs/disk?comp=page")
        .header("x-ms-range", format!("bytes={}-{}", first * 512, (first + count) * 512 - 1));
    if byte == 0 {
        request.header("x-ms-page-write", "clear")
    } else {
        request.header("x-ms-page-write", "update").body(vec![byte; count * 512])
    }
}

/// The numbers of the pages in the ranges of one kind.
fn pages_in(reply: &Reply, kind: &str) -> Vec<usize> {
    let bounds = |range: String| {
        range.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse::<usize>().ok()).collect::<Vec<_>>()
    };
    reply.all(kind).into_iter().map(bounds).flat_map(|bounds| bounds[0] / 512..=bounds[1] / 512).collect()
}

#[tokio::test]
async fn content_ranges_and_differences_agree_with_a_model() {
    const PAGES: usize = 100;
    let smalt = with_container().await;
    let mut random = StdRng::seed_from_u64(1);
    create(&smalt, "disk", "PageBlob").header("x-ms-blob-content-length", PAGES * 512).await.is(201);
    let mut model = [0u8; PAGES];
    for _ in 0..30 {
        let (earlier, then, mut touched) = (snapshot(&smalt, "disk").await, model, [false; PAGES]);
        for _ in 0..4 {
            let first = random.random_range(0..PAGES);
            let (count, byte) = (random.random_range(1..=(PAGES - first).min(50)), random.random_range(0..4));
            write(&smalt, first, count, byte).await.is(201);
            model[first..first + count].fill(byte);
            touched[first..first + count].fill(true);
        }
        smalt.settle().await;
        let get = |query: &str| smalt.blob(&format!("GET /docs/disk?{query}"));
        let select = |wanted: &dyn Fn(usize) -> bool| (0..PAGES).filter(|&page| wanted(page)).collect::<Vec<_>>();
        assert!(get("").await.body == model.map(|byte| [byte; 512]).concat());
        assert!(get(&format!("snapshot={earlier}")).await.body == then.map(|byte| [byte; 512]).concat());
        assert_eq!(pages_in(&get("comp=pagelist").await, "PageRange"), select(&|page| model[page] > 0));
        let difference = get(&format!("comp=pagelist&prevsnapshot={earlier}")).await;
        assert_eq!(pages_in(&difference, "PageRange"), select(&|page| touched[page] && model[page] > 0));
        assert_eq!(pages_in(&difference, "ClearRange"), select(&|page| touched[page] && model[page] == 0));
    }
}

#[tokio::test]
async fn pages_are_aligned_bounded_and_listed_in_pages() {
    let smalt = with_container().await;
    let sized = |size: u64| create(&smalt, "disk", "PageBlob").header("x-ms-blob-content-length", size);
    sized(513).await.fails(400, "InvalidHeaderValue");
    sized((8 << 40) + 512).await.is(413);
    sized(2048).await.is(201);
    write(&smalt, 0, 1, 1).header("x-ms-range", "bytes=1-512").await.fails(400, "InvalidHeaderValue");
    write(&smalt, 4, 1, 1).await.fails(416, "InvalidPageRange");
    for page in [0, 1, 3] {
        write(&smalt, page, 1, 1).await.is(201);
    }
    let first = smalt.blob("GET /docs/disk?comp=pagelist&maxresults=1").await;
    let second = smalt.blob("GET /docs/disk?comp=pagelist").query("marker", &first.all("NextMarker")[0]).await;
    assert_eq!([pages_in(&first, "PageRange"), pages_in(&second, "PageRange")], [&[0, 1][..], &[3]]);

    for size in [512, 2048] {
        smalt.blob("PUT /docs/disk?comp=properties").header("x-ms-blob-content-length", size).await.is(200);
    }
    assert!(smalt.blob("GET /docs/disk").await.body == [[1; 512], [0; 512], [0; 512], [0; 512]].concat());
    let before = snapshot(&smalt, "disk").await;
    sized(2048).await.is(201);
    smalt.blob("GET /docs/disk?comp=pagelist").query("prevsnapshot", before).await.fails(409, "BlobOverwritten");
}

#[tokio::test]
async fn a_sequence_number_guards_writes() {
    let smalt = with_container().await;
    create(&smalt, "disk", "PageBlob")
        .header("x-ms-blob-content-length", 512)
        .header("x-ms-blob-sequence-number", 5)
        .await
        .is(201);
    let set = |action| smalt.blob("PUT /docs/disk?comp=properties").header("x-ms-sequence-number-action", action);
    set("max").header("x-ms-blob-sequence-number", 3).await.has("x-ms-blob-sequence-number", "5");
    set("increment").await.has("x-ms-blob-sequence-number", "6");
    write(&smalt, 0, 1, 1).header("x-ms-if-sequence-number-lt", 6).await.fails(412, "SequenceNumberConditionNotMet");
    write(&smalt, 0, 1, 1).header("x-ms-if-sequence-number-le", 6).await.is(201);
    set("update").header("x-ms-blob-sequence-number", i64::MAX).await.is(200);
    set("increment").await.fails(409, "SequenceNumberIncrementTooLarge");
}
