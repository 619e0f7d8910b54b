"""How many round trips to PostgreSQL each operation waits for, counted by making each one slow."""

import json
import time
from urllib.parse import quote

from engines import Relay
from items import Session
from plain import address, elements, message
from workload import prepare

DELAY = 0.04


def test_round_trips(engines):
    relay = Relay(engines.port)
    with engines.serve(engines.new_database().replace(str(engines.port), str(relay.port))) as server:
        prepare(session := Session(server))
        for batch in range(10):
            session.batch([("PUT", address("rows", "p", f"{batch}{row}"), {}, {}) for row in range(100, 200)])
        taken = []

        def delete():
            target = f"{elements('MessageId', taken[-1])[0]}?popreceipt={quote(elements('PopReceipt', taken.pop())[0])}"
            session.ask(f"Queue DELETE probe/messages/{target}")

        def entity():
            return json.dumps({"PartitionKey": "q", "RowKey": str(time.time())})

        operations = {
            "Point query": lambda: session.ask(f"Table GET {address('rows', 'p', '0100')}"),
            "Insert entity": lambda: session.ask("Table POST rows", entity()),
            "Batch": lambda: session.batch([("PUT", address("rows", "r", str(row)), {}, {}) for row in range(100)]),
            "Page of 1,000": lambda: session.ask("Table GET rows()"),
            "Put Blob, 4 KiB": lambda: session.ask("Blob PUT docs/small", bytes(4096)),
            "Get Blob, 4 KiB": lambda: session.ask("Blob GET docs/small"),
            "Put Blob, 1 MiB": lambda: session.ask("Blob PUT docs/large", bytes(1 << 20)),
            "Get Blob, 1 MiB": lambda: session.ask("Blob GET docs/large"),
            "Get Blob Properties": lambda: session.ask("Blob HEAD docs/small"),
            "Put Message": lambda: session.ask("Queue POST probe/messages", message("a")),
            "Get Messages": lambda: taken.append(session.ask("Queue GET probe/messages")[1]),
            "Delete Message": delete,
        }
        # Each connection prepares a statement at its first use.
        for operation in [*operations.values()] * 40:
            operation()
        relay.delay, trips = DELAY, {}
        for name, operation in operations.items():
            times = []
            for _ in range(6):
                began = time.monotonic()
                operation()
                times.append(time.monotonic() - began)
            trips[name] = int(min(times) / DELAY)
        print(trips)
        assert trips["Point query"] == trips["Get Blob, 4 KiB"] == 1
        assert trips["Insert entity"] == trips["Put Blob, 4 KiB"] == trips["Get Messages"] == 2
