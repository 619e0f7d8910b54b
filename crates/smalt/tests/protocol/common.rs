//! What every service does: addressing, versions, common headers, CORS, service properties and the secondary.

use crate::harness::{KEY, TestServer, sign};

const PROPERTIES: &str = "/?restype=service&comp=properties";
const STATS: &str = "GET /?restype=service&comp=stats";

pub fn set_properties(sections: &str) -> (String, String) {
    (
        format!("PUT {PROPERTIES}"),
        format!("\u{feff}<?xml version='1.0'?>\r\n<StorageServiceProperties>{sections}</StorageServiceProperties>"),
    )
}

#[tokio::test]
async fn health_needs_no_signature_and_the_root_is_a_400() {
    let smalt = TestServer::start().await;
    for request in [TestServer::blob, TestServer::queue, TestServer::table] {
        request(&smalt, "GET /-/health").root("").anonymous().await.is(200);
        request(&smalt, "GET /").root("").anonymous().await.fails(400, "InvalidUri");
    }
}

#[tokio::test]
async fn any_well_formed_version_is_served_and_echoed() {
    let smalt = TestServer::start().await;
    let list = || smalt.blob("GET /?comp=list");
    for version in ["2015-04-05", "2026-10-06", "2099-12-31"] {
        list().header("x-ms-version", version).await.is(200).has("x-ms-version", version);
    }
    for version in ["latest", "2026-13-01", "20261006", "2026-10-6"] {
        let reply = list().header("x-ms-version", version).await.fails(400, "InvalidHeaderValue");
        assert!(reply.find("x-ms-version").is_some());
    }
}

#[tokio::test]
async fn a_signed_request_needs_a_version_unless_the_account_has_a_default() {
    let smalt = TestServer::start().await;
    let list = || smalt.blob("GET /?comp=list").without("x-ms-version");
    list().await.fails(400, "MissingRequiredHeader");
    let (line, body) = set_properties("<DefaultServiceVersion>2020-02-10</DefaultServiceVersion>");
    smalt.blob(&line).body(body).await.is(202);
    list().await.is(200).has("x-ms-version", "2020-02-10");
}

#[tokio::test]
async fn every_reply_has_an_id_and_a_date_and_echoes_a_fit_client_id() {
    let smalt = TestServer::start().await;
    let missing = |id: &str| smalt.table("GET /absent").header("x-ms-client-request-id", id);
    let longest = "x".repeat(1024);
    let first = missing(&longest).await.has("x-ms-client-request-id", &longest).has("Date", &smalt.date_in(0));
    for unfit in ["x".repeat(1025), "é".into()] {
        let reply = missing(&unfit).await.fails(404, "TableNotFound").lacks("x-ms-client-request-id");
        assert_ne!(reply.header("x-ms-request-id"), first.header("x-ms-request-id"));
    }
}

#[tokio::test]
async fn the_host_can_name_the_account() {
    let smalt = TestServer::start().await;
    let at = |host: &str, line| smalt.blob(line).root("").header("Host", host);
    at("test.blob.localhost:10000", "PUT /docs?restype=container").await.is(201);
    at("test-secondary.blob.localhost", "GET /?comp=list")
        .await
        .says("<Name>docs</Name>")
        .says("\"http://test-secondary.blob.localhost/\"");
    // A host that names no account, as in a container network, leaves that to the path.
    at("smalt.example.internal", "GET /test/docs?restype=container").await.is(200);
}

