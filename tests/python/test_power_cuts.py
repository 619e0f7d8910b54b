"""Power cuts at any system call of a real run. POWER_CUTS and SEED choose how many, and which."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

import pytest

from disk import Disk, Folder, calls, strace
from harness import ACCOUNT, Smalt
from items import Session
from plain import SAS, Client, until
from workload import Workload, packs, verify

CUTS, SEED = int(os.environ.get("POWER_CUTS", 60)), int(os.environ.get("SEED", 1))
# How a process's disk behaves, and how the process ends. A slow sync makes it likely that a kill falls into one.
LIVES = [
    ([], signal.SIGTERM),
    (["fdatasync:delay_enter=20000"], signal.SIGKILL),
    (["fdatasync:error=EIO:when=30+40", "pwrite64:error=ENOSPC:when=70+150"], signal.SIGKILL),
    (["fsync:error=EIO:when=25+9"], signal.SIGKILL),
    (["ftruncate:error=EIO:when=2+3"], signal.SIGKILL),
]
CUTS_PER_LIFE = min(40, CUTS // len(LIVES))

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="it needs strace")


@pytest.fixture
def scratch():
    """In memory where that can be had, since no real sync matters here."""
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if shutil.disk_usage("/dev/shm").free > 1 << 30 else None
    ) as folder:
        yield Path(folder).resolve()


def traced_by(server):
    return int(subprocess.check_output(["pgrep", "-P", str(server.process.pid)]))


def live(workload, disk, flags, faults, ending, random):
    """Runs one process on the disk. Gives its calls, and when it had read all there was and written nothing."""
    shutil.rmtree(disk.path, ignore_errors=True)
    disk.root.save(disk.path)
    log = disk.path.with_name("calls")
    try:
        server = Smalt("--location", disk.path / "new/data", *flags, under=strace(log, *faults))
    except RuntimeError:
        assert "INJECTED" in log.read_text(), "only a fault may stop the start"
        return list(calls(log)), 0
    with server:
        traced = traced_by(server)
        try:
            workload.resume(server)
            has_read = time.time()
            with workload.writing(server):
                time.sleep(random.uniform(0.3, 1.2))
            # Long enough for SQLite to take the journal, and for the collector.
            time.sleep(0.7)
            with workload.writing(server):
                time.sleep(random.uniform(0.1, 0.4))
                os.kill(traced, ending)
        except BaseException:
            os.kill(traced, signal.SIGKILL)
            raise
        server.process.communicate()
    return list(calls(log)), has_read


def check(workload, left, moment, flags, folder):
    left.save(folder)
    with Smalt("--location", folder / "new/data", *flags) as server:
        workload.check(server, moment)
        verify("--location", folder / "new/data")
    shutil.rmtree(folder)
    workload.counts["cuts"] += 1


def test_a_power_cut_loses_nothing_acknowledged_and_tears_nothing(scratch):
    random, totals = Random(SEED), Workload(SEED).counts
    while totals["cuts"] < CUTS or not totals["failed requests"]:
        workload, disk = Workload(random.getrandbits(32)), Disk(scratch / "disk", Folder())
        flags = random.choice([[], [], ["--geo-lag=0s"]])
        for faults, ending in random.sample(LIVES, len(LIVES)):
            process, has_read = live(workload, disk, flags, faults, ending, random)
            syncs = [call for call in process if call.name.endswith("sync")]
            chosen = random.choices(syncs, k=CUTS_PER_LIFE // 2) + random.choices(process, k=CUTS_PER_LIFE // 2)
            shares = {call.ended: random.choice([0, 0.3, 0.5, 0.9]) for call in chosen}
            shares[next(call.ended for call in process if call.time > has_read)] = 0
            for call in disk.follow(process):
                if call.ended in shares:
                    check(workload, disk.root.cut(random, shares[call.ended]), call.time, flags, scratch / "left")
            assert ending == signal.SIGKILL or disk.root.matches(disk.path), "a call that writes was not followed"
            # The next process starts on what this one left, in the page cache or after a cut.
            if random.random() < 0.3:
                disk.root = disk.root.cut(random, 0.5)
        workload.counts["failed requests"] = sum("InternalError" in failure for failure in workload.failures)
        totals.update(workload.counts)
    print(dict(totals))
    assert totals["acknowledged"] > 0


@pytest.mark.parametrize("number", range(1, 13))
def test_a_sync_that_fails_while_a_database_is_made_leaves_none_without_its_log(scratch, number):
    with suppress(RuntimeError):
        under = strace(scratch / "calls", f"fsync:error=EIO:when={number}")
        with Smalt("--location", scratch / "data", under=under) as server:
            os.kill(traced_by(server), signal.SIGKILL)
    with Smalt("--location", scratch / "data") as server:
        server.blobs().create_container("docs")
        server.stop(signal.SIGTERM)
    # These bytes of the header say that it keeps a log.
    assert (scratch / "data/blob.smalt/keys.sqlite").read_bytes()[18:20] == b"\2\2"


@contextmanager
def killed_after(disk, *faults):
    """A client of a process on the disk."""
    log = disk.path.with_name("calls")
    with Smalt("--location", disk.path, under=strace(log, *faults)) as server:
        try:
            yield Client(server, "Queue")
        finally:
            os.kill(traced_by(server), signal.SIGKILL)
        server.process.communicate()
    list(disk.follow(list(calls(log))))


def status_after_a_cut(disk, target):
    disk.root.cut(Random(), 0).save(left := disk.path.with_name("left"))
    with Smalt("--location", left) as server:
        return Client(server, "Queue").send("GET", target)[0].status


def is_in_journal(disk, word):
    with suppress(FileNotFoundError):
        return any(word in pack.read_bytes() for pack in packs(disk.path, "queue"))


@pytest.fixture
def disk(scratch):
    """With databases that exist already."""
    (disk := Disk(scratch / "disk", Folder())).root.save(disk.path)
    with killed_after(disk) as client:
        client.send("PUT", "first")
    return disk


def test_a_write_after_a_failed_sync_does_not_rest_on_pages_that_were_never_stored(disk):
    with killed_after(disk, "fdatasync:error=EIO:when=9") as client:
        assert any(client.send("PUT", f"queue{number}")[0].status == 500 for number in range(9))
        until(lambda: client.send("PUT", "after")[0].status == 201)
    assert status_after_a_cut(disk, "after?comp=metadata") == 200


def test_what_a_killed_process_had_not_synced_is_durable_once_it_is_read(disk):
    with killed_after(disk, "fdatasync:delay_enter=2000000:when=1") as client:
        client.connection.request("PUT", f"/{ACCOUNT}/unsynced?{SAS}")
        until(lambda: is_in_journal(disk, b"unsynced"))
        # The rest of the commit is written at once, and its sync then waits.
        time.sleep(0.3)
    # The start can write, and SQLite cannot take the journal.
    with killed_after(disk, "pwrite64:error=ENOSPC:when=6+") as client:
        assert client.send("GET", "unsynced?comp=metadata")[0].status == 200
    assert status_after_a_cut(disk, "unsynced?comp=metadata") == 200


def test_a_write_that_was_synced_and_then_failed_never_takes_the_place_of_the_next(disk):
    lock = disk.path / "queue.smalt/lock"
    # A new pack waits for one of these syncs, and SQLite for two before it has the old one.
    with killed_after(disk, "fsync:delay_enter=200000") as client:
        assert client.send("PUT", "before")[0].status == 201
        lock.rename(lock.with_name("away"))
        assert client.send("PUT", "failed")[0].status == 500
        lock.with_name("away").rename(lock)
        assert client.send("PUT", "after")[0].status == 201
    assert status_after_a_cut(disk, "after?comp=metadata") == 200


def test_a_power_cut_while_a_pack_is_kept_and_then_emptied(scratch):
    random, log = Random(SEED), scratch / "calls"
    blobs = {f"docs/{number}": random.randbytes(250_000) for number in range(18)}
    (disk := Disk(scratch / "disk", Folder())).root.save(disk.path)
    with Smalt("--location", disk.path, under=strace(log)) as server:
        try:
            (session := Session(server)).ask("Blob PUT docs?restype=container")
            for name, content in blobs.items():
                session.ask(f"Blob PUT {name}", content)
            stored = time.time()
            until(lambda: b"packs" in (disk.path / "blob.smalt/keys.sqlite").read_bytes())
            for name in list(blobs)[3:]:
                session.ask(f"Blob DELETE {name}")
            until(lambda: not packs(disk.path, "blob"))
        finally:
            os.kill(traced_by(server), signal.SIGKILL)
        server.process.communicate()
    process = list(calls(log))
    later = [call for call in process if call.time > stored]
    chosen = {call.ended for call in later if call.name.startswith(("fsync", "unlink", "ftruncate"))}
    chosen = {*random.sample(sorted(chosen), min(len(chosen), CUTS // 3)), later[-1].ended}
    for call in disk.follow(process):
        if call.ended in chosen:
            disk.root.cut(random, random.choice([0, 0.5, 0.9])).save(left := scratch / "left")
            with Smalt("--location", left) as server:
                for name in list(blobs)[:3]:
                    assert Session(server).ask(f"Blob GET {name}")[1] == blobs[name]
                verify("--location", left)
            shutil.rmtree(left)
    print({"cuts": len(chosen)})
