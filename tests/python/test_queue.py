"""The Queue SDK."""

from datetime import UTC, datetime, timedelta

import pytest
from azure.core.exceptions import HttpResponseError, ResourceNotFoundError
from azure.storage.queue import AccessPolicy, QueueClient, generate_queue_sas

from harness import ACCOUNT, KEY


@pytest.fixture
def queue(smalt):
    return smalt.queues().create_queue("jobs", metadata={"Owner": "me"})


def test_a_message_is_received_updated_redelivered_and_deleted(queue):
    queue.send_message(" <first> & é ")
    first = queue.receive_message()
    assert (first.content, first.dequeue_count, queue.receive_message()) == (" <first> & é ", 1, None)

    queue.update_message(first, content="second", visibility_timeout=0)
    second = queue.receive_message()
    assert (second.id, second.content, second.dequeue_count) == (first.id, "second", 2)
    with pytest.raises(ResourceNotFoundError):
        queue.delete_message(first)
    queue.delete_message(second)
    properties = queue.get_queue_properties()
    assert (properties.approximate_message_count, properties.metadata) == (0, {"Owner": "me"})


def test_messages_and_their_receipts_survive_kill_9(smalt, queue):
    for number in range(40):
        queue.send_message(str(number))
    held = queue.receive_message(visibility_timeout=3600)
    smalt.crash_and_restart()
    queue = smalt.queues().get_queue_client("jobs")
    assert [message.content for message in queue.receive_messages(messages_per_page=32)] == list(map(str, range(1, 40)))
    queue.delete_message(held)


def test_a_sas_can_rest_on_a_stored_policy(smalt, queue):
    queue.set_queue_access_policy({"send": AccessPolicy("a", datetime.now(UTC) + timedelta(hours=1))})
    sender = QueueClient(smalt.url("Queue"), "jobs", generate_queue_sas(ACCOUNT, "jobs", KEY, policy_id="send"))
    sender.send_message("a")
    with pytest.raises(HttpResponseError, match="AuthorizationPermissionMismatch"):
        sender.peek_messages()
