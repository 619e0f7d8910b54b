"""A real Azurite is filled through the SDKs, imported, and compared through the SDKs."""

import random
import re
import signal
import subprocess
import uuid
from datetime import UTC, datetime

import pytest
from azure.data.tables import EdmType, EntityProperty, TableAccessPolicy, TableCorsRule
from azure.storage import blob, queue

from harness import Smalt, environment, run

LATER = datetime(2099, 1, 1, tzinfo=UTC)
SAMPLE = random.Random(1).randbytes(3 << 20)


class Azurite(Smalt):
    def __init__(self, folder):
        flags = ["--disableTelemetry", "--skipApiVersionCheck", "-s", "--blobPort=0", "--queuePort=0", "--tablePort=0"]
        self.process = subprocess.Popen(
            ["azurite", *flags, "--location", folder], env=environment(), stdout=subprocess.PIPE, text=True
        )
        self.origins = {}
        while len(self.origins) < 3:
            line = next(self.process.stdout)
            self.origins.update(re.findall(r"(\w+) service is successfully listening at (\S+)", line))


def fill_blobs(service):
    service.set_service_properties(
        cors=[blob.CorsRule(["https://a.example"], ["GET", "PUT"], max_age_in_seconds=5, exposed_headers=["x-*"])],
        delete_retention_policy=blob.RetentionPolicy(True, 3),
        static_website=blob.StaticWebsite(enabled=True, index_document="index.html"),
    )
    service.create_container("empty")
    docs = service.create_container("docs", metadata={"Owner": "me"})
    docs.set_container_access_policy({"read": blob.AccessPolicy("r", LATER, LATER)}, public_access="blob")
    settings = blob.ContentSettings("text/x", "identity", "nl", "inline", "no-cache")
    docs.upload_blob("a b/é+%.txt", b"small", metadata={"Colour": "red"}, tags={"k": "v 1"}, content_settings=settings)
    docs.upload_blob("nothing", b"")
    docs.upload_blob("cool", SAMPLE).set_standard_blob_tier("Cool")
    docs.upload_blob("leased", b"x").acquire_lease(lease_id=str(uuid.UUID(int=7)))
    docs.get_blob_client("copy").start_copy_from_url(docs.get_blob_client("cool").url)

    blocks = docs.get_blob_client("blocks")
    for name, data in {"1": SAMPLE[:100_000], "2": b"two", "3": b"three"}.items():
        blocks.stage_block(name, data)
    blocks.commit_block_list(["2", "1", "2"])
    blocks.create_snapshot(metadata={"before": "staging"})
    blocks.stage_block("4", b"four")
    docs.get_blob_client("only-staged").stage_block("1", b"one")

    log = docs.get_blob_client("log")
    log.create_append_blob()
    log.append_block(b"first")
    log.create_snapshot()
    log.append_block(SAMPLE[:50_000])

    disk = docs.get_blob_client("disk")
    disk.create_page_blob(1 << 20, sequence_number=7)
    disk.upload_page(SAMPLE[:65536], 4096, 65536)
    disk.create_snapshot()
    disk.upload_page(SAMPLE[-512:], 1 << 19, 512)
    disk.clear_page(8192, 1024)


def fill_tables(service):
    service.set_service_properties(cors=[TableCorsRule(["*"], ["GET"], allowed_headers=["a"], exposed_headers=["b"])])
    service.create_table("Empty")
    people = service.create_table("People")
    people.set_table_access_policy({"read": TableAccessPolicy(start=LATER, expiry=LATER, permission="r")})
    typed = {"s": "é\n", "i": -1, "d": 1.0, "e": 2.5, "b": True, "x": b"\0\xff", "t": LATER, "g": uuid.UUID(int=9)}
    people.create_entity({"PartitionKey": "", "RowKey": "it's", "l": EntityProperty(1 << 60, EdmType.INT64), **typed})
    for first in range(0, 1200, 100):
        people.submit_transaction(("create", {"PartitionKey": "p", "RowKey": str(first + n)}) for n in range(100))


