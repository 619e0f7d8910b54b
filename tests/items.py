"""Things to write to, in every way that Smalt can be written to. Each has one writer, so its history is known."""

import base64
import hashlib
import http.client
import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any
from urllib.parse import quote

from harness import ACCOUNT, Smalt
from plain import SAS, Client, address, elements, message


class Failed(Exception):
    """The server answered with a 5xx, so the outcome is unknown."""


class Session:
    """A connection to each service."""

    def __init__(self, server: Smalt, account: str = ACCOUNT) -> None:
        self.origin = server.url()
        self.clients = {service: Client(server, service, account) for service in server.origins}

    def ask(
        self, line: str, body: bytes | str = b"", headers: dict[str, str] | None = None, may: tuple[int, ...] = ()
    ) -> tuple[http.client.HTTPResponse, bytes]:
        """Sends a line such as "Blob PUT docs/a", which must succeed or get a status that it `may`."""
        service, method, target = line.split(" ", 2)
        reply, answer = self.clients[service].send(method, target, body, headers)
        if reply.status >= 500:
            raise Failed(answer.decode())
        assert reply.status < 300 or reply.status in may, f"{line}: {reply.status} {answer.decode()}"
        return reply, answer

    def batch(self, requests: list[tuple[str, str, dict[str, str], Any]]) -> None:
        answer = self.clients["Table"].batch(requests)
        if b"HTTP/1.1" not in answer:
            raise Failed(answer.decode())
        assert answer.count(b"HTTP/1.1 204") == len(requests), answer


@dataclass
class Change:
    state: Any
    began: float
    acknowledged: float = math.inf


class Item(ABC):
    """Its state is None, or empty, until it is written to."""

    def __init__(self, name: str) -> None:
        self.name, self.history = name, [Change(None, 0, 0)]

    @abstractmethod
    def read(self, session: Session) -> Any: ...

    @abstractmethod
    def write(self, session: Session, state: Any, random: Random) -> None: ...

    @contextmanager
    def becoming(self, state: Any) -> Iterator[None]:
        self.history.append(change := Change(state or None, time.time()))
        yield
        change.acknowledged = time.time()

    def story(self, moment: float) -> str:
        """The changes nearest to a moment."""
        after = sum(change.began < moment and not moment <= change.acknowledged < math.inf for change in self.history)
        near = self.history[max(0, after - 4) : after + 3]
        return "\n".join(f"{change.began} to {change.acknowledged}: {change.state!r:.100}" for change in near)

    def judge(self, state: Any, moment: float, until: float) -> str:
        """Whether a state holds all that was acknowledged by a moment, and nothing but what was begun until another."""
        last = max(index for index, change in enumerate(self.history) if change.acknowledged < moment)
        if any(change.state == state and change.began < until for change in self.history[last:]):
            return "whole"
        return "lost" if any(change.state == state for change in self.history[:last]) else "torn"


def content(random: Random) -> bytes:
    """Small content lives among the keys and large in files, in chunks of 64 KiB."""
    return random.randbytes(random.choice([1, 700, 16_384, 16_385, 65_536, 65_537, 330_000]))


def digest(data: bytes) -> str:
    return hashlib.sha1(data).hexdigest()


class BlockBlob(Item):
    """Its content's digest, a metadata value, a tag, and whether it is leased."""

    def read(self, session: Session) -> Any:
        reply, data = session.ask(f"Blob GET docs/{self.name}", may=(404,))
        if reply.status == 404:
            return None
        tag = "".join(elements("Value", session.ask(f"Blob GET docs/{self.name}?comp=tags")[1]))
        return digest(data), reply.getheader("x-ms-meta-m", ""), tag, reply.getheader("x-ms-lease-state") == "leased"

    def write(self, session: Session, state: Any, random: Random) -> None:
        put, mark = f"Blob PUT docs/{self.name}", str(random.getrandbits(32))
        old, metadata, tag, is_leased = state or (None, "", "", False)
        how = random.choice(
            ["put", "blocks", "copy"] + ["metadata", "tags", "lease", "snapshot", "delete"] * bool(state)
        )
        if is_leased or how == "lease":
            action = {"x-ms-lease-action": "acquire", "x-ms-lease-duration": "-1"}
            action = {"x-ms-lease-action": "break", "x-ms-lease-break-period": "0"} if is_leased else action
            with self.becoming((old, metadata, tag, not is_leased)):
                session.ask(f"{put}?comp=lease", headers=action)
        elif how == "put":
            with self.becoming((digest(data := content(random)), mark, "", False)):
                session.ask(put, data, {"x-ms-meta-m": mark})
        elif how == "copy":
            session.ask(f"{put}-source", data := content(random))
            with self.becoming((digest(data), mark, "", False)):
                source = f"{session.origin}/docs/{self.name}-source?{SAS}"
                session.ask(put, headers={"x-ms-copy-source": source, "x-ms-blob-type": "", "x-ms-meta-m": mark})
        elif how == "blocks":
            blocks = {base64.b64encode(b"%03d" % number).decode(): content(random) for number in range(3)}
            for block, data in blocks.items():
                session.ask(f"{put}?comp=block&blockid={block}", data)
            with self.becoming((digest(b"".join(blocks.values())), "", "", False)):
                names = "".join(f"<Latest>{block}</Latest>" for block in blocks)
                session.ask(f"{put}?comp=blocklist", f"<BlockList>{names}</BlockList>")
        elif how == "metadata":
            with self.becoming((old, mark, tag, False)):
                session.ask(f"{put}?comp=metadata", headers={"x-ms-meta-m": mark})
        elif how == "tags":
            with self.becoming((old, metadata, mark, False)):
                tags = f"<Tags><TagSet><Tag><Key>t</Key><Value>{mark}</Value></Tag></TagSet></Tags>"
                session.ask(f"{put}?comp=tags", tags)
        elif how == "snapshot":
            session.ask(f"{put}?comp=snapshot")
        else:
            with self.becoming(None):
                session.ask(f"Blob DELETE docs/{self.name}", headers={"x-ms-delete-snapshots": "include"})


