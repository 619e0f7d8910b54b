"""Writers whose every change has an id, and the comparison of those with the events and the change feed."""

import base64
import json
from collections import Counter, defaultdict
from random import Random
from typing import Any

from azure.storage.blob.changefeed import ChangeFeedClient

from harness import ACCOUNT, Smalt
from items import Item, Session, content, digest
from plain import elements, until

CONFIG = f"""
[accounts.{ACCOUNT}]
change_feed = true

[[accounts.{ACCOUNT}.events]]
name = "all"
queue = "events"
subject_begins_with = "/blobServices/default/containers/docs/blobs/item"
"""


class Announced(Item):
    """A blob's digest. It notes the client request id of each change that it begins."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.begun: list[str] = []
        # Those that were acknowledged, or were seen to have happened.
        self.happened: set[str] = set()
        self.open: tuple[str, Any] | None = None

    def read(self, session: Session) -> Any:
        reply, data = session.ask(f"Blob GET docs/{self.name}", may=(404,))
        state = digest(data) if reply.status == 200 else None
        if self.open and self.open[1] == state:
            self.happened.add(self.open[0])
        self.open = None
        return state

    def write(self, session: Session, state: Any, random: Random) -> None:
        mark = f"{self.name}-{len(self.begun)}"
        data = None if state and random.random() < 0.3 else mark.encode() + content(random)
        self.begun.append(mark)
        self.open = (mark, data and digest(data))
        with self.becoming(self.open[1]):
            line = f"Blob {'PUT' if data else 'DELETE'} docs/{self.name}"
            session.ask(line, data or b"", {"x-ms-client-request-id": mark})
        self.happened.add(mark)
        self.open = None


def feed(server: Smalt) -> ChangeFeedClient:
    return ChangeFeedClient.from_connection_string(server.connection_string())


def drain(server: Smalt, queue: str = "events") -> list[Any]:
    """The events of a queue, once none waits for it. They stay hidden for a day."""
    until(
        lambda: all(
            one["waiting"] == 0 for one in json.loads(server.control("events", "list", "--json"))["subscriptions"]
        )
    )
    session, events = Session(server), list[Any]()
    line = f"Queue GET {queue}/messages?numofmessages=32&visibilitytimeout=86400"
    while texts := elements("MessageText", session.ask(line)[1]):
        events += [json.loads(base64.b64decode(text)) for text in texts]
    return events


def compare(server: Smalt, items: list[Announced]) -> Counter[str]:
    """Asserts that just the changes which happened have an event and one record, in order for each name."""
    happened, events = {mark for item in items for mark in item.happened}, drain(server)
    records = [record for record in feed(server).list_changes() if "/blobs/item" in record["subject"]]
    assert {event["data"]["clientRequestId"] for event in events} == happened
    assert sorted(record["data"]["clientRequestId"] for record in records) == sorted(happened)
    for found, is_in_order in [(events, False), (records, True)]:
        by_name = defaultdict(list)
        for change in found:
            by_name[change["subject"]].append(
                (int(change["data"]["clientRequestId"].split("-")[1]), change["data"]["sequencer"])
            )
        for changes in by_name.values():
            assert sorted(set(changes)) == sorted(set(changes), key=lambda change: change[1])
            assert not is_in_order or changes == sorted(changes)
    begun = sum(len(item.begun) for item in items)
    return Counter(
        changes=len(happened), never_happened=begun - len(happened), events=len(events), records=len(records)
    )