#[tokio::test]
async fn what_is_not_built_is_a_400_that_says_so() {
    let smalt = TestServer::start().await;
    let of_disks = smalt.blob("GET /docs/a?comp=pagelist").header("x-ms-previous-snapshot-url", "http://disk/");
    of_disks.await.fails(400, "NotImplemented").says("managed disks");
    smalt.blob("GET /docs/a?comp=nonsense").await.fails(400, "InvalidQueryParameterValue");
    smalt.blob("POST /docs/a").await.fails(405, "UnsupportedHttpVerb").has("Allow", "DELETE,GET,HEAD,PUT");
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_is_still_sending() {
    let smalt = TestServer::start().await;
    let put = smalt.blob("PUT /absent/a").header("x-ms-blob-type", "BlockBlob").body(vec![0; 32 << 20]);
    put.await.fails(404, "ContainerNotFound");
}

#[tokio::test]
async fn service_properties_change_section_by_section() {
    let smalt = TestServer::start().await;
    let set = |sections| {
        let (line, body) = set_properties(sections);
        smalt.table(&line).body(body)
    };
    let metrics = "<HourMetrics><Version>1.0</Version><Enabled>true</Enabled><IncludeAPIs>true</IncludeAPIs>\
                   <RetentionPolicy><Enabled>true</Enabled><Days>5</Days></RetentionPolicy></HourMetrics>";
    set(metrics).await.is(202);
    set("<Cors />").await.is(202);
    set("").await.fails(400, "InvalidXmlDocument").says("<m:error");
    set("<Unknown />").await.fails(400, "InvalidXmlDocument");
    set("<Logging>").await.fails(400, "InvalidXmlDocument");
    smalt.table(&format!("GET {PROPERTIES}")).await.is(200).says(metrics);
    assert!(!smalt.blob(&format!("GET {PROPERTIES}")).await.text().contains("<Days>"));
}

#[tokio::test]
async fn cors_rules_govern_preflights_and_replies() {
    let smalt = TestServer::start().await;
    let preflight = |origin: &str, method: &str, headers: &str| {
        let request = smalt.blob("OPTIONS /docs/a").anonymous().header("Origin", origin);
        request.header("Access-Control-Request-Method", method).header("Access-Control-Request-Headers", headers)
    };
    preflight("http://a.example", "GET", "").await.fails(403, "CorsPreflightFailure");
    let (line, body) = set_properties(
        "<Cors><CorsRule><AllowedOrigins>http://a.example, https://*.b.example</AllowedOrigins><AllowedMethods>GET,PUT</AllowedMethods>\
         <AllowedHeaders>x-ms-meta-*,range</AllowedHeaders><ExposedHeaders>x-ms-error-code</ExposedHeaders>\
         <MaxAgeInSeconds>9</MaxAgeInSeconds></CorsRule></Cors>",
    );
    smalt.blob(&line).body(body).await.is(202);

    let allowed = preflight("https://x.b.example", "PUT", "X-Ms-Meta-A, Range").await.is(200);
    allowed.has("Access-Control-Allow-Origin", "https://x.b.example").has("Access-Control-Max-Age", "9");
    for (origin, method, headers) in
        [("http://c.example", "GET", ""), ("http://a.example", "DELETE", ""), ("http://a.example", "GET", "x-other")]
    {
        preflight(origin, method, headers).await.fails(403, "CorsPreflightFailure");
    }
    preflight("", "GET", "").await.fails(400, "MissingRequiredHeader");

    let get = |origin| smalt.blob("GET /docs/a").header("Origin", origin);
    get("http://a.example").await.is(404).has("Access-Control-Expose-Headers", "x-ms-error-code").has("Vary", "Origin");
    get("http://localhost:3000").await.is(404).lacks("Access-Control-Allow-Origin");

    smalt.blob("GET /docs/a").await.has("Vary", "Origin").lacks("Access-Control-Allow-Origin");
    let rule =
        "<AllowedOrigins>*</AllowedOrigins><AllowedMethods>GET</AllowedMethods><MaxAgeInSeconds>9</MaxAgeInSeconds>";
    smalt.blob(&line).body(set_properties(&format!("<Cors><CorsRule>{rule}</CorsRule></Cors>")).1).await.is(202);
    smalt.blob("GET /docs/a").await.lacks("Vary").has("Access-Control-Allow-Origin", "*");
}

#[tokio::test]
async fn metrics_have_include_apis_exactly_when_enabled_and_a_root_may_declare_namespaces() {
    let smalt = TestServer::start().await;
    let apis = "<IncludeAPIs>false</IncludeAPIs>";
    for (enabled, apis, status) in [(true, apis, 202), (false, "", 202), (true, "", 400), (false, apis, 400)] {
        let (line, body) = set_properties(&format!("<HourMetrics><Enabled>{enabled}</Enabled>{apis}</HourMetrics>"));
        smalt
            .queue(&line)
            .body(body.replacen("Properties>", r#"Properties xmlns="" xmlns:xsi="urn:a">"#, 1))
            .await
            .is(status);
    }
}

#[tokio::test]
async fn the_secondary_reads_refuses_writes_and_alone_has_stats() {
    let smalt = TestServer::start().await;
    smalt.blob("PUT /docs?restype=container").await.is(201);
    for root in ["/test-secondary", "/test-secondary/test"] {
        smalt.blob("GET /docs?restype=container").root(root).await.is(200);
        smalt.blob("DELETE /docs?restype=container").root(root).await.fails(403, "InsufficientAccountPermissions");
        smalt
            .table("POST /Tables")
            .root(root)
            .json(r#"{"TableName":"abc"}"#)
            .await
            .fails(403, "InsufficientAccountPermissions");
        for request in [TestServer::blob, TestServer::queue, TestServer::table] {
            let stats = request(&smalt, STATS).root(root).await.is(200).says("<Status>live</Status>");
            assert_eq!(stats.all("LastSyncTime"), [smalt.date_in(0)]);
            request(&smalt, STATS).await.fails(400, "InvalidQueryParameterValue");
        }
    }

    // Some clients sign the primary's path.
    let signature = sign(KEY, &format!("{}\n/test/test/?comp=stats", smalt.date_in(0)));
    for root in ["/test-secondary", "/test-secondary/test"] {
        smalt
            .table(STATS)
            .root(root)
            .anonymous()
            .header("Authorization", format!("SharedKeyLite test:{signature}"))
            .await
            .is(200);
    }
}

#[tokio::test]
async fn an_error_in_reply_to_head_claims_no_document() {
    let smalt = TestServer::start().await;
    smalt.blob("HEAD /docs/a").await.fails(404, "ContainerNotFound").lacks("Content-Type");
}
