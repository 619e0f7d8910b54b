"""What pages in real Chromium can do with the default server. Every name under .test leads to loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from azure.storage.blob import ContentSettings, CorsRule, StaticWebsite

from harness import ACCOUNT, ADMIN_TOKEN, Smalt
from plain import SAS, message

PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
POLICIES = ["strict-origin-when-cross-origin", "no-referrer"]
LOAD = """([tag, src]) => new Promise((resolve) => {
    const ends = { onload: () => resolve(true), onerror: () => resolve(false) };
    document.body.append(Object.assign(document.createElement(tag), ends, { src }));
})"""
FETCH = "([url, options]) => fetch(url, options).then((reply) => reply.text(), () => 'blocked')"


class Site(BaseHTTPRequestHandler):
    """Serves an empty page whose path is its referrer policy, and keeps the headers that it is sent."""

    def do_GET(self):
        self.server.seen.append(str(self.headers))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Referrer-Policy", self.path[1:])
        self.end_headers()
        self.wfile.write(b"<body>")

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def smalt():
    with Smalt("--in-memory", ADMIN_TOKEN) as server:
        container = server.blobs().create_container("docs")
        for name, kind, content in [
            ("a.js", "text/javascript", b"window.secret = 'private'"),
            ("a.svg", "image/svg+xml", PICTURE),
            ("a.txt", "text/plain", b"private"),
        ]:
            container.upload_blob(name, content, content_settings=ContentSettings(kind))
        server.queues().create_queue("jobs").send_message("mine")
        yield server


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def link(smalt, path, host="127.0.0.1", service="Blob", query=""):
    return f"http://{host}:{smalt.port(service)}/{ACCOUNT}/{path}?{query}{SAS}"


# A browser sends Sec-Fetch-Site to the first two hosts, and not to the third.
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "smalt.internal"])
@pytest.mark.parametrize("policy", POLICIES)
def test_another_site_neither_writes_nor_reads(page, site, smalt, policy, host):
    page.goto(f"http://other.test:{site.server_port}/{policy}")
    messages = link(smalt, "jobs/messages", host, "Queue", "visibilitytimeout=600&")
    page.evaluate(FETCH, [messages, {"mode": "no-cors", "method": "POST", "body": message("theirs")}])
    page.evaluate(FETCH, [messages, {"mode": "no-cors"}])
    for tag in ("img", "iframe"):
        page.evaluate(LOAD, [tag, messages])
    page.evaluate(LOAD, ["script", link(smalt, "docs/a.js", host)])
    queue = smalt.queues().get_queue_client("jobs")
    assert {
        "messages": queue.get_queue_properties().approximate_message_count,
        "visible": [found.content for found in queue.peek_messages(32)],
        "script": page.evaluate("window.secret"),
        "picture": page.evaluate(LOAD, ["img", link(smalt, "docs/a.svg", host)]),
    } == {"messages": 1, "visible": ["mine"], "script": None, "picture": False}


def test_a_rebound_name_is_refused(page, smalt):
    page.goto(f"http://other.test:{smalt.port()}/-/health")
    for method in ("GET", "DELETE"):
        assert "--host-name" in page.evaluate(FETCH, [link(smalt, "docs/a.txt", "other.test"), {"method": method}])
    assert smalt.blobs().get_blob_client("docs", "a.txt").exists()


def test_a_site_in_a_cors_rule_is_served(page, site, smalt):
    origin = f"http://other.test:{site.server_port}"
    smalt.blobs().set_service_properties(cors=[CorsRule([origin], ["GET"])])
    page.goto(origin)
    assert page.evaluate(FETCH, [link(smalt, "docs/a.txt"), {}]) == "private"
    assert page.evaluate(LOAD, ["img", link(smalt, "docs/a.svg")])


@pytest.mark.parametrize("own", ["localhost", "127.0.0.1"])
@pytest.mark.parametrize("policy", POLICIES)
def test_a_local_page_keeps_its_pictures_and_links(page, site, smalt, policy, own):
    for host in ("127.0.0.1", "localhost"):
        page.goto(f"http://{own}:{site.server_port}/{policy}")
        # In this one case, neither the server nor Chromium tells the page from another site's.
        if (policy, own, host) != ("no-referrer", "127.0.0.1", "localhost"):
            assert page.evaluate(LOAD, ["img", link(smalt, "docs/a.svg", host)])
        page.set_content(f"<a href='{link(smalt, 'docs/a.txt', host)}'>Open</a>")
        with page.expect_navigation():
            page.get_by_role("link").click()
        assert page.inner_text("body") == "private"


@pytest.mark.parametrize("host", ["127.0.0.1", "smalt.internal"])
def test_a_sas_link_that_is_opened_by_hand_works(page, smalt, host):
    page.goto(link(smalt, "docs/a.txt", host))
    assert page.inner_text("body") == "private"


def test_another_port_of_the_consoles_host_learns_nothing(page, site, smalt):
    page.goto(f"{smalt.admin_url}/?token=secret")
    page.get_by_role("heading", name="Overview").wait_for()
    page.goto(f"http://127.0.0.1:{site.server_port}/")
    assert [headers for headers in site.seen if "cookie" in headers.lower() or "secret" in headers] == []
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    assert page.evaluate(FETCH, [f"{smalt.admin_url}/overview", {"credentials": "include"}]) == "blocked"
    assert page.context.cookies() == []


def publish_application(smalt):
    smalt.blobs().set_service_properties(
        static_website=StaticWebsite(enabled=True, default_index_document_path="index.html")
    )
    script = """
        const word = async () => (await (await fetch("/data.json")).json()).word;
        const show = async () => (document.body.textContent = `${location.pathname} ${await word()}`);
        addEventListener("click", () => (history.pushState({}, "", "/albums/7"), show()));
        show();
    """
    for name, kind, content in [
        ("index.html", "text/html", '<!doctype html><script type="module" src="/app.js"></script><body>'),
        ("app.js", "text/javascript", script),
        ("data.json", "application/json", '{"word": "hello"}'),
    ]:
        smalt.blobs().get_blob_client("$web", name).upload_blob(content, content_settings=ContentSettings(kind))
    return f"http://{ACCOUNT}.web.localhost:{smalt.port()}"


def test_a_single_page_application_runs_and_survives_a_reload_of_its_route(page, smalt):
    page.goto(publish_application(smalt))
    page.get_by_text("/ hello").click()
    page.get_by_text("/albums/7 hello").wait_for()
    assert page.reload().status == 200
    page.get_by_text("/albums/7 hello").wait_for()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "any.web.localhost", f"{ACCOUNT}.web.localhost"])
@pytest.mark.parametrize("policy", POLICIES)
def test_a_static_websites_script_reaches_neither_the_account_nor_the_console(page, smalt, policy, host):
    page.goto(f"{smalt.admin_url}/#token=secret")
    page.goto(publish_application(smalt))
    options, messages = {"mode": "no-cors", "referrerPolicy": policy}, link(smalt, "jobs/messages", host, "Queue")
    page.evaluate(FETCH, [messages, options | {"method": "POST", "body": message("theirs")}])
    page.evaluate(FETCH, [messages, options])
    assert [found.content for found in smalt.queues().get_queue_client("jobs").peek_messages(32)] == ["mine"]
    assert page.evaluate(FETCH, [link(smalt, "docs/a.txt", host), {"referrerPolicy": policy}]) != "private"
    assert page.evaluate(FETCH, [f"{smalt.admin_url}/overview", {}]) == "blocked"
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
