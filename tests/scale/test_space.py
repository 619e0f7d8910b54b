"""A few live bytes do not keep much dead content on the disk."""

import os
import time

from azure.storage.blob import BlobSasPermissions, generate_blob_sas

from harness import ACCOUNT, KEY, Smalt
from plain import until

MIB = 1 << 20
# What SQLite's files take with almost nothing in them, and the free pages that are not worth giving back.
FLOOR = 2 * MIB


def settles(folder, live):
    def stored():
        return sum(file.stat().st_size for file in folder.glob("blob.smalt/**/*") if file.is_file())

    started = time.monotonic()
    until(lambda: stored() <= 2 * live + FLOOR, 20)
    print(f"\n{stored() / MIB:.1f} MiB for {live} bytes, after {time.monotonic() - started:.1f} s")


def test_a_page_blob_whose_tail_is_rewritten_200_times(tmp_path):
    with Smalt("--location", tmp_path) as server:
        disk, expected = server.blobs().create_container("docs").get_blob_client("disk"), bytearray(4 * MIB)
        disk.create_page_blob(len(expected))
        for start in range(0, 200 * 512, 512):
            expected[start:] = tail = os.urandom(len(expected) - start)
            disk.upload_page(tail, start, len(tail))
        settles(tmp_path, len(expected))
        assert disk.download_blob().readall() == expected


def test_ten_bytes_that_are_copied_from_a_deleted_blob(tmp_path):
    with Smalt("--location", tmp_path) as server:
        docs = server.blobs(max_single_put_size=256 * MIB).create_container("docs")
        source, copy = docs.upload_blob("large", b"0123456789" * (20 * MIB)), docs.get_blob_client("small")
        terms = {"account_key": KEY, "permission": BlobSasPermissions(read=True), "expiry": "2099-01-01"}
        copy.stage_block_from_url("a", f"{source.url}?{generate_blob_sas(ACCOUNT, 'docs', 'large', **terms)}", 5, 10)
        copy.commit_block_list(["a"])
        source.delete_blob()
        settles(tmp_path, 10)
        assert copy.download_blob().readall() == b"5678901234"
