"""The promise of LastSyncTime, while either side is paused, restarted and killed.

For each service one writer makes the numbered writes 1, 2, 3 and so on, each until it is acknowledged. A check reads
LastSyncTime and then the data. GEO_CHECKS and GEO_SEED make a longer or another run.
"""

import bisect
import json
import os
import random
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from plain import SERVICES, Client, until
from regions import geo, region, until_live

CHECKS, SEED = int(os.environ.get("GEO_CHECKS", 600)), int(os.environ.get("GEO_SEED", 1))
SLOTS = 4


class Unavailable(Exception):
    pass


def get(client, target, *also):
    reply, body = client.send("GET", target)
    if reply.status == 503:
        raise Unavailable
    assert reply.status in (200, *also), body
    return reply, body


def content(number):
    numbers = random.Random(f"{SEED} {number}")
    return numbers.randbytes(numbers.choice([0, 100, 100, 40_000, 40_000, 300_000, 2_500_000]))


def write_blob(client, number):
    """Overwrites, so that content dies all the time."""
    return client.send("PUT", f"docs/{number % SLOTS}", content(number), {"x-ms-meta-n": str(number)})[0].status == 201


def read_blob(client):
    numbers = re.findall(rb"<n>(\d+)<", get(client, "docs?restype=container&comp=list&include=metadata")[1])
    newest = max(map(int, numbers), default=0)
    assert sorted(map(int, numbers)) == list(range(max(1, newest - SLOTS + 1), newest + 1)), "no state of the primary"
    if newest:
        reply, body = get(client, f"docs/{newest % SLOTS}")
        number = int(reply.headers["x-ms-meta-n"])
        assert number >= newest and body == content(number), "a blob without its bytes"
    return newest


def write_queue(client, number):
    """A message, then a note of how many there must be."""
    text = f"<QueueMessage><MessageText>{number}</MessageText></QueueMessage>"
    return (
        client.send("POST", "jobs/messages", text)[0].status == 201
        and client.send("PUT", "jobs?comp=metadata", headers={"x-ms-meta-n": str(number)})[0].status == 204
    )


def read_queue(client):
    headers = get(client, "jobs?comp=metadata")[0].headers
    newest = int(headers.get("x-ms-meta-n", 0))
    assert int(headers["x-ms-approximate-messages-count"]) >= newest, "no state of the primary"
    peeked = re.findall(rb"<MessageText>(\d+)<", get(client, "jobs/messages?peekonly=true&numofmessages=32")[1])
    assert len(peeked) >= min(newest, 32)
    return newest


def write_table(client, number):
    return client.upsert_all("rows", [{"PartitionKey": "p", "RowKey": str(row), "n": number} for row in range(20)])


def read_table(client):
    numbers = [entity["n"] for entity in json.loads(get(client, "rows()")[1])["value"]]
    assert numbers in ([], numbers[:1] * 20), "half a batch"
    return max(numbers, default=0)


WORK = {"Blob": (write_blob, read_blob), "Queue": (write_queue, read_queue), "Table": (write_table, read_table)}


def test_every_write_before_last_sync_time_is_on_the_secondary(tmp_path):
    with (
        region(tmp_path / "a", "--geo-log-size=16MiB") as primary,
        region(tmp_path / "b", "--secondary-of", primary.admin_url) as follower,
    ):
        primary.blobs().create_container("docs")
        primary.queues().create_queue("jobs")
        primary.tables().create_table("rows")
        until_live(follower)
        geo(primary, "wait")
        acknowledged, seen, done = {service: [] for service in SERVICES}, Counter(), threading.Event()
        checks = dict.fromkeys(SERVICES, 0)

        def write(service):
            client, times = Client(primary, service), acknowledged[service]
            while not done.wait(0.01):
                with suppress(ConnectionError):
                    if WORK[service][0](client, len(times) + 1):
                        times.append(time.time())

        def check(service):
            client, last_sync, newest = Client(follower, service), 0, 0
            while not done.wait(0.05):
                with suppress(ConnectionError, Unavailable):
                    status, now = client.stats()
                    seen[status] += 1
                    assert (status, now is None) not in [("live", True), ("bootstrap", False)]
                    if now is not None:
                        assert now >= last_sync, "LastSyncTime went back"
                        last_sync, found = now, WORK[service][1](client)
                        assert found >= bisect.bisect_left(acknowledged[service], now), "the promise is broken"
                        assert found >= newest, "the data went back"
                        newest = found
                        checks[service] += 1

        def upset(numbers):
            event, side = numbers.choice(["pause", "kill", "stop", "lag"]), numbers.choice([primary, follower])
            seen[event] += 1
            if event == "lag":
                geo(primary, "lag", numbers.choice(["0s", "0s", "700ms"]))
                return
            geo(primary, "pause") if event == "pause" else side.stop(
                signal.SIGKILL if event == "kill" else signal.SIGTERM
            )
            time.sleep(numbers.uniform(0, 1.5))
            geo(primary, "resume") if event == "pause" else side.start()

        with ThreadPoolExecutor(6) as pool:
            workers = [pool.submit(job, service) for job in (write, check) for service in SERVICES]
            try:
                numbers = random.Random(SEED)
                while sum(checks.values()) < CHECKS and not any(worker.done() for worker in workers):
                    upset(numbers)
                    time.sleep(numbers.uniform(0, 1.5))
            finally:
                done.set()
            for worker in workers:
                worker.result()

        geo(primary, "wait")
        for service, (_, read) in WORK.items():
            assert read(Client(follower, service)) == read(Client(primary, service)) >= len(acknowledged[service]) > 0
        until(lambda: all(len(list((tmp_path / side).glob("blob.smalt/extents/*/*"))) <= SLOTS for side in "ab"))
        print(f"\nchecks {checks}, writes {sum(map(len, acknowledged.values()))}, {dict(seen)}")
