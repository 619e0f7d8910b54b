"""Mixed writes from several clients, and the judgement of what a server holds afterwards."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from harness import ACCOUNT, Smalt, run
from items import (
    AppendBlob,
    BlockBlob,
    Change,
    Container,
    Failed,
    Item,
    PageBlob,
    Partition,
    Queue,
    Session,
    Share,
    Table,
)
from plain import elements

KINDS: tuple[type[Item], ...] = (BlockBlob, BlockBlob, AppendBlob, PageBlob, Container, Table, Partition, Queue, Share)


class Workload:
    def __init__(self, seed: int, writers: int = 3, kinds: tuple[type[Item], ...] = KINDS) -> None:
        self.random = Random(seed)
        self.parts = [
            [kind(f"item{writer}x{number}") for number, kind in enumerate(kinds)] for writer in range(writers)
        ]
        self.items = [item for part in self.parts for item in part]
        self.counts: Counter[str] = Counter(acknowledged=0, lost=0, torn=0)
        self.failures: list[str] = []

    def check(self, server: Smalt, moment: float = math.inf, until: float = 0, account: str = ACCOUNT) -> None:
        """Asserts that a server has what was acknowledged by a moment, and of other writes all or nothing."""
        session = Session(server, account)
        for item in self.items:
            # File's secondary cannot be read.
            if not (isinstance(item, Share) and account.endswith("-secondary")):
                self.judge(item, item.read(session), moment, max(moment, until))

    def judge(self, item: Item, state: object, moment: float = math.inf, until: float = math.inf) -> None:
        self.counts[verdict := item.judge(state, moment, until)] += 1
        assert verdict == "whole", f"{item.name} is {verdict} at {moment}: {state!r:.300}\n{item.story(moment)}"

    def observe(self, session: Session, items: list[Item]) -> None:
        """Settles the writes whose outcome is unknown. What has been read must last like what was acknowledged."""
        for item in items:
            self.judge(item, state := item.read(session))
            item.history.append(Change(state, 0, time.time()))

    def resume(self, server: Smalt) -> None:
        self.observe(Session(server), self.items)

    def forget(self) -> None:
        """Frees the history, once it is settled and no earlier moment will be asked about."""
        for item in self.items:
            last = max(index for index, change in enumerate(item.history) if change.acknowledged < math.inf)
            del item.history[:last]

    @contextmanager
    def writing(self, *servers: Smalt, pause: float = 0) -> Iterator[None]:
        """Writes go on until the block ends. A client whose request fails waits for the server, and goes on."""
        ending = threading.Event()
        with ThreadPoolExecutor(len(self.parts)) as pool:
            writers = [
                pool.submit(self.write, servers, part, Random(self.random.random()), ending, pause)
                for part in self.parts
            ]
            try:
                yield
            finally:
                ending.set()
            self.counts["acknowledged"] += sum(writer.result() for writer in writers)

    def write(
        self, servers: tuple[Smalt, ...], items: list[Item], random: Random, ending: threading.Event, pause: float
    ) -> int:
        sessions, acknowledged, is_ready = [Session(server) for server in servers], 0, False
        while not ending.wait(pause):
            session, item = random.choice(sessions), random.choice(items)
            try:
                if not is_ready:
                    prepare(session)
                    self.observe(session, [item for item in items if item.history[-1].acknowledged == math.inf])
                    is_ready = True
                item.write(session, item.history[-1].state, random)
                acknowledged += 1
            except (Failed, ConnectionError) as failure:
                self.failures.append(str(failure))
                is_ready = False
                ending.wait(0.05)
        return acknowledged


def prepare(session: Session) -> None:
    """Also shows that each service takes writes, and so has settled any that failed."""
    session.ask("Blob PUT docs?restype=container", may=(409,))
    session.ask("Blob PUT docs/probe")
    session.ask("Table POST Tables", '{"TableName":"rows"}', may=(409,))
    session.ask("Table PUT rows(PartitionKey='probe',RowKey='')", "{}")
    session.ask("Queue PUT probe")
    session.ask("Queue DELETE probe/messages")
    if "File" in session.clients:
        session.ask("File PUT probe?restype=share", may=(409,))
        session.ask("File PUT probe?restype=share&comp=metadata")


def delete_containers_and_shares(server: Smalt) -> None:
    session = Session(server)
    for name in elements("Name", session.ask("Blob GET ?comp=list")[1]):
        session.ask(f"Blob DELETE {name}?restype=container")
    for name in elements("Name", session.ask("File GET ?comp=list")[1]):
        session.ask(f"File DELETE {name}?restype=share", headers={"x-ms-delete-snapshots": "include"})


def extent_files(location: Path) -> list[Path]:
    return list(location.glob("*.smalt/extents/*/*"))


def packs(location: Path, service: str = "*") -> list[Path]:
    """The oldest of a service first."""
    return sorted(location.glob(f"{service}.smalt/packs/{'[0-9]' * 20}"))


def disk_bytes(location: Path) -> int:
    total = 0
    for file in location.rglob("*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def verify(*arguments: object, env: dict[str, str] | None = None) -> None:
    """Asserts that nothing is damaged, dangling or leaked."""
    done = run("verify", *arguments, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
