"""Each limit is passed, on a server with little memory and few file descriptors."""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import quote

import pytest
from azure.storage.blob import BlobServiceClient, RetentionPolicy

from harness import ACCOUNT, ADMIN_TOKEN, KEY, Smalt
from items import Failed, Session
from plain import SAS, address, message, until
from workload import extent_files, prepare

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="it needs prlimit")
# Requests, the cache, the rows that SQLite has yet to take, one large commit, and what the allocator keeps.
GROWTH_MIB = 64 + 24 + 32 + 48 + 48


@pytest.fixture
def smalt(tmp_path):
    caps = ["prlimit", "--data=1073741824", "--nofile=256"]
    with Smalt("--location", tmp_path, "--request-memory=64MiB", "--admin-token=token", under=caps) as server:
        prepare(Session(server))
        idle = server.peak_memory_mib()
        yield server
        assert server.peak_memory_mib() - idle < GROWTH_MIB


def send(smalt, line, headers=(), body=b"", length=None):
    """Sends what it is told to, which may be less than the length that it declares."""
    service, method, target = line.split(" ")
    head = [f"{method} /{ACCOUNT}/{target}{'&' if '?' in target else '?'}{SAS} HTTP/1.1", "Host: localhost", *headers]
    head += ["Accept: application/json"] * (service == "Table")
    connection = socket.create_connection(("127.0.0.1", smalt.port(service)), timeout=20)
    connection.sendall("\r\n".join([*head, f"Content-Length: {length or len(body)}", "", ""]).encode() + body)
    return connection


def status(connection):
    with connection:
        return int(connection.recv(12)[9:])


MULTIPART = ["Content-Type: multipart/mixed; boundary=b"]
BLOCK_BLOB = ["x-ms-blob-type: BlockBlob"]


@pytest.mark.parametrize(
    ("line", "headers", "limit"),
    [
        ("Blob PUT docs/a", BLOCK_BLOB, 5000 << 20),
        ("Blob PUT docs/a?comp=block&blockid=AAAA", [], 4000 << 20),
        ("Blob PUT docs/a?comp=appendblock", [], 100 << 20),
        ("Blob PUT docs/a?comp=page", ["x-ms-range: bytes=0-511", "x-ms-page-write: update"], 4 << 20),
        ("Blob PUT docs/a?comp=blocklist", [], 8 << 20),
        ("Blob PUT docs/a?comp=tags", [], 64 << 10),
        ("Blob POST ?comp=batch", MULTIPART, 4 << 20),
        ("Blob PUT ?restype=service&comp=properties", [], 256 << 10),
        ("Queue POST probe/messages", [], 512 << 10),
        ("Table POST rows", [], 4 << 20),
        ("Table POST $batch", MULTIPART, 4 << 20),
    ],
)
def test_a_body_past_its_limit_is_refused_before_it_is_sent(smalt, line, headers, limit):
    assert status(send(smalt, line, headers, length=limit + 1)) == 413


def test_a_body_of_no_stated_length_is_refused_at_the_limit(smalt):
    client = Session(smalt).clients["Table"]
    assert client.send("POST", "rows", (bytes(1 << 20) for _ in range(300)))[0].status == 413


