use super::{commit, create, pattern, put, read, stage, with_container, with_docs};
use crate::auth::container_sas;
use crate::harness::{OTHER_KEY, Request, TestServer, encode};

const SOURCE: &str = "x-ms-copy-source";

fn url(smalt: &TestServer, name: &str) -> String {
    format!("http://{}/test/docs/{name}", smalt.address("Blob"))
}

fn signed_url(smalt: &TestServer, name: &str) -> String {
    let query: Vec<_> =
        container_sas(&[("sp", "r")]).iter().map(|(name, value)| format!("{name}={}", encode(value))).collect();
    format!("{}?{}", url(smalt, name), query.join("&"))
}

fn copy(smalt: &TestServer, to: &str, from: String) -> Request {
    smalt.blob(&format!("PUT /docs/{to}")).header(SOURCE, from)
}

#[tokio::test]
async fn copies_within_an_account_move_no_bytes_and_outlive_their_source() {
    let smalt = with_docs(TestServer::on_disk().await).await;
    let data = pattern(600_000);
    for (id, half) in ["AAAA", "BBBB"].into_iter().zip(data.chunks(300_000)) {
        stage(&smalt, "a", id).body(half).await.is(201);
    }
    commit(&smalt, "a", "Latest:AAAA Latest:BBBB").header("x-ms-meta-k", "v").await.is(201);
    let source = signed_url(&smalt, "a");
    copy(&smalt, "async", url(&smalt, "a")).await.is(202).has("x-ms-copy-status", "success");
    copy(&smalt, "sync", source.clone()).header("x-ms-requires-sync", true).await.is(202);
    create(&smalt, "put", "BlockBlob").header(SOURCE, &source).await.is(201);
    for (id, range) in [("AAAA", "bytes=0-449999"), ("BBBB", "bytes=450000-")] {
        stage(&smalt, "blocks", id).header(SOURCE, &source).header("x-ms-source-range", range).await.is(201);
    }
    commit(&smalt, "blocks", "Latest:AAAA Latest:BBBB").await.is(201);
    create(&smalt, "log", "AppendBlob").await.is(201);
    smalt.blob("PUT /docs/log?comp=appendblock").header(SOURCE, signed_url(&smalt, "blocks")).await.is(201);

    assert!(!smalt.blob("HEAD /docs/sync").await.has("x-ms-meta-k", "v").header(SOURCE).contains("sig="));
    assert_eq!(smalt.blob("GET /docs/async?comp=blocklist").await.all("Name"), ["AAAA", "BBBB"]);
    for name in ["a", "async", "sync", "put", "blocks", "log"] {
        smalt.settle().await;
        assert_eq!(smalt.extent_files(), 2);
        assert!(smalt.blob(&format!("GET /docs/{name}")).await.body == data, "{name}");
        smalt.blob(&format!("DELETE /docs/{name}")).await.is(202);
    }
    smalt.settle().await;
    assert_eq!(smalt.extent_files(), 0);
}

#[tokio::test]
async fn a_copied_append_blob_grows_apart_from_its_source() {
    let smalt = with_container().await;
    let append = |name, data| smalt.blob(&format!("PUT /docs/{name}?comp=appendblock")).body(data);
    create(&smalt, "a", "AppendBlob").await.is(201);
    append("a", "1").await.is(201);
    copy(&smalt, "b", url(&smalt, "a")).await.is(202);
    append("a", "2").await.is(201);
    append("b", "3").await.is(201);
    assert_eq!([read(&smalt, "a").await, read(&smalt, "b").await], ["12", "13"]);
}

