"""A few live bytes do not keep much dead content on the disk."""

import os
import time

import pytest
from azure.storage.blob import BlobSasPermissions, generate_blob_sas
from obstore.store import S3Store

from engines import Engines
from harness import ACCOUNT, KEY, Smalt
from plain import until
from workload import disk_bytes

MIB = 1 << 20
# What SQLite's files take with almost nothing in them, and the free pages that are not worth giving back.
FLOOR = 2 * MIB


@pytest.fixture(params=["folder", "S3"])
def server(request, tmp_path):
    """Its `stored` tells how many bytes its folder or its bucket has."""
    if request.param == "folder":
        with Smalt("--location", tmp_path) as server:
            server.stored = lambda: disk_bytes(tmp_path / "blob.smalt")
            yield server
    else:
        with Engines() as engines, engines.serve(engines.new_database()) as server:
            names = ("AWS_ENDPOINT", "AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
            settings = {name.lower(): engines.env[name] for name in names}
            bucket = S3Store("smalt", config=settings, client_options={"allow_http": True})
            server.stored = lambda: sum(found["size"] for found in bucket.list().collect())
            yield server


def settles(server, live):
    started = time.monotonic()
    until(lambda: server.stored() <= 2 * live + FLOOR, 20)
    print(f"\n{server.stored() / MIB:.1f} MiB for {live} bytes, after {time.monotonic() - started:.1f} s")


def test_a_page_blob_whose_tail_is_rewritten_200_times(server):
    disk, expected = server.blobs().create_container("docs").get_blob_client("disk"), bytearray(4 * MIB)
    disk.create_page_blob(len(expected))
    for start in range(0, 200 * 512, 512):
        expected[start:] = tail = os.urandom(len(expected) - start)
        disk.upload_page(tail, start, len(tail))
    settles(server, len(expected))
    assert disk.download_blob().readall() == expected


def test_ten_bytes_that_are_copied_from_a_deleted_blob(server):
    docs = server.blobs(max_single_put_size=256 * MIB).create_container("docs")
    source, copy = docs.upload_blob("large", b"0123456789" * (20 * MIB)), docs.get_blob_client("small")
    terms = {"account_key": KEY, "permission": BlobSasPermissions(read=True), "expiry": "2099-01-01"}
    copy.stage_block_from_url("a", f"{source.url}?{generate_blob_sas(ACCOUNT, 'docs', 'large', **terms)}", 5, 10)
    copy.commit_block_list(["a"])
    source.delete_blob()
    settles(server, 10)
    assert copy.download_blob().readall() == b"5678901234"
