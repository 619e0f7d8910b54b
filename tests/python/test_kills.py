"""kill -9 at random moments. KILLS and SEED choose how many, and which."""

import http.client
import itertools
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest

from harness import ACCOUNT, Smalt, run
from items import Session
from plain import until
from workload import Workload, delete_containers_and_shares, extent_files, packs, verify

KILLS, SEED = int(os.environ.get("KILLS", 24)), int(os.environ.get("SEED", 1))


@pytest.mark.parametrize("flags", [[], ["--geo-lag=0s"]], ids=["alone", "replicating"])
def test_kill_9_loses_nothing_acknowledged_and_leaks_nothing(tmp_path, flags):
    random, workload = Random(SEED), Workload(SEED)
    with Smalt("--location", tmp_path, *flags) as server:
        while workload.counts["kills"] < KILLS / 2:
            with workload.writing(server):
                # Sweeps and the collector begin a second after the start.
                time.sleep(random.choice([random.uniform(0, 0.3), random.uniform(0.85, 1.1)]))
                server.stop()
            workload.counts["kills"] += 1
            if random.random() < 0.3:
                with subprocess.Popen(server.command, env=server.env, stdout=subprocess.DEVNULL) as recovering:
                    time.sleep(random.uniform(0, 0.04))
                    recovering.kill()
                workload.counts["kills"] += 1
            server.start()
            workload.resume(server)
            verify("--location", tmp_path)
            workload.forget()

        if flags:
            assert run("geo", "wait", "--location", tmp_path).returncode == 0
            workload.check(server, account=f"{ACCOUNT}-secondary")
        delete_containers_and_shares(server)
        until(lambda: not extent_files(tmp_path))
    verify("--location", tmp_path)
    print(dict(workload.counts))
    assert workload.counts["acknowledged"] > 0


def test_kill_9_during_the_first_start_leaves_a_folder_that_works(tmp_path):
    random = Random(SEED)
    with Smalt("--in-memory") as model:
        command = [argument for argument in model.command if argument != "--in-memory"]
    for number in range(max(8, KILLS // 10)):
        with subprocess.Popen([*command, "--location", tmp_path / str(number)], stdout=subprocess.DEVNULL) as starting:
            time.sleep(random.uniform(0, 0.03))
            starting.kill()
        with Smalt("--location", tmp_path / str(number)) as server:
            server.blobs().create_container("docs").upload_blob("a", bytes(300_000))
            verify("--location", tmp_path / str(number))


def test_appends_that_share_a_commit_are_each_where_they_were_acknowledged(tmp_path):
    random, numbers, acknowledged = Random(SEED), itertools.count(), 0

    def append(name):
        placed = {}
        with suppress(OSError, http.client.HTTPException):
            session = Session(server)
            while True:
                block = b"%08d" % next(numbers)
                reply, _ = session.ask(f"Blob PUT docs/{name}?comp=appendblock", block)
                placed[block] = int(reply.getheader("x-ms-blob-append-offset"))
        return placed

    with Smalt("--location", tmp_path) as server, ThreadPoolExecutor(8) as pool:
        server.blobs().create_container("docs")
        for name in range(KILLS // 4):
            Session(server).ask(f"Blob PUT docs/{name}", headers={"x-ms-blob-type": "AppendBlob"})
            writers = pool.map(append, [name] * 8)
            time.sleep(random.uniform(0.1, 0.4))
            server.stop()
            placed = {block: offset for writer in writers for block, offset in writer.items()}
            server.start()
            content = Session(server).ask(f"Blob GET docs/{name}")[1]
            blocks = [content[at : at + 8] for at in range(0, len(content), 8)]
            assert all(content[offset : offset + 8] == block for block, offset in placed.items())
            assert len(set(blocks)) == len(blocks) <= len(placed) + 8
            acknowledged += len(placed)
    verify("--location", tmp_path)
    print({"kills": KILLS // 4, "acknowledged": acknowledged})
    assert acknowledged > 0


def test_kill_9_while_packs_are_emptied(tmp_path):
    """Blobs are overwritten at random, so that each pack soon has too little in use."""
    random, rounds, seen, acknowledged = Random(SEED), {}, set(), 0

    def content(name, round):
        return Random(f"{name} {round}").randbytes(1000) * 100

    def overwrite(writer, seed):
        own, count = Random(seed), 0
        with suppress(OSError, http.client.HTTPException):
            session = Session(server)
            while True:
                name = f"{writer}-{own.randrange(150)}"
                session.ask(f"Blob PUT docs/{name}", content(name, rounds.get(name, 0) + 1))
                rounds[name] = rounds.get(name, 0) + 1
                count += 1
        return count

    with Smalt("--location", tmp_path) as server, ThreadPoolExecutor(4) as pool:
        server.blobs().create_container("docs")
        for _ in range(KILLS // 4):
            writers = pool.map(overwrite, range(4), [random.random() for _ in range(4)])
            # SQLite's log is this long only while values move into it.
            ending, log = time.monotonic() + random.uniform(2, 5), tmp_path / "blob.smalt/keys.sqlite-wal"
            time.sleep(1)
            while time.monotonic() < ending and log.stat().st_size < random.uniform(1e6, 20e6):
                time.sleep(0.005)
            server.stop()
            acknowledged += sum(writers)
            seen |= set(packs(tmp_path, "blob"))
            server.start()
            session = Session(server)
            for name, round in list(rounds.items()):
                found = session.ask(f"Blob GET docs/{name}")[1]
                rounds[name] += found != content(name, round)
                assert found == content(name, rounds[name])
            verify("--location", tmp_path)
        delete_containers_and_shares(server)
        until(lambda: not packs(tmp_path), seconds=60)
    print({"kills": KILLS // 4, "acknowledged": acknowledged, "packs": len(seen)})
    assert acknowledged > 0
