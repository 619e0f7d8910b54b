"""Histories of many clients on one item, each checked against a model. HISTORIES chooses how many of each kind."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from urllib.parse import quote

import pytest

from items import Session
from linearizable import Operation, is_linearizable
from plain import SAS, address, elements, message, until
from workload import extent_files, prepare

HISTORIES, CLIENTS, STEPS = int(os.environ.get("HISTORIES", 10)), 6, 15
REFUSALS = (404, 409, 412)


@pytest.fixture(params=["embedded", "three servers"])
def servers(request):
    if request.param == "embedded":
        yield [request.getfixturevalue("smalt")]
        return
    engines = request.getfixturevalue("engines")
    url = engines.new_database()
    with engines.serve(url) as first, engines.serve(url) as second, engines.serve(url) as third:
        yield [first, second, third]


class Blob:
    """An append blob. The state is its content, its ETag and its lease."""

    def __init__(self, session, name):
        self.put, self.get = f"Blob PUT docs/{name}", f"Blob GET docs/{name}"
        self.start = b"", session.ask(self.put, headers={"x-ms-blob-type": "AppendBlob"})[0].headers["ETag"], ""

    def act(self, session, random, known):
        own = known.setdefault("lease", f"00000000-0000-0000-0000-{random.getrandbits(48):012x}")
        lease, how = own * known.get("holds", False), random.choice(["read", "replace", "append", "append", "lease"])
        if how == "read":
            reply, data = session.ask(self.get)
            known["etag"], known["length"] = reply.headers["ETag"], len(data)
            return lambda state: state if state[:2] == (data, reply.headers["ETag"]) else None
        if how == "lease":
            action = {"x-ms-lease-action": "acquire", "x-ms-lease-duration": "-1", "x-ms-proposed-lease-id": own}
            action = {"x-ms-lease-action": "release", "x-ms-lease-id": own} if lease else action
            done = session.ask(f"{self.put}?comp=lease", headers=action, may=REFUSALS)[0].status < 300
            known["holds"] = done and not lease
            return lambda state: outcome(state, done, state[2] == lease, (*state[:2], "" if lease else own))
        etag, position, data = known.get("etag", "*"), known.get("length"), random.randbytes(2)
        if how == "replace":
            headers = {"x-ms-blob-type": "AppendBlob", "If-Match": etag, "x-ms-lease-id": lease}
            reply, _ = session.ask(self.put, headers=headers, may=REFUSALS)
        else:
            position = random.choice([position, None])
            headers = {
                "x-ms-blob-condition-appendpos": "" if position is None else str(position),
                "x-ms-lease-id": lease,
            }
            reply, _ = session.ask(f"{self.put}?comp=appendblock", data, headers, may=REFUSALS)

        def step(state):
            holds = etag in ("*", state[1]) if how == "replace" else position in (None, len(state[0]))
            after = b"" if how == "replace" else state[0] + data, reply.headers["ETag"], lease
            return outcome(state, reply.status < 300, holds and state[2] == lease, after)

        return step


class Partition:
    """Two entities. The state is their ETags."""

    def __init__(self, session, name):
        self.name, self.rows = name, [address("rows", name, row) for row in "ab"]
        self.start = tuple(session.ask(f"Table PUT {row}", "{}")[0].headers["ETag"] for row in self.rows)

    def act(self, session, random, known):
        if "etags" not in known or random.random() < 0.4:
            only, accept = quote(f"PartitionKey eq '{self.name}'"), {"Accept": "application/json"}
            _, page = session.ask(f"Table GET rows()?$filter={only}", headers=accept)
            known["etags"] = etags = tuple(row["odata.etag"] for row in json.loads(page)["value"])
            return lambda state: state if state == etags else None
        expected = {row: random.choice([known["etags"][row], "*"]) for row in random.choice([[0], [1], [0, 1]])}
        answer = session.clients["Table"].batch(
            [("MERGE", self.rows[row], {"If-Match": etag}, {}) for row, etag in expected.items()]
        )
        new = dict(zip(expected, re.findall(r"ETag: (.*)\r", answer.decode()), strict=False))
        assert new or b"HTTP/1.1 412" in answer

        def step(state):
            holds = all(etag in ("*", state[row]) for row, etag in expected.items())
            return outcome(state, bool(new), holds, tuple(new.get(row, etag) for row, etag in enumerate(state)))

        return step


class Queue:
    """The state is the texts that are visible and those that are hidden. As in Azure, their order is no promise."""

    def __init__(self, session, name):
        session.ask(f"Queue PUT {name}")
        self.name, self.start = name, (frozenset(), frozenset())

    def act(self, session, random, known):
        messages, how = f"{self.name}/messages", random.choice(["put", "get", "get", "peek", "count", "settle"])
        if how == "put":
            session.ask(f"Queue POST {messages}", message(text := random.randbytes(6).hex()))
            return lambda state: (state[0] | {text}, state[1])
        if how == "peek":
            seen = set(elements("MessageText", session.ask(f"Queue GET {messages}?peekonly=true&numofmessages=32")[1]))
            return lambda state: state if state[0] == seen else None
        if how == "count":
            count = int(
                session.ask(f"Queue GET {self.name}?comp=metadata")[0].headers["x-ms-approximate-messages-count"]
            )
            return lambda state: state if len(state[0] | state[1]) == count else None
        if how == "settle" and known:
            text, target = known.popitem()
            back = {text} if random.random() < 0.5 else set()
            session.ask(f"Queue PUT {target}&visibilitytimeout=0" if back else f"Queue DELETE {target}")
            return lambda state: (state[0] | back, state[1] - {text}) if text in state[1] else None
        _, answer = session.ask(f"Queue GET {messages}?visibilitytimeout=3600")
        if not (taken := set(elements("MessageText", answer))):
            return lambda state: None if state[0] else state
        receipt = quote(elements("PopReceipt", answer)[0])
        known[min(taken)] = f"{messages}/{elements('MessageId', answer)[0]}?popreceipt={receipt}"
        return lambda state: (state[0] - taken, state[1] | taken) if taken <= state[0] else None


def outcome(state, succeeded, should_succeed, after):
    return None if succeeded != should_succeed else after if succeeded else state


def client(item, session, random):
    history, known = [], {}
    for _ in range(STEPS):
        began = time.monotonic()
        step = item.act(session, random, known)
        history.append(Operation(began, time.monotonic(), step))
    return history


@pytest.mark.parametrize("kind", [Blob, Partition, Queue])
def test_histories_are_linearizable(servers, kind):
    sessions = [Session(servers[number % len(servers)]) for number in range(CLIENTS)]
    prepare(sessions[0])
    with ThreadPoolExecutor(CLIENTS) as pool:
        for seed in range(HISTORIES):
            item = kind(sessions[0], f"item{seed}")
            clients = [pool.submit(client, item, own, Random(seed * CLIENTS + n)) for n, own in enumerate(sessions)]
            assert is_linearizable(item.start, [operation for done in clients for operation in done.result()]), seed


def test_consumers_take_each_message_once(servers):
    def work(number):
        session, taken = Session(servers[number % len(servers)]), []
        for serial in range(HISTORIES * 5):
            session.ask("Queue POST probe/messages", message(f"{number}-{serial}"))
        while texts := elements("MessageText", session.ask("Queue GET probe/messages?visibilitytimeout=3600")[1]):
            taken += texts
        return taken

    prepare(Session(servers[0]))
    with ThreadPoolExecutor(CLIENTS) as pool:
        taken = [text for texts in pool.map(work, range(CLIENTS)) for text in texts]
    assert len(taken) == len(set(taken)) == CLIENTS * HISTORIES * 5


def test_the_checker_refuses_a_stale_read():
    write = Operation(0, 2, lambda _: "new")

    def read(began, value):
        return Operation(began, began + 0.1, lambda state: state if state == value else None)

    assert is_linearizable("old", [write, read(0.5, "old"), read(1, "new")])
    assert not is_linearizable("old", [write, read(0.5, "new"), read(1, "old")])
    assert not is_linearizable("old", [write, read(3, "old")])


def test_a_reader_keeps_its_bytes_while_the_blob_is_overwritten_deleted_and_collected(smalt, container, tmp_path):
    data = Random(1).randbytes(48 << 20)
    blob = container.get_blob_client("a")
    for start in range(0, len(data), 1 << 20):
        blob.stage_block(f"{start:09}", data[start : start + (1 << 20)])
    blob.commit_block_list([f"{start:09}" for start in range(0, len(data), 1 << 20)])
    connection = Session(smalt).clients["Blob"].connection
    connection.request("GET", f"/devstoreaccount1/docs/a?{SAS}")
    reply = connection.getresponse()
    first = reply.read(1000)

    blob.upload_blob(bytes(300_000), overwrite=True)
    container.delete_container()
    until(lambda: len(extent_files(tmp_path / "data")) == 48)
    assert first + reply.read() == data
    until(lambda: not extent_files(tmp_path / "data"))
