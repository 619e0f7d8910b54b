"""Many consumers and a crash. scripts/test-scale runs this."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from azure.core.exceptions import AzureError

MESSAGES = 100_000


def test_16_consumers_lose_nothing_and_see_nothing_deleted_across_kill_9(smalt, step):
    queue = smalt.queues().create_queue("jobs")
    with step(f"put {MESSAGES:,} messages"), ThreadPoolExecutor(4) as senders:
        list(senders.map(lambda number: queue.send_message(str(number)).id, range(MESSAGES)))

    seen, deleted, returned = set(), set(), []
    halfway, drained = threading.Event(), threading.Event()

    def consume():
        while not drained.is_set():
            with suppress(AzureError), smalt.queues().get_queue_client("jobs") as queue:
                for message in queue.receive_messages(messages_per_page=32, visibility_timeout=60):
                    if message.content in deleted:
                        returned.append(message.content)
                    seen.add(message.content)
                    queue.delete_message(message)
                    deleted.add(message.content)
                    if len(deleted) >= MESSAGES / 2:
                        halfway.set()
                if queue.get_queue_properties().approximate_message_count == 0:
                    drained.set()
            time.sleep(0.1)

    # The consumers must find the server where it was.
    smalt.keep_ports()
    with step("drain them, with a kill -9 halfway"), ThreadPoolExecutor(16) as pool:
        consumers = [pool.submit(consume) for _ in range(16)]
        halfway.wait()
        smalt.crash_and_restart()
        for consumer in consumers:
            consumer.result()
    assert (seen, returned) == (set(map(str, range(MESSAGES))), [])
    assert smalt.queues().get_queue_client("jobs").peek_messages() == []
