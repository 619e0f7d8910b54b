"""The change feed and a lifecycle policy, over many blobs."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from changes import feed
from harness import ACCOUNT, ADMIN_TOKEN, Smalt, write_files
from plain import Client, until


def put_all(server, count, name):
    def put(first):
        client = Client(server, "Blob")
        for number in range(first, count, 8):
            assert client.send("PUT", f"docs/{name(number)}")[0].status == 201

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(put, range(8)))


def processor_seconds(server):
    with open(f"/proc/{server.process.pid}/stat") as stat:
        return sum(map(int, stat.read().split()[13:15])) / 100


def test_the_official_reader_gets_100_000_changes_once_each_with_stops(tmp_path):
    write_files(tmp_path, {"smalt.toml": f'[accounts.{ACCOUNT}]\ncontainers = ["docs"]\nchange_feed = true\n'})
    with Smalt("--location", tmp_path / "data", "--config", tmp_path / "smalt.toml").keep_ports() as server:
        names, token, stops = [], None, 0
        for half in "ab":
            put_all(server, 50_000, lambda number, half=half: f"{half}{number}")
            server.crash_and_restart()
            while True:
                pages = feed(server).list_changes(results_per_page=3333).by_page(token)
                if not (page := list(next(pages, []))):
                    break
                names += [record["subject"] for record in page]
                token, stops = pages.continuation_token, stops + 1
        print(f"\n{len(names)} changes, {len(set(names))} distinct, {stops} stops")
        assert len(names) == len(set(names)) == 100_000


def test_a_policy_goes_through_a_million_blobs_beside_requests_and_then_rests(tmp_path):
    def rule(prefix, action, days):
        filters = {"blobTypes": ["blockBlob"], "prefixMatch": [f"docs/{prefix}"]}
        actions = {"baseBlob": {action: {"daysAfterModificationGreaterThan": days}}}
        return {"name": action, "type": "Lifecycle", "definition": {"filters": filters, "actions": actions}}

    files = {
        "policy.json": json.dumps({"rules": [rule("0", "tierToCool", 30), rule("1", "delete", 30)]}),
        "smalt.toml": f'[accounts.{ACCOUNT}]\ncontainers = ["docs"]\nlifecycle = "policy.json"\n',
    }
    flags = ["--config", write_files(tmp_path, files) / "smalt.toml", ADMIN_TOKEN, "--movable-clock"]
    with Smalt("--location", tmp_path / "data", *flags) as server:
        put_all(server, 1_000_000, lambda number: f"{number % 2}/{number:06}")
        client, waits = Client(server, "Blob"), []

        def is_done():
            began = time.monotonic()
            assert client.send("PUT", "docs/busy", b"text")[0].status == 201
            waits.append(time.monotonic() - began)
            return client.send("HEAD", "docs/1/999999")[0].status == 404

        with ThreadPoolExecutor(1) as pool:
            began, advance = time.monotonic(), pool.submit(server.control, "clock", "advance", "31d")
            until(is_done, 600)
            took = time.monotonic() - began
            advance.result()
        assert client.send("HEAD", "docs/0/999998")[0].getheader("x-ms-access-tier") == "Cool"
        assert b"<Blob>" not in client.send("GET", "docs?restype=container&comp=list&prefix=1/")[1]
        time.sleep(5)
        before = processor_seconds(server)
        server.control("clock", "advance", "100d")
        time.sleep(10)
        idle, waits = processor_seconds(server) - before, sorted(waits)
        print(f"\nran for {took:.0f} s, peak {server.peak_memory_mib():.0f} MiB; then {idle:.2f} s of work in 10 s")
        print(f"writes beside it: median {waits[len(waits) // 2] * 1000:.1f} ms, longest {waits[-1] * 1000:.0f} ms")
        assert server.peak_memory_mib() < 256 and idle < 0.3