def test_what_is_too_long_too_many_or_too_deep_is_refused(smalt):
    deep_xml = b"<BlockList>" + b"<a>" * 1_000_000
    deep_json = b'{"PartitionKey":"p","RowKey":"r","a":' + b"[" * 2_000_000 + b"]" * 2_000_000 + b"}"
    wide_json = json.dumps({f"p{number}": 1 for number in range(200_000)}).encode()
    many_blocks = b"<BlockList>" + b"<Latest>AAAA</Latest>" * 390_000 + b"</BlockList>"
    many_parts = b"--b\r\n\r\nDELETE /a HTTP/1.1\r\n\r\n" * 100_000 + b"--b--"
    for expected, *request in [
        (414, "Blob GET docs/" + "a" * 70_000),
        (431, "Blob GET docs/a", ["x-large: " + "a" * 140_000]),
        (431, "Blob GET docs/a", [f"x-{number}: a" for number in range(2101)]),
        (431, "Table GET rows", [f"x-{number}: a" for number in range(101)]),
        (400, "Table GET rows?$filter=" + "(" * 30_000 + "a" + ")" * 30_000),
        (400, "Table GET rows?$filter=" + "not%20" * 10_000 + "a"),
        (400, "Table GET rows?$select=" + ",".join(f"p{number}" for number in range(256))),
        (400, "Blob GET docs/probe", ["x-ms-if-tags: " + "(" * 50_000 + "a = 'b'" + ")" * 50_000]),
        (400, "Blob PUT docs/a?comp=blocklist", [], deep_xml),
        (400, "Blob PUT ?restype=service&comp=properties", [], b"<StorageServiceProperties>" + b"<a>" * 80_000),
        (400, "Blob PUT docs/a?comp=blocklist", [], many_blocks),
        (400, "Table POST rows", [], deep_json),
        (400, "Table POST rows", [], wide_json),
        (400, "Blob POST ?comp=batch", [*MULTIPART, "x-ms-version: 2025-11-05"], many_parts),
        (413, "Queue POST probe/messages", [], message("a" * 65_537).encode()),
    ]:
        assert status(send(smalt, *request)) == expected, request[0][:60]
    parts = [("PUT", address("rows", "p", str(row)), {}, {}) for row in range(20_000)]
    assert b"HTTP/1.1 400" in Session(smalt).clients["Table"].batch(parts)


def patient(smalt):
    """An SDK that retries, as they do by default, only sooner."""
    retries = {
        "retry_total": 30,
        "retry_status": 30,
        "initial_backoff": 0.1,
        "increment_base": 1,
        "random_jitter_range": 0,
    }
    return BlobServiceClient.from_connection_string(smalt.connection_string(), **retries).get_container_client("docs")


def test_more_silent_clients_than_file_descriptors_shut_nobody_out(smalt):
    with ExitStack() as sockets:
        for _ in range(300):
            connection = sockets.enter_context(socket.create_connection(("127.0.0.1", smalt.port())))
            connection.sendall(b"GET / HTTP/1.1\r\nHo")
        patient(smalt).upload_blob("a", bytes(1 << 20))
        assert patient(smalt).download_blob("a").readall() == bytes(1 << 20)


def test_clients_that_stop_sending_or_reading_hold_bounded_memory(smalt):
    session = Session(smalt)
    session.batch([("PUT", address("rows", "p", str(row)), {}, {"a": "a" * 30_000}) for row in range(100)])
    session.batch([("PUT", address("rows", "q", str(row)), {}, {"a": "a" * 30_000}) for row in range(100)])
    with ExitStack() as sockets:
        for _ in range(12):
            sockets.enter_context(send(smalt, "Table GET rows()"))
            sockets.enter_context(send(smalt, "Blob PUT docs/b?comp=blocklist", [], bytes(7 << 20), length=8 << 20))
        patient(smalt).upload_blob("a", bytes(10 << 20))


def test_overload_is_answered_with_503_and_retries_get_through(smalt):
    data, statuses = bytes(8 << 20), set()

    def note(reply):
        statuses.add(reply.http_response.status_code)

    def upload(number):
        patient(smalt).upload_blob(str(number), data, overwrite=True, raw_response_hook=note)

    def trickle(connections):
        """Uploads that never pause for long keep their memory."""
        for connection in connections:
            with suppress(OSError):
                connection.sendall(b" ")
        return 503 in statuses

    with ThreadPoolExecutor(48) as pool:
        with ExitStack() as sockets:
            large = "Blob PUT docs/b?comp=blocklist"
            holders = [sockets.enter_context(send(smalt, large, length=8 << 20)) for _ in range(2)]
            uploads = pool.map(upload, range(48))
            until(lambda: trickle(holders), 60)
        list(uploads)
    assert statuses == {201, 503}
    assert sum(blob.size == len(data) for blob in patient(smalt).list_blobs()) == 48