class AppendBlob(Item):
    """Its content, after a byte that tells an empty blob from none."""

    def read(self, session: Session) -> Any:
        reply, data = session.ask(f"Blob GET docs/{self.name}", may=(404,))
        return b"+" + data if reply.status == 200 else None

    def write(self, session: Session, state: Any, random: Random) -> None:
        if not state or len(state) > 200_000:
            with self.becoming(b"+"):
                session.ask(f"Blob PUT docs/{self.name}", headers={"x-ms-blob-type": "AppendBlob"})
        else:
            with self.becoming(state + (data := content(random))):
                session.ask(f"Blob PUT docs/{self.name}?comp=appendblock", data)


class PageBlob(AppendBlob):
    PAGES = 128

    def write(self, session: Session, state: Any, random: Random) -> None:
        if not state or random.random() < 0.05:
            with self.becoming(b"+" + bytes(self.PAGES * 512)):
                size = {"x-ms-blob-type": "PageBlob", "x-ms-blob-content-length": str(self.PAGES * 512)}
                session.ask(f"Blob PUT docs/{self.name}", headers=size)
            return
        start, end = sorted(512 * page for page in random.sample(range(self.PAGES + 1), 2))
        data = random.randbytes(end - start) if random.random() < 0.7 else b""
        headers = {"x-ms-range": f"bytes={start}-{end - 1}", "x-ms-page-write": "update" if data else "clear"}
        with self.becoming(state[: 1 + start] + (data or bytes(end - start)) + state[1 + end :]):
            session.ask(f"Blob PUT docs/{self.name}?comp=page", data, headers)


class Container(Item):
    """One more than the number of its blobs."""

    def read(self, session: Session) -> Any:
        reply, listing = session.ask(f"Blob GET {self.name}?restype=container&comp=list", may=(404,))
        return 1 + len(elements("Name", listing)) if reply.status == 200 else None

    def write(self, session: Session, state: Any, random: Random) -> None:
        if not state:
            with self.becoming(1):
                # The last one of its name may not be cleaned up yet.
                if session.ask(f"Blob PUT {self.name}?restype=container", may=(409,))[0].status == 409:
                    self.history[-1].state = None
        elif random.random() < 0.15:
            with self.becoming(None):
                session.ask(f"Blob DELETE {self.name}?restype=container")
        else:
            with self.becoming(state + 1):
                session.ask(f"Blob PUT {self.name}/{state}", content(random))


class Table(Item):
    """One more than the number of its entities, which are enough that its clean-up takes several commits."""

    def read(self, session: Session) -> Any:
        reply, page = session.ask(f"Table GET {self.name}()?$select=RowKey", may=(404,))
        return 1 + len(json.loads(page)["value"]) if reply.status == 200 else None

    def write(self, session: Session, state: Any, random: Random) -> None:
        if not state:
            with self.becoming(1):
                if session.ask("Table POST Tables", json.dumps({"TableName": self.name}), may=(409,))[0].status == 409:
                    self.history[-1].state = None
        elif state > 600:
            with self.becoming(None):
                session.ask(f"Table DELETE Tables('{self.name}')")
        else:
            with self.becoming(state + 100):
                session.batch([("PUT", address(self.name, "p", str(state + row)), {}, {}) for row in range(100)])


class Partition(Item):
    """The digest of each entity's text, by its row key."""

    def read(self, session: Session) -> Any:
        only = quote(f"PartitionKey eq '{self.name}'")
        reply, page = session.ask(f"Table GET rows()?$filter={only}", may=(404,))
        rows = json.loads(page)["value"] if reply.status == 200 else []
        return {row["RowKey"]: digest(row["Text"].encode()) for row in rows} or None

    def write(self, session: Session, state: Any, random: Random) -> None:
        rows, requests = dict(state or {}), []
        for row in random.sample("abcdefghijkl", random.choice([1, 1, 4, 12])):
            text = random.randbytes(random.choice([8, 8, 500, 15_000])).hex()
            method = random.choice(["PUT", "MERGE", "DELETE"] if row in rows else ["PUT", "MERGE"])
            headers = {"If-Match": "*"} if row in rows else {}
            requests.append((method, address("rows", self.name, row), headers, {"Text": text}))
            rows[row] = digest(text.encode())
            if method == "DELETE":
                del rows[row]
        with self.becoming(rows):
            if len(requests) > 1:
                session.batch(requests)
            else:
                method, target, headers, entity = requests[0]
                session.ask(f"Table {method} {target}", json.dumps(entity), headers)