#[tokio::test]
async fn a_source_is_authorized_and_judged_like_any_read() {
    let smalt = with_container().await;
    put(&smalt, "a", "x").await.is(201);
    let from_url = |source| stage(&smalt, "b", "AAAA").header(SOURCE, source);
    from_url(url(&smalt, "a"))
        .await
        .fails(401, "CannotVerifyCopySource")
        .has("x-ms-copy-source-error-code", "NoAuthenticationInformation");
    from_url(signed_url(&smalt, "absent")).await.fails(404, "CannotVerifyCopySource");
    from_url(signed_url(&smalt, "a"))
        .header("x-ms-source-if-match", "\"0x1\"")
        .await
        .fails(412, "CannotVerifyCopySource");
    from_url("file:///etc/passwd".into()).await.fails(400, "InvalidHeaderValue");
    copy(&smalt, "b", url(&smalt, "a"))
        .header("x-ms-source-if-match", "\"0x1\"")
        .await
        .fails(412, "SourceConditionNotMet");
    copy(&smalt, "b", url(&smalt, "a")).sas(&container_sas(&[("sp", "w")])).await.fails(401, "CannotVerifyCopySource");
    smalt
        .blob("PUT /docs/a?comp=copy&copyid=11111111-2222-3333-4444-555555555555")
        .header("x-ms-copy-action", "abort")
        .await
        .fails(409, "NoPendingCopyOperation");
}

#[tokio::test]
async fn a_copy_to_another_account_needs_a_signature_and_stays_sparse() {
    let smalt = with_container().await;
    let other = |line| smalt.blob(line).root("/other").signed_by("other", OTHER_KEY);
    other("PUT /docs?restype=container").await.is(201);
    create(&smalt, "disk", "PageBlob").header("x-ms-blob-content-length", 1u64 << 40).await.is(201);
    for (range, byte) in [("bytes=512-1023", 1), ("bytes=1099511627264-1099511627775", 2)] {
        smalt
            .blob("PUT /docs/disk?comp=page")
            .header("x-ms-page-write", "update")
            .header("x-ms-range", range)
            .body([byte; 512])
            .await
            .is(201);
    }
    other("PUT /docs/disk").header(SOURCE, url(&smalt, "disk")).await.fails(401, "CannotVerifyCopySource");
    other("PUT /docs/disk").header(SOURCE, signed_url(&smalt, "disk")).await.is(202);
    assert_eq!(other("GET /docs/disk?comp=pagelist").await.all("Start"), ["512", "1099511627264"]);
    assert_eq!(other("GET /docs/disk").header("Range", "bytes=1099511627263-1099511627264").await.body, [0, 2]);
}

#[tokio::test]
async fn another_host_is_fetched_from_only_if_the_operator_allows_it() {
    let elsewhere = with_container().await;
    put(&elsewhere, "a", "0123456789").header("x-ms-blob-content-type", "text/x").await.is(201);
    let source = signed_url(&elsewhere, "a");
    copy(&with_container().await, "b", source.clone())
        .await
        .fails(403, "CannotVerifyCopySource")
        .says("--allow-copy-from");

    let smalt =
        with_docs(TestServer::with(&format!("allow_copy_from = ['{}']", elsewhere.address("Blob")), "").await).await;
    copy(&smalt, "b", source.clone()).await.is(202);
    assert_eq!(smalt.blob("GET /docs/b").await.has("Content-Type", "text/x").text(), "0123456789");
    stage(&smalt, "c", "AAAA").header(SOURCE, source).header("x-ms-source-range", "bytes=2-4").await.is(201);
    commit(&smalt, "c", "Latest:AAAA").await.is(201);
    assert_eq!(read(&smalt, "c").await, "234");
    copy(&smalt, "b", signed_url(&elsewhere, "absent")).await.fails(404, "CannotVerifyCopySource");
}

#[tokio::test]
async fn a_copy_that_fails_on_tags_has_the_general_code() {
    let smalt = with_container().await;
    put(&smalt, "a", "x").await.is(201);
    let source = format!("http://{}/test/docs/a", smalt.address("Blob"));
    for header in ["x-ms-source-if-tags", "x-ms-if-tags"] {
        let copy = smalt.blob("PUT /docs/b").header("x-ms-copy-source", &source);
        copy.header(header, "k = 'v'").await.fails(412, "ConditionNotMet");
    }
}

