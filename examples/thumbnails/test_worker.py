"""Run these from this folder, with: smalt exec --config smalt.toml -- pytest"""

import os
import subprocess
import threading
import time
from http.server import ThreadingHTTPServer

import pytest
from azure.storage.blob import BlobServiceClient
from worker import Webhook, work_through_queue

# Each test begins with a reset.
pytestmark = pytest.mark.usefixtures("smalt")


def thumbnail_of_an_upload(work=lambda: None):
    blobs = BlobServiceClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"])
    blobs.get_blob_client("photos", "moon rise.svg").upload_blob(b"<svg/>")
    thumbnail = blobs.get_blob_client("thumbnails", "moon rise.svg")
    for _ in range(600):
        work()
        if thumbnail.exists():
            break
        time.sleep(0.05)
    return thumbnail.download_blob().readall()


def test_a_worker_hears_of_a_picture_from_the_queue():
    assert thumbnail_of_an_upload(work_through_queue) == b'<svg width="64"/>'


@pytest.mark.parametrize("schema", ["eventgrid", "cloudevents"])
def test_a_webhook_hears_of_a_picture(schema):
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = [f"--webhook=http://127.0.0.1:{server.server_port}", f"--schema={schema}"]
        only_photos = "--subject-begins-with=/blobServices/default/containers/photos/"
        subprocess.run(["smalt", "events", "add", "hook", *flags, only_photos], check=True)
        assert thumbnail_of_an_upload() == b'<svg width="64"/>'
        subprocess.run(["smalt", "events", "remove", "hook"], check=True)
        server.shutdown()
