"""Resets, checkpoints and accounts that are added, on every kind of server."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobServiceClient

from harness import ACCOUNT, ADMIN_TOKEN, BINARY, KEY, Smalt, run, write_files
from plain import Client, elements, until
from workload import extent_files, verify

LARGE = bytes(range(256)) * 1100


@pytest.fixture
def fixtures(tmp_path):
    rows = "PartitionKey,RowKey\n" + "".join(f"p,{number}\n" for number in range(900))
    files = {"blob/docs/large": LARGE, "queue/jobs.txt": "one", "table/rows.csv": rows}
    return ["--fixtures", write_files(tmp_path / "seed" / ACCOUNT, files).parent, ADMIN_TOKEN]


def names(smalt, account=ACCOUNT):
    return elements("Name", Client(smalt, "Blob", account).send("GET", "docs?restype=container&comp=list")[1])


def put(smalt, name):
    smalt.blobs().get_blob_client("docs", name).upload_blob(LARGE + name.encode(), overwrite=True)


def test_a_reset_is_of_one_account_or_of_all_and_leaves_only_declared_fault_rules(tmp_path, fixtures):
    config = (
        f'[accounts.{ACCOUNT}]\n[accounts.other]\nkeys = ["{KEY}"]\ncontainers = ["docs"]\n[[faults]]\ndelay = "1ms"'
    )
    with Smalt(
        "--in-memory", "--config", write_files(tmp_path, {"smalt.toml": config}) / "smalt.toml", *fixtures
    ) as smalt:
        put(smalt, "new")
        smalt.blobs("other").get_blob_client("docs", "theirs").upload_blob(b"")
        for account in (ACCOUNT, "other"):
            smalt.control("fault", "add", "--account", account, "--operation=Put Blob", "--error=ServerBusy")
        smalt.control("reset", "--account", ACCOUNT)
        assert (names(smalt), names(smalt, "other")) == (["large"], ["theirs"])
        assert json.loads(smalt.control("status", "--json"))["faultRules"] == 2
        smalt.control("reset")
        assert (names(smalt, "other"), json.loads(smalt.control("status", "--json"))["faultRules"]) == ([], 1)


def test_stored_data_goes_only_with_a_confirmation(tmp_path):
    with Smalt("--location", tmp_path, ADMIN_TOKEN) as smalt:
        smalt.control("account", "add", "own")
        smalt.control("checkpoint", "save", "empty")
        smalt.control("mk", "blob:docs", "--account=own")
        for command in (["reset"], ["checkpoint", "restore", "empty"], ["account", "remove", "own"]):
            assert "--yes" in smalt.refusal(*command)
        smalt.control("checkpoint", "restore", "empty", "--account", ACCOUNT)
        assert smalt.control("ls", "--account=own") == "blob:docs\n"
        smalt.control("checkpoint", "restore", "empty", "--yes")
        assert smalt.control("ls", "--account=own") == ""


def test_a_checkpoint_shares_content_and_outlasts_a_kill_and_a_backup(tmp_path):
    with Smalt("--location", tmp_path / "data", ADMIN_TOKEN) as smalt:
        docs = smalt.blobs().create_container("docs")
        log, disk = docs.get_blob_client("log"), docs.get_blob_client("disk")
        log.upload_blob(LARGE, "AppendBlob"), disk.upload_blob(LARGE, "PageBlob")
        snapshot, files = disk.create_snapshot(), len(extent_files(tmp_path / "data"))
        own = smalt.control("account", "add").strip()
        smalt.control("checkpoint", "save", "first")
        assert len(extent_files(tmp_path / "data")) == files
        log.append_block(b"more"), disk.clear_page(0, 512)
        docs.delete_blob("disk", "include")
        smalt.crash_and_restart()
        smalt.control("backup", tmp_path / "backup")
    assert run("restore", tmp_path / "backup", "--location", tmp_path / "copy").returncode == 0
    for folder in ("data", "copy"):
        with Smalt("--location", tmp_path / folder, ADMIN_TOKEN) as smalt:
            smalt.control("checkpoint", "restore", "first", "--yes")
            for name, moment in [("log", None), ("disk", None), ("disk", snapshot)]:
                assert smalt.blobs().get_blob_client("docs", name, moment).download_blob().readall() == LARGE
            assert json.loads(smalt.control("account", "list", "--json"))["accounts"][1]["key"] in own
            smalt.control("verify")
            smalt.control("checkpoint", "delete", "first")
            assert "no checkpoint" in smalt.refusal("checkpoint", "restore", "first")
            smalt.control("reset", "--yes")
            until(lambda: not extent_files(tmp_path / folder))  # noqa: B023


def test_a_message_expires_in_a_state_that_was_returned_to():
    with Smalt("--in-memory", "--movable-clock", ADMIN_TOKEN) as smalt:
        jobs = smalt.queues().create_queue("jobs")
        jobs.send_message("brief", time_to_live=60)
        smalt.control("checkpoint", "save", "sent")
        smalt.control("reset")
        smalt.control("clock", "advance", "2m")
        smalt.control("checkpoint", "restore", "sent")
        until(lambda: jobs.get_queue_properties().approximate_message_count == 0)


def test_an_account_that_is_removed_and_added_again_has_neither_its_data_nor_its_key():
    with Smalt("--in-memory", ADMIN_TOKEN) as smalt:
        first = BlobServiceClient.from_connection_string(smalt.control("account", "add", "own").strip())
        first.create_container("docs")
        assert "already" in smalt.refusal("account", "add", "own")
        assert "is declared" in smalt.refusal("account", "remove", ACCOUNT)
        assert "3 to 24" in smalt.refusal("account", "add", "No-Name")
        smalt.control("account", "remove", "own")
        second = BlobServiceClient.from_connection_string(smalt.control("account", "add", "own").strip())
        assert list(second.list_containers()) == []
        with pytest.raises(HttpResponseError, match="AuthenticationFailed"):
            first.create_container("docs")


def test_the_secondary_follows_a_reset_and_has_the_checkpoints_after_a_failover(fixtures):
    with Smalt("--in-memory", "--geo-lag=0s", *fixtures) as smalt:
        put(smalt, "new")
        smalt.control("checkpoint", "save", "more")
        smalt.control("geo", "wait"), smalt.control("geo", "pause"), smalt.control("reset")
        assert (names(smalt), names(smalt, f"{ACCOUNT}-secondary")) == (["large"], ["large", "new"])
        smalt.control("geo", "resume"), smalt.control("geo", "wait")
        assert names(smalt, f"{ACCOUNT}-secondary") == ["large"]
        smalt.control("geo", "failover"), smalt.control("checkpoint", "restore", "more")
        assert smalt.blobs().get_blob_client("docs", "new").download_blob().readall() == LARGE + b"new"
        smalt.control("reset"), smalt.control("verify")
        assert names(smalt) == ["large"]


def test_a_follower_serves_an_added_account_and_refuses_a_reset(tmp_path, fixtures):
    flags = ["--geo-secret=shared", *fixtures]
    with (
        Smalt("--location", tmp_path / "first", *flags) as primary,
        Smalt("--location", tmp_path / "second", "--secondary-of", primary.admin_url, *flags) as follower,
    ):
        primary.control("account", "add", "own", "--key", KEY)
        primary.blobs("own").create_container("docs").upload_blob("a", b"")
        until(
            lambda: names(follower, "own-secondary") == ["a"] and names(follower, f"{ACCOUNT}-secondary") == ["large"]
        )
        assert "not the primary" in follower.refusal("reset", "--yes")


def test_each_server_of_a_cluster_sees_a_change_once_it_is_answered(engines, fixtures):
    url = engines.new_database()
    with ThreadPoolExecutor(2) as pool:
        here, there = pool.map(lambda _: engines.serve(url, *fixtures), range(2))
    with here, there:
        assert there.control("cat", "queue:jobs") == "one\n"
        put(there, "new")
        here.control("checkpoint", "save", "more")
        assert "--yes" in here.refusal("reset")
        here.control("reset", "--yes")
        assert names(there) == ["large"]
        there.control("checkpoint", "restore", "more")
        assert here.blobs().get_blob_client("docs", "new").download_blob().readall() == LARGE + b"new"
        here.control("account", "add", "own", "--key", KEY)
        there.blobs("own").create_container("docs")
        here.control("account", "remove", "own", "--yes")
        with pytest.raises(HttpResponseError):
            there.blobs("own").create_container("more")
        here.control("verify")


def test_under_load_and_kills_a_request_sees_one_whole_state_and_the_space_comes_back(tmp_path, fixtures):
    random, ending, data = Random(20), threading.Event(), tmp_path / "data"

    def read():
        client, seen = Client(smalt, "Table"), set()
        while not ending.is_set():
            with suppress(ConnectionError):
                rows = json.loads(client.send("GET", "rows()?$select=V")[1])["value"]
                seen.add((len(rows), *{row["V"] for row in rows}))
        return seen

    def write():
        client, statuses = Client(smalt, "Blob"), set()
        while not ending.is_set():
            with suppress(ConnectionError):
                statuses.add(client.send("PUT", f"docs/{time.time()}", LARGE)[0].status)
        return statuses

    with Smalt("--location", data, *fixtures).keep_ports() as smalt, ThreadPoolExecutor(2) as pool:
        marked = "PartitionKey,RowKey,V\n" + "".join(f"p,{number},saved\n" for number in range(950))
        smalt.control("cp", write_files(tmp_path, {"marked.csv": marked}) / "marked.csv", "table:rows")
        smalt.control("checkpoint", "save", "marked")
        reader, writer = pool.submit(read), pool.submit(write)
        try:
            for turn in range(30):
                command = random.choice(
                    [["reset", "--yes"], ["checkpoint", "restore", "marked"], ["checkpoint", "save", "spare"]]
                )
                running = subprocess.Popen([BINARY, *command, "--admin-url", smalt.admin_url, ADMIN_TOKEN])
                if turn % 2:
                    time.sleep(random.uniform(0.01, 0.1))
                    smalt.crash_and_restart()
                assert running.wait() == 0 or turn % 2
        finally:
            ending.set()
        assert (reader.result(), writer.result()) == ({(900, None), (950, "saved")}, {201})
        smalt.control("checkpoint", "delete", "spare"), smalt.control("reset", "--yes")
        until(lambda: len(extent_files(data)) == 1)
    verify("--location", data)
