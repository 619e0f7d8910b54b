//! The static website.

use crate::auth::account_sas;
use crate::harness::{Request, TestServer};

async fn start(settings: &str, account: &str) -> TestServer {
    let smalt = TestServer::with(settings, account).await;
    for name in ["index.html", "docs/index.html", "app.js", "404.html"] {
        let put = smalt.blob(&format!("PUT /$web/{name}")).header("x-ms-blob-type", "BlockBlob");
        put.header("Content-Type", "text/html").header("x-ms-meta-owner", "private").body(name).await.is(201);
    }
    smalt
}

fn visit(smalt: &TestServer, line: &str) -> Request {
    smalt.blob(line).root("").anonymous().without("x-ms-version").header("Host", "test.web.localhost")
}

#[tokio::test]
async fn folders_get_the_index_document_and_unknown_paths_the_error_document() {
    for account in ["", "hierarchical_namespace = true"] {
        let smalt = start(
            "",
            &format!(
                "{account}\nstatic_website = {{ index_document = 'index.html', error_document_404_path = '404.html' }}"
            ),
        )
        .await;
        for (path, status, body) in [
            ("/", 200, "index.html"),
            ("/docs/", 200, "docs/index.html"),
            ("/docs", 200, "docs/index.html"),
            ("/app.js?comp=list&restype=container&snapshot=1", 200, "app.js"),
            ("/App.js", 404, "404.html"),
            ("/app.js/", 404, "404.html"),
        ] {
            let reply = visit(&smalt, &format!("GET {path}"))
                .await
                .is(status)
                .has("Content-Type", "text/html")
                .lacks("x-ms-meta-owner");
            assert_eq!(reply.text(), body, "{path}");
        }
        for host in ["test-secondary.web.localhost:1", "TEST.z13.web.localhost"] {
            visit(&smalt, "HEAD /").header("Host", host).await.is(200).has("Content-Length", "10");
        }
    }
}

#[tokio::test]
async fn a_default_document_answers_every_unknown_path() {
    let smalt = start("", "static_website = { default_index_document_path = 'index.html' }").await;
    for (path, body) in
        [("/", "index.html"), ("/docs/", "index.html"), ("/any/route", "index.html"), ("/app.js", "app.js")]
    {
        assert_eq!(visit(&smalt, &format!("GET {path}")).await.is(200).text(), body);
    }
}

#[tokio::test]
async fn it_has_ranges_conditions_and_errors_in_html() {
    let smalt = start("", "static_website = {}").await;
    let etag = visit(&smalt, "GET /app.js").await.is(200).header("ETag");
    visit(&smalt, "GET /app.js").header("If-None-Match", &etag).await.is(304);
    let part = || visit(&smalt, "GET /app.js").header("Range", "bytes=4-");
    assert_eq!(part().header("If-Range", &etag).await.is(206).has("Content-Range", "bytes 4-5/6").text(), "js");
    part().header("If-Range", "\"0x1\"").await.is(200);
    visit(&smalt, "GET /")
        .await
        .fails(404, "WebContentNotFound")
        .has("Content-Type", "text/html")
        .says("<li>HttpStatusCode: 404</li>");
    let off =
        "<StorageServiceProperties><StaticWebsite><Enabled>false</Enabled></StaticWebsite></StorageServiceProperties>";
    smalt.blob("PUT /?restype=service&comp=properties").body(off).await.is(202);
    visit(&smalt, "GET /app.js").await.fails(404, "WebsiteDisabled");
}

#[tokio::test]
async fn a_site_gains_nothing_over_the_account() {
    let smalt = start("host_name = 'smalt.internal'", "queues = ['jobs']\nstatic_website = {}").await;
    let sas = account_sas("bqt", "sco", "rwdlacup");
    for line in ["PUT /app.js", "DELETE /app.js", "OPTIONS /app.js", "POST /test/jobs/messages"] {
        visit(&smalt, line).sas(&sas).await.fails(405, "UnsupportedHttpVerb");
    }
    visit(&smalt, "GET /test/$web?restype=container&comp=list").sas(&sas).await.fails(404, "WebContentNotFound");
    let take = |host: &str| smalt.queue("GET /jobs/messages").sas(&sas).header("Host", host);
    for page in ["http://test.web.localhost:10000", "https://other-secondary.web.smalt.internal"] {
        take("localhost").header("Origin", page).await.fails(403, "AuthorizationFailure");
    }
    // A browser takes these for the website's own site.
    for host in ["any.web.localhost", "smalt.internal"] {
        take(host).header("Sec-Fetch-Site", "same-site").await.fails(403, "AuthorizationFailure");
    }
    take("localhost").header("Sec-Fetch-Site", "same-site").await.is(200);
}