#[tokio::test]
async fn put_blob_from_url_answers_with_one_sum_and_names_the_side_of_a_foreign_etag() {
    let smalt = with_container().await;
    let md5 = put(&smalt, "a", "data").await.header("Content-MD5");
    let source = signed_url(&smalt, "a");
    let put = || create(&smalt, "b", "BlockBlob").header(SOURCE, &source).header("x-ms-version", "2025-01-05");
    put().await.is(201).lacks("Content-MD5").header("x-ms-content-crc64");
    smalt.blob("HEAD /docs/b").await.has("Content-MD5", &md5);
    put().header("x-ms-source-content-md5", &md5).await.has("Content-MD5", &md5).lacks("x-ms-content-crc64");
    for (header, etag, code) in [
        ("If-Match", "\"garbage\"", "TargetConditionNotMet"),
        ("If-Match", "\"0x1\"", "ConditionNotMet"),
        ("x-ms-source-if-match", "\"garbage\"", "SourceConditionNotMet"),
        ("x-ms-source-if-match", "\"0x1\"", "CannotVerifyCopySource"),
    ] {
        put().header(header, etag).await.fails(412, code);
    }
    copy(&smalt, "c", source).header("x-ms-requires-sync", true).await.has("x-ms-request-server-encrypted", "true");
}

#[tokio::test]
async fn a_source_too_large_for_a_blob_or_a_block_is_a_conflict() {
    let smalt = with_container().await;
    create(&smalt, "a", "PageBlob").header("x-ms-blob-content-length", 6_u64 << 30).await.is(201);
    for (request, limit) in [(create(&smalt, "b", "BlockBlob"), "(5000MB)"), (stage(&smalt, "b", "AAAA"), "(4000MB)")] {
        request.header(SOURCE, signed_url(&smalt, "a")).await.fails(409, "CannotVerifyCopySource").says(limit);
    }
}

#[tokio::test]
async fn a_copy_forgets_a_signature_whose_name_was_escaped() {
    let smalt = with_container().await;
    put(&smalt, "a", "x").await.is(201);
    copy(&smalt, "b", signed_url(&smalt, "a").replace("sig=", "%73ig=")).await.is(202);
    assert!(!smalt.blob("HEAD /docs/b").await.header(SOURCE).contains("ig="));
}

#[tokio::test]
async fn a_copy_id_is_a_guid_even_if_there_is_no_blob() {
    let smalt = with_container().await;
    smalt
        .blob("PUT /docs/a?comp=copy&copyid=1")
        .header("x-ms-copy-action", "abort")
        .await
        .fails(400, "InvalidQueryParameterValue");
}

#[tokio::test]
async fn a_source_that_cannot_be_read_lends_its_message_but_for_a_condition() {
    let smalt = with_container().await;
    put(&smalt, "a", "x").await.is(201);
    smalt.blob("PUT /docs?restype=container&comp=acl").header("x-ms-blob-public-access", "blob").await.is(200);
    super::create(&smalt, "p", "PageBlob").header("x-ms-blob-content-length", 512).await.is(201);
    let from = |name| super::stage(&smalt, "b", "AAAA").header("x-ms-copy-source", url(&smalt, name));
    from("absent").await.fails(404, "CannotVerifyCopySource").says("<Message>The specified blob does not exist.");
    from("a")
        .header("x-ms-source-if-match", "0x1")
        .await
        .fails(412, "CannotVerifyCopySource")
        .says("<Message>Could not verify");
    let page = smalt.blob("PUT /docs/p?comp=page").header("x-ms-page-write", "update");
    page.clone().await.fails(400, "MissingRequiredHeader").says("<HeaderName>Range<");
    let page = page.header("x-ms-range", "bytes=0-511").header("x-ms-copy-source", url(&smalt, "p"));
    let mismatch = page.header("x-ms-source-content-md5", "AAAAAAAAAAAAAAAAAAAAAA==").await.fails(400, "Md5Mismatch");
    assert!(mismatch.all("UserSpecifiedMd5").is_empty());
}

#[tokio::test]
async fn a_few_bytes_that_are_copied_do_not_keep_their_source() {
    let smalt = with_docs(TestServer::on_disk().await).await;
    put(&smalt, "a", pattern(1_000_000)).await.is(201);
    stage(&smalt, "b", "AAAA")
        .header(SOURCE, signed_url(&smalt, "a"))
        .header("x-ms-source-range", "bytes=251-260")
        .await
        .is(201);
    commit(&smalt, "b", "Latest:AAAA").await.is(201);
    smalt.blob("DELETE /docs/a").await.is(202);
    smalt.settle().await;
    assert_eq!((smalt.blob("GET /docs/b").await.body, smalt.extent_files()), (pattern(10), 0));
}