class Queue(Item):
    """The texts of its visible messages, and the count of all."""

    def read(self, session: Session) -> Any:
        reply, _ = session.ask(f"Queue GET {self.name}?comp=metadata", may=(404,))
        if reply.status == 404:
            return None
        _, peeked = session.ask(f"Queue GET {self.name}/messages?peekonly=true&numofmessages=32")
        return tuple(elements("MessageText", peeked)), int(reply.headers["x-ms-approximate-messages-count"])

    def write(self, session: Session, state: Any, random: Random) -> None:
        (visible, count), messages, text = state or ((), 0), f"{self.name}/messages", random.randbytes(8).hex()
        if not state:
            with self.becoming(((), 0)):
                session.ask(f"Queue PUT {self.name}")
        elif count >= 32:
            with self.becoming(((), 0)):
                session.ask(f"Queue DELETE {messages}")
        elif not visible or random.random() < 0.6:
            with self.becoming(((*visible, text), count + 1)):
                session.ask(f"Queue POST {messages}", message(text))
        else:
            with self.becoming((visible[1:], count)):
                _, taken = session.ask(f"Queue GET {messages}?visibilitytimeout=86400")
            target = (
                f"{messages}/{elements('MessageId', taken)[0]}?popreceipt={quote(elements('PopReceipt', taken)[0])}"
            )
            if random.random() < 0.7:
                with self.becoming((visible[1:], count - 1)):
                    session.ask(f"Queue DELETE {target}")
            else:
                with self.becoming(((*visible[1:], text), count)):
                    session.ask(f"Queue PUT {target}&visibilitytimeout=0", message(text))


class Share(Item):
    """Its files, each by its path, and those of its one snapshot. The name of its one directory is a path too."""

    def files(self, session: Session, at: str = "") -> dict[str, bytes]:
        found = {}
        listing = f"restype=directory&comp=list&{at}"
        for directory in elements("Name", session.ask(f"File GET {self.name}?{listing}")[1]):
            found[directory] = b""
            for name in elements("Name", session.ask(f"File GET {self.name}/{directory}?{listing}")[1]):
                found[f"{directory}/{name}"] = session.ask(f"File GET {self.name}/{directory}/{name}?{at}")[1]
        return found

    def snapshots(self, session: Session) -> list[str]:
        listing = session.ask(f"File GET ?comp=list&include=snapshots&prefix={self.name}")[1]
        return [f"sharesnapshot={time}" for time in elements("Snapshot", listing)]

    def read(self, session: Session) -> Any:
        if session.ask(f"File GET {self.name}?restype=share", may=(404,))[0].status == 404:
            return None
        return self.files(session), [self.files(session, at) for at in self.snapshots(session)]

    def write(self, session: Session, state: Any, random: Random) -> None:
        files: dict[str, bytes] = state[0] if state else {}
        put, snapshots = f"File PUT {self.name}", state[1] if state else []
        directory = min(files, default="d")
        path, data = f"{directory}/{random.choice('ab')}", content(random)
        how = random.choice(["create", "snapshot", "rename"] + ["range", "range", "delete"] * (path in files))
        if not state:
            with self.becoming(({}, [])):
                session.ask(f"{put}?restype=share")
        elif not files:
            with self.becoming(({directory: b""}, snapshots)):
                session.ask(f"{put}/{directory}?restype=directory")
        elif how == "create":
            with self.becoming((files | {path: data}, snapshots)):
                session.ask(f"{put}/{path}", data, {"x-ms-type": "file", "x-ms-content-length": str(len(data))})
        elif how == "range":
            old = files[path]
            start = random.randrange(len(old))
            data = data[: len(old) - start]
            headers = {"x-ms-write": "update", "x-ms-range": f"bytes={start}-{start + len(data) - 1}"}
            with self.becoming((files | {path: old[:start] + data + old[start + len(data) :]}, snapshots)):
                session.ask(f"{put}/{path}?comp=range", data, headers)
        elif how == "rename":
            other = "e" if directory == "d" else "d"
            source = {"x-ms-file-rename-source": f"{session.origin}/{self.name}/{directory}"}
            with self.becoming(({other + name[1:]: kept for name, kept in files.items()}, snapshots)):
                session.ask(f"{put}/{other}?restype=directory&comp=rename", headers=source)
        elif how == "delete":
            with self.becoming(({name: kept for name, kept in files.items() if name != path}, snapshots)):
                session.ask(f"File DELETE {self.name}/{path}")
        elif snapshots:
            [at] = self.snapshots(session)
            with self.becoming((files, [])):
                session.ask(f"File DELETE {self.name}?restype=share&{at}")
        else:
            with self.becoming((files, [files])):
                session.ask(f"{put}?restype=share&comp=snapshot")
