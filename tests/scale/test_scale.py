"""Large data in bounded memory. scripts/test-scale runs these."""

import base64
import hashlib
import http.client
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from azure.core.exceptions import ResourceExistsError
from azure.storage.blob import generate_container_sas

from harness import ACCOUNT, KEY

MIB = 1 << 20


def upload(container, mebibytes):
    """Uploads a blob in which no two mebibytes are alike, and returns its hash."""
    digest, noise = hashlib.sha256(), random.Random(1).randbytes(MIB - 8)

    def chunks():
        for number in range(mebibytes):
            digest.update(chunk := number.to_bytes(8) + noise)
            yield chunk

    container.upload_blob("large", chunks(), max_concurrency=2)
    return digest.digest()


def hash_of(container):
    digest = hashlib.sha256()
    for chunk in container.download_blob("large").chunks():
        digest.update(chunk)
    return digest.digest()


def put_all(smalt, count, request):
    """Sends `count` small PUTs over 32 connections, much faster than an SDK can."""
    sas = generate_container_sas(ACCOUNT, "docs", KEY, permission="w", expiry=datetime.now(UTC) + timedelta(hours=2))

    def send(first):
        connection = http.client.HTTPConnection("127.0.0.1", smalt.port())
        for number in range(first, count, 32):
            target, body = request(number)
            connection.request("PUT", f"/{ACCOUNT}/docs/{target}{sas}", body, {"x-ms-blob-type": "BlockBlob"})
            reply = connection.getresponse()
            assert (reply.status, reply.read()) == (201, b"")

    with ThreadPoolExecutor(32) as senders:
        list(senders.map(send, range(32)))


def test_a_million_entities_and_a_2_gib_blob_survive_kill_9(smalt, container, step):
    table = smalt.tables().create_table("rows")

    def entity(n):
        return {"PartitionKey": f"{n // 10_000:03}", "RowKey": f"{n:07}", "n": n, "text": "x" * 100}

    with step("load 1,000,000 entities"):
        for first in range(0, 1_000_000, 100):
            table.submit_transaction(("create", entity(n)) for n in range(first, first + 100))
    with step("upload 2 GiB"):
        digest = upload(container, 2048)
    with step("kill -9 and restart"):
        smalt.crash_and_restart()
    with step("page through the entities"):
        for n, found in zip(range(1_000_000), smalt.tables().get_table_client("rows").list_entities(), strict=True):
            assert found == entity(n)
    with step("download and hash"):
        assert hash_of(smalt.blobs().get_container_client("docs")) == digest


def test_large_blobs_of_every_shape(smalt, container, step):
    with step("upload 5 GiB"):
        digest = upload(container, 5120)
    with step("download and hash"):
        assert hash_of(container) == digest

    ids = [f"{number:06}" for number in range(50_000)]
    with step("stage, commit and read 50,000 blocks"):
        put_all(
            smalt,
            50_000,
            lambda n: (f"blocks?comp=block&blockid={base64.b64encode(ids[n].encode()).decode()}&", ids[n] * 200),
        )
        container.get_blob_client("blocks").commit_block_list(ids)
        assert container.download_blob("blocks").readall().decode() == "".join(id * 200 for id in ids)

    with step("write, snapshot and read a sparse 1 TiB page blob"):
        disk, offsets = container.get_blob_client("disk"), range(0, 1 << 40, 1 << 30)
        disk.create_page_blob(1 << 40)
        for offset in offsets:
            disk.upload_page(offset.to_bytes(8) * 8192, offset, 65536)
        disk.create_snapshot()
        assert [pages.start for pages in disk.list_page_ranges()] == list(offsets)
        assert disk.download_blob(offsets[-1] - 8, 16).readall() == bytes(8) + offsets[-1].to_bytes(8)


def test_a_container_of_a_million_blobs_goes_at_once_and_its_space_comes_back(smalt, container, step, tmp_path):
    def mebibytes_on_disk():
        return sum(path.stat().st_size for path in (tmp_path / "data/blob.smalt").glob("keys*")) / MIB

    with step("put 1,000,000 blobs"):
        put_all(smalt, 1_000_000, lambda n: (f"{n:07}?", "x" * 100))
    with step("list them"):
        assert sum(1 for _ in container.list_blob_names()) == 1_000_000
    full, started = mebibytes_on_disk(), time.monotonic()
    with step("delete the container"):
        container.delete_container()
        assert time.monotonic() - started < 1
    with pytest.raises(ResourceExistsError, match="ContainerBeingDeleted"):
        container.create_container()

    smalt.crash_and_restart()
    with step("its name is free again, after a kill -9"):
        for _ in range(1200):
            try:
                container = smalt.blobs().create_container("docs")
                break
            except ResourceExistsError:
                time.sleep(1)
        assert list(smalt.blobs().get_container_client("docs").list_blob_names()) == []
    with step(f"its {full:.0f} MiB come back"):
        while mebibytes_on_disk() > 40:
            assert time.monotonic() - started < 1800
            time.sleep(1)
