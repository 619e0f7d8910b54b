"""Below the limits, ten times the input costs about ten times as much, or less."""

import base64
import json
import time
from urllib.parse import quote

import pytest

from items import Session
from plain import address
from workload import prepare


def terms(session, count):
    text = " or ".join(f"RowKey eq '{number}'" for number in range(count))
    return lambda: session.ask(f"Table GET rows()?$filter={quote(text)}")


def tag_terms(session, count):
    text = " AND ".join(f"t{number} = 'a'" for number in range(count))
    return lambda: session.ask("Blob GET docs/probe", headers={"x-ms-if-tags": text}, may=(412,))


def properties(session, count):
    entity = json.dumps({f"Property{number}": "a" * 100 for number in range(count)})
    return lambda: session.ask(f"Table MERGE {address('rows', 'p', 'wide')}", entity)


def batch_parts(session, count):
    parts = [("PUT", address("rows", "p", str(row)), {}, {"a": "a" * 30_000}) for row in range(count)]
    return lambda: session.batch(parts)


def metadata(session, count):
    headers = {f"x-ms-meta-m{number}": "a" for number in range(count)}
    return lambda: session.ask("Blob PUT docs/probe?comp=metadata", headers=headers)


def blocks(session, count):
    block = base64.b64encode(b"one").decode()
    session.ask(f"Blob PUT docs/blocks?comp=block&blockid={block}", "a")
    names = f"<Latest>{block}</Latest>" * count
    return lambda: session.ask("Blob PUT docs/blocks?comp=blocklist", f"<BlockList>{names}</BlockList>")


def body(session, count):
    data = bytes(count << 20)
    return lambda: session.ask("Blob PUT docs/large", data)


@pytest.mark.parametrize(
    ("job", "usual"),
    [(terms, 150), (tag_terms, 300), (properties, 25), (batch_parts, 10), (metadata, 100), (blocks, 5000), (body, 16)],
)
def test_ten_times_the_input(smalt, job, usual):
    prepare(session := Session(smalt))
    seconds = []
    for count in (usual, 10 * usual):
        request, times = job(session, count), []
        for _ in range(3):
            began = time.monotonic()
            request()
            times.append(time.monotonic() - began)
        seconds.append(min(times))
        print(f"\n{job.__name__} {count}: {min(times) * 1e3:.1f} ms, peak {smalt.peak_memory_mib():.0f} MiB", end="")
    assert seconds[1] < 25 * seconds[0] and smalt.peak_memory_mib() < 256
