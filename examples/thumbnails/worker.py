"""Makes a thumbnail of each new picture, on an event from a queue or a webhook. It knows nothing of Smalt."""

import json
import os
from http.server import BaseHTTPRequestHandler

from azure.core.messaging import CloudEvent
from azure.eventgrid import EventGridEvent, SystemEventNames
from azure.storage.blob import BlobClient, BlobServiceClient
from azure.storage.queue import BinaryBase64DecodePolicy, QueueClient


def make_thumbnail(url: str) -> None:
    """An event may come twice, so this can be repeated."""
    blobs = BlobServiceClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"])
    photo = BlobClient.from_blob_url(url, blobs.credential)
    small = photo.download_blob().readall().replace(b"<svg", b'<svg width="64"', 1)
    blobs.get_blob_client("thumbnails", photo.blob_name).upload_blob(small, overwrite=True)


def work_through_queue() -> None:
    queue = QueueClient.from_connection_string(
        os.environ["AZURE_STORAGE_CONNECTION_STRING"], "new-photos", message_decode_policy=BinaryBase64DecodePolicy()
    )
    for message in queue.receive_messages():
        make_thumbnail(EventGridEvent.from_json(message).data["url"])
        queue.delete_message(message)


class Webhook(BaseHTTPRequestHandler):
    """Takes both schemas, each with its handshake."""

    def do_OPTIONS(self) -> None:
        self.answer({"WebHook-Allowed-Origin": self.headers["WebHook-Request-Origin"]})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        event: EventGridEvent | CloudEvent[dict[str, str]]
        event = EventGridEvent.from_dict(body[0]) if isinstance(body, list) else CloudEvent.from_dict(body)
        kind = event.event_type if isinstance(event, EventGridEvent) else event.type
        data = dict(event.data or {})
        if kind == SystemEventNames.EventGridSubscriptionValidationEventName:
            self.answer({}, json.dumps({"validationResponse": data["validationCode"]}))
        else:
            make_thumbnail(data["url"])
            self.answer({})

    def answer(self, headers: dict[str, str], body: str = "") -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
