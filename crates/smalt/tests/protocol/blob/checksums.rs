use base64::prelude::*;
use md5::Digest;

use super::{pattern, put, stage, with_container};

const FORMAT: &str = "XSM/1.0; properties=crc64";

fn crc64(data: &[u8]) -> [u8; 8] {
    crc_fast::crc64_nvme(data).to_le_bytes()
}

fn framed(data: &[u8], segment_bytes: usize) -> Vec<u8> {
    let segments = data.chunks(segment_bytes).zip(1u16..);
    let segments: Vec<_> = segments
        .map(|(data, number)| {
            [&number.to_le_bytes()[..], &(data.len() as u64).to_le_bytes(), data, &crc64(data)].concat()
        })
        .collect();
    let length = 13 + segments.concat().len() as u64 + 8;
    [&[1][..], &length.to_le_bytes(), &[1, 0], &(segments.len() as u16).to_le_bytes(), &segments.concat(), &crc64(data)]
        .concat()
}

#[tokio::test]
async fn checksums_are_checked_on_the_way_in_and_a_mismatch_stores_nothing() {
    let smalt = with_container().await;
    let (md5, crc) = (
        BASE64_STANDARD.encode(md5::Md5::digest("123456789")),
        BASE64_STANDARD.encode(0xAE8B_1486_0A79_9888u64.to_le_bytes()),
    );
    put(&smalt, "a", "12345678X").header("Content-MD5", &md5).await.fails(400, "Md5Mismatch");
    put(&smalt, "a", "12345678X").header("x-ms-content-crc64", &crc).await.fails(400, "Crc64Mismatch");
    put(&smalt, "a", "123456789")
        .header("Content-MD5", &md5)
        .header("x-ms-content-crc64", &crc)
        .await
        .fails(400, "BothCrc64AndMd5HeaderPresent");
    put(&smalt, "a", "123456789").header("Content-MD5", "AAAA").await.fails(400, "InvalidMd5");
    smalt.blob("GET /docs/a").await.is(404);

    put(&smalt, "a", "123456789").await.has("Content-MD5", &md5).has("x-ms-content-crc64", &crc);
    let block = || stage(&smalt, "b", "AAAA").body("123456789");
    block().await.has("x-ms-content-crc64", &crc).lacks("Content-MD5");
    block().header("Content-MD5", &md5).await.has("Content-MD5", &md5).has("x-ms-content-crc64", &crc);
    block().header("Content-MD5", &md5).header("x-ms-version", "2026-06-06").await.lacks("x-ms-content-crc64");
    block().header("x-ms-version", "2018-11-09").await.has("Content-MD5", &md5).lacks("x-ms-content-crc64");

    put(&smalt, "c", "0123456789").await.is(201);
    let get = |asked| smalt.blob("GET /docs/c").header("x-ms-range", "bytes=1-").header(asked, true);
    get("x-ms-range-get-content-md5").await.has("Content-MD5", &md5);
    get("x-ms-range-get-content-crc64").await.has("x-ms-content-crc64", &crc);
    get("x-ms-range-get-content-md5").without("x-ms-range").await.is(400);
}

#[tokio::test]
async fn a_structured_body_is_unframed_checked_and_framed_again() {
    let smalt = with_container().await;
    let data = pattern(5 << 20);
    let upload = |body: Vec<u8>, length: usize| {
        put(&smalt, "a", body).header("x-ms-structured-body", FORMAT).header("x-ms-structured-content-length", length)
    };
    let sound = framed(b"abcdef", 4);
    for at in 0..sound.len() {
        let mut damaged = sound.clone();
        damaged[at] ^= 1;
        upload(damaged, 6).await.is(400);
    }
    upload(sound.clone(), 5).await.is(400);
    upload(sound, 7).await.is(400);
    smalt.blob("GET /docs/a").await.is(404);

    upload(framed(&data, 100_003), data.len()).await.is(201).has("x-ms-structured-body", FORMAT);
    assert!(smalt.blob("GET /docs/a").await.body == data);
    let download = smalt.blob("GET /docs/a").header("x-ms-structured-body", FORMAT).await;
    assert!(download.has("x-ms-structured-content-length", "5242880").body == framed(&data, 4 << 20));
}