def fill_queues(service):
    service.set_service_properties(cors=[queue.CorsRule(["*"], ["GET"])])
    service.create_queue("empty")
    jobs = service.create_queue("jobs", metadata={"Owner": "me"})
    jobs.set_queue_access_policy({"read": queue.AccessPolicy("r", LATER, LATER)})
    jobs.update_message(jobs.send_message("replaced"), content="updated", visibility_timeout=0)
    jobs.update_message(jobs.receive_message(), visibility_timeout=0)
    jobs.send_message("<é & more>", time_to_live=-1)
    jobs.send_message("hidden", visibility_timeout=3600)


def plain(value):
    """An SDK's model as dictionaries and lists, without what is not set."""
    if isinstance(value, dict) or (hasattr(value, "__dict__") and not isinstance(value, str)):
        items = value.items() if isinstance(value, dict) else vars(value).items()
        return {name: plain(inner) for name, inner in items if inner not in (None, "", [], {})}
    return [plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def leaves(value, path=()):
    """Each value that is not made of others, with the way to it."""
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, name))
    elif isinstance(value, str):
        # Azure writes a policy's times with seven digits of fraction, and Azurite as they were sent.
        yield path, value.replace(".0000000Z", "Z")
    else:
        yield path, bytes(value) if isinstance(value, bytearray) else value


def read_blob(client):
    properties = client.get_blob_properties()
    shown = "blob_type size etag last_modified creation_time metadata content_settings page_blob_sequence_number"
    found = {name: properties[name] for name in shown.split()}
    found |= {"data": client.download_blob().readall(), "tags": client.get_blob_tags()}
    if not client.snapshot:
        # Azurite says that a copy is not incremental, where Azure says nothing.
        properties.copy.incremental_copy = None
        found |= {"lease": properties.lease, "copy": properties.copy, "tier": properties.blob_tier}
    if properties.blob_type == "BlockBlob":
        found["blocks"] = client.get_block_list("committed" if client.snapshot else "all")
    elif properties.blob_type == "PageBlob":
        found["pages"] = [(pages.start, pages.end) for pages in client.list_page_ranges()]
    else:
        found["blocks"] = properties.append_blob_committed_block_count
    return found


def read_everything(server):
    blobs, tables, queues = server.blobs(), server.tables(), server.queues()
    found = {"settings": [service.get_service_properties() for service in (blobs, tables, queues)]}
    for listed in blobs.list_containers():
        container = blobs.get_container_client(listed.name)
        about = container.get_container_properties()
        found[listed.name] = [about.etag, about.last_modified, about.metadata, container.get_container_access_policy()]
        for item in container.list_blobs(include=["snapshots"]):
            found[item.name, item.snapshot] = read_blob(container.get_blob_client(item.name, item.snapshot))
    found["staged"] = blobs.get_blob_client("docs", "only-staged").get_block_list("uncommitted")
    found["tagged"] = [item.name for item in blobs.find_blobs_by_tags("\"k\"='v 1'")]
    for listed in tables.list_tables():
        table = tables.get_table_client(listed.name)
        found["table", listed.name] = table.get_table_access_policy()
        for entity in table.list_entities():
            values = {name: repr(value) for name, value in entity.items()}
            found[entity["PartitionKey"], entity["RowKey"]] = [values, entity.metadata["timestamp"].isoformat()]
    for listed in queues.list_queues():
        client = queues.get_queue_client(listed.name)
        policies = client.get_queue_access_policy()
        found["queue", listed.name] = [client.get_queue_properties(), policies, client.peek_messages(32)]
    return plain(found)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("azurite")
    with Azurite(folder) as azurite:
        fill_blobs(azurite.blobs())
        fill_tables(azurite.tables())
        fill_queues(azurite.queues())
        expected = read_everything(azurite)
        azurite.stop(signal.SIGINT)
    return folder, expected


def test_everything_comes_over_and_a_second_run_changes_nothing(workspace, contents, tmp_path):
    folder, expected = workspace
    source = contents(folder)
    for _ in range(2):
        imported = run("import-azurite", folder, "--location", tmp_path)
        assert imported.returncode == 0, imported.stdout + imported.stderr
        with Smalt("--location", tmp_path) as smalt:
            found = read_everything(smalt)
        assert set(leaves(found)) ^ set(leaves(expected)) == set()
    assert contents(folder) == source