def flood(smalt, request, clients=16):
    """Has many clients make a request at once. Some are served, and the others are told to come back."""

    def is_served(number):
        try:
            request(Session(smalt), number)
        except Failed as refusal:
            assert "--request-memory" in str(refusal)
            return False
        return True

    with ThreadPoolExecutor(clients) as pool:
        assert set(pool.map(is_served, range(clients))) == {True, False}


def test_copies_of_a_source_of_many_blocks_hold_bounded_memory(smalt):
    session = Session(smalt)
    session.ask("Blob PUT docs/source?comp=block&blockid=AAAA", "x")
    session.ask("Blob PUT docs/source?comp=blocklist", f"<BlockList>{'<Latest>AAAA</Latest>' * 20_000}</BlockList>")
    source = {"x-ms-copy-source": f"{smalt.url()}/docs/source?{SAS}"}
    flood(smalt, lambda own, number: own.ask(f"Blob PUT docs/{number}?comp=block&blockid=AAAA", headers=source))


def test_batches_of_merges_into_large_entities_hold_bounded_memory(smalt):
    session, rows = Session(smalt), [address("rows", "p", str(row)) for row in range(100)]
    for row in rows:
        session.ask(f"Table PUT {row}", json.dumps({f"p{number}": "a" * 30_000 for number in range(10)}))
    flood(smalt, lambda own, first: own.batch([("MERGE", row, {}, {"a": 1}) for row in rows[first:] + rows[:first]]))


def test_a_long_history_is_never_in_memory_at_once(tmp_path):
    with Smalt("--location", tmp_path, "--cache-size=1MiB", "--movable-clock", ADMIN_TOKEN) as smalt:
        smalt.blobs().set_service_properties(delete_retention_policy=RetentionPolicy(enabled=True, days=1))
        prepare(session := Session(smalt))
        session.ask("Blob PUT docs/a", bytes(300_000), {"x-ms-meta-large": "m" * 8000})
        for _ in range(3000):
            session.ask("Blob PUT docs/a?comp=snapshot")
        before = smalt.peak_memory_mib()
        session.ask("Blob DELETE docs/a", headers={"x-ms-delete-snapshots": "include"})
        session.ask("Blob PUT docs/a?comp=undelete")
        session.ask("Blob DELETE docs/a", headers={"x-ms-delete-snapshots": "include"})
        smalt.control("clock", "advance", "2d")
        until(lambda: not extent_files(tmp_path))
        assert smalt.peak_memory_mib() - before < 30


def test_no_key_token_or_signature_reaches_a_log(tmp_path):
    with Smalt("--in-memory") as model:
        command = [argument for argument in model.command if argument != "--silent"]
    secrets = ["--admin-token=admin-secret", "--geo-secret=link-secret", "--oauth=basic", "--debug", tmp_path / "log"]
    with subprocess.Popen([*command, *secrets], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        # The greeting ends with the console's link, and with the key that Microsoft publishes.
        greeting = "".join(iter(process.stdout.readline, "Connection string:\n"))
        model.origins = {name: greeting.split(f"  {name} ")[1].split()[0] for name in model.origins}
        process.stdout.readline()
        prepare(session := Session(model))
        session.ask("Blob PUT docs/copy", headers={"x-ms-copy-source": f"{model.url()}/docs/probe?{SAS}"})
        session.ask("Blob GET docs/probe?SIG=other-secret&%73ig=other-secret", may=(403,))
        session.ask("Blob GET docs/probe", headers={"Authorization": "Bearer token-secret"}, may=(401, 403))
        model.blobs().get_container_client("docs").download_blob("copy")
        process.terminate()
        log = greeting.partition("Console:")[0] + process.stdout.read() + (tmp_path / "log").read_text()
    signature = SAS.split("sig=")[1].split("&")[0]
    assert "docs/copy" in log
    assert not [secret for secret in (KEY, quote(KEY), signature, "n-secret", "k-secret", "r-secret") if secret in log]
