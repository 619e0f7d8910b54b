"""Events, the change feed and lifecycle rules, through kills and restores. KILLS and SEED choose the kills."""

import json
import os
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import pytest
from azure.storage.blob import ContentSettings

from changes import CONFIG, Announced, compare, drain, feed
from harness import ACCOUNT, ADMIN_TOKEN, BINARY, Smalt, run, write_files
from plain import until
from workload import Workload, verify

KILLS, SEED = int(os.environ.get("KILLS", 6)), int(os.environ.get("SEED", 1))
DELETE = {"baseBlob": {"delete": {"daysAfterModificationGreaterThan": 30}}}
RULE = {"name": "old", "type": "Lifecycle", "definition": {"filters": {"blobTypes": ["blockBlob"]}, "actions": DELETE}}


class Receiver(BaseHTTPRequestHandler):
    def do_OPTIONS(self):
        self.send_response(200)
        self.send_header("WebHook-Allowed-Origin", "*")
        self.end_headers()

    def do_POST(self):
        self.server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["subject"])
        self.do_OPTIONS()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def configured(tmp_path, text=CONFIG):
    return ["--config", write_files(tmp_path, {"smalt.toml": text}) / "smalt.toml", ADMIN_TOKEN]


def webhook(name, port):
    url = f"http://127.0.0.1:{port}/?code=hidden"
    return f'[[accounts.{ACCOUNT}.events]]\nname = "{name}"\nschema = "cloudevents"\nwebhook = "{url}"\n'


def survives_kills(servers, recover=lambda: None):
    random, workload = Random(SEED), Workload(SEED, kinds=(Announced,) * 3)
    for _ in range(KILLS):
        victim = random.choice(servers)
        with workload.writing(*servers):
            time.sleep(random.uniform(0.1, 1.5))
            victim.stop()
        victim.start()
        workload.resume(victim)
    recover()
    counts = compare(servers[0], workload.items)
    print(f"{KILLS} kills: {dict(counts)}")
    assert counts["changes"] > 0


def test_every_change_has_its_event_and_its_record_through_kills(tmp_path):
    with Smalt("--location", tmp_path / "data", *configured(tmp_path)) as server:
        survives_kills([server])
        verify("--location", tmp_path / "data", ADMIN_TOKEN)


def test_likewise_over_three_servers_of_which_one_is_lost(tmp_path, engines):
    url, flags = engines.new_database(), configured(tmp_path)
    with engines.serve(url, *flags) as one, engines.serve(url, *flags) as two, engines.serve(url, *flags) as three:

        def lose_one():
            for number in range(20):
                three.blobs().get_blob_client("docs", f"last{number}").upload_blob(b"")
            three.stop()

        survives_kills([one, two, three], lose_one)


def test_the_official_reader_resumes_and_gets_each_kind_of_change(tmp_path):
    with Smalt(
        "--in-memory", *configured(tmp_path, CONFIG.replace("true", "true\nblob_soft_delete_days = 1"))
    ) as server:
        blob = server.blobs().create_container("docs").upload_blob("a", b"text")
        blob.set_blob_metadata({"a": "b"})
        pages = feed(server).list_changes(results_per_page=1).by_page()
        seen = list(next(pages))
        blob.set_http_headers(ContentSettings("text/plain"))
        blob.set_standard_blob_tier("Cool")
        for _ in range(2):
            pages = feed(server).list_changes().by_page(pages.continuation_token)
            seen += [record for page in pages for record in page]
            if len(seen) == 4:
                blob.create_snapshot()
                blob.delete_blob(delete_snapshots="only")
                blob.undelete_blob()
        assert [(record["eventType"], record["data"]["api"]) for record in seen] == [
            ("BlobCreated", "PutBlob"),
            ("BlobPropertiesUpdated", "SetBlobMetadata"),
            ("BlobPropertiesUpdated", "SetBlobProperties"),
            ("BlobTierChanged", "SetBlobTier"),
            ("BlobSnapshotCreated", "SnapshotBlob"),
            ("BlobDeleted", "DeleteBlob"),
            ("BlobCreated", "UndeleteBlob"),
        ]
        changed = seen[2]["data"]["blobPropertiesUpdated"]["ContentType"]
        assert changed == {"current": "text/plain", "previous": "application/octet-stream"}


def test_an_endpoint_that_hangs_holds_up_no_other_and_its_secret_is_shown_nowhere(tmp_path, receiver):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = CONFIG + webhook("hung", silent.getsockname()[1]) + webhook("live", receiver.server_port)
        with Smalt("--in-memory", *configured(tmp_path, config), stderr=subprocess.STDOUT) as server:
            command = [BINARY, "events", "--follow", "--admin-url", server.admin_url, ADMIN_TOKEN]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as following:
                server.blobs().create_container("docs").upload_blob("item", b"")
                lines = sorted(following.stdout.readline().split()[1:4] for _ in range(2))
                following.kill()
            assert lines == [["delivered", f"{ACCOUNT}/{name}", "BlobCreated"] for name in ("all", "live")]
            listed = server.control("events", "list")
            assert "validating, 1 waiting" in listed and "hidden" not in listed


def test_a_restored_copy_calls_no_webhook_and_runs_no_stored_rule_until_it_is_told(tmp_path, receiver):
    flags = [*configured(tmp_path, CONFIG + webhook("hook", receiver.server_port)), "--movable-clock"]
    policy = write_files(tmp_path, {"policy.json": json.dumps({"rules": [RULE]})}) / "policy.json"
    with Smalt("--location", tmp_path / "original", *flags) as original:
        original.blobs().create_container("docs").upload_blob("item1", b"")
        original.control("lifecycle", "set", policy)
        drain(original)
        original.control("backup", tmp_path / "backup")
    assert run("restore", tmp_path / "backup", "--location", tmp_path / "copy").returncode == 0
    with Smalt("--location", tmp_path / "copy", *flags) as copy:
        docs = copy.blobs().get_container_client("docs")
        docs.upload_blob("item2", b"")
        copy.control("clock", "advance", "31d")
        assert "held, 1 waiting" in copy.control("events", "list") and len(receiver.seen) == 1
        assert copy.control("lifecycle", "preview").count('rule "old"') == len(list(docs.list_blobs())) == 2
        copy.control("events", "resume")
        until(lambda: len(receiver.seen) == 2)
        copy.control("lifecycle", "resume")
        until(lambda: not list(docs.list_blobs()))


def test_a_declared_policy_shows_its_effect_once_the_clock_has_moved(tmp_path):
    write_files(
        tmp_path, {"policy.json": "\ufeff" + json.dumps({"policy": {"Rules": [RULE]}}, indent=1).replace("\n", "\r\n")}
    )
    flags = configured(tmp_path, f'[accounts.{ACCOUNT}]\nlifecycle = "policy.json"\n')
    with Smalt("--in-memory", "--movable-clock", *flags) as server:
        blob = server.blobs().create_container("docs").upload_blob("a", b"")
        assert server.control("lifecycle", "preview", "--after=90d").split() == ["delete", '"docs/a"', "rule", '"old"']
        server.control("clock", "advance", "90d")
        assert not blob.exists()
        assert "configuration" in server.refusal("lifecycle", "delete")
    write_files(tmp_path, {"policy.json": json.dumps({"rules": [RULE | {"type": "Other"}]})})
    assert 'policy.json: the rule "old": type must be Lifecycle' in run("--in-memory", *flags).stderr
    write_files(tmp_path, {"policy.json": json.dumps({"rules": [RULE]}).replace('"type"', '"name": "new", "type"')})
    assert 'has the field "name" twice' in run("--in-memory", *flags).stderr
