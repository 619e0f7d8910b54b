"""The official Python SDK for Blob."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from azure.core.exceptions import HttpResponseError, ResourceExistsError
from azure.storage.blob import BlobClient, BlobServiceClient, generate_blob_sas

from harness import ACCOUNT, KEY


def read_url(blob):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_blob_sas(ACCOUNT, "docs", blob.blob_name, account_key=KEY, permission="r", expiry=expiry)
    return f"{blob.url}?{sas}"


@pytest.mark.parametrize("validate", [False, True])
def test_a_blob_goes_up_in_blocks_and_comes_down_in_ranges(smalt, validate):
    data = random.Random(1).randbytes(9_000_001)
    blobs = smalt.blobs(max_single_put_size=1 << 20, max_block_size=1 << 20, max_single_get_size=1 << 20)
    blob = blobs.create_container("docs").upload_blob("a b/é+%", data, max_concurrency=4, validate_content=validate)
    assert len(blob.get_block_list()[0]) == 9
    assert blob.download_blob(max_concurrency=4, validate_content=validate).readall() == data
    assert blob.download_blob(1_048_000, 5000).readall() == data[1_048_000:1_053_000]
    with pytest.raises(ResourceExistsError):
        blob.upload_blob(b"again")


def test_a_listing_walks_folders_in_pages_and_keeps_the_case_of_metadata(container):
    for name in ("a/1", "a/2", "b", "c/d/1"):
        container.upload_blob(name, b"", metadata={"CamelCase": name})
    pages = container.walk_blobs(results_per_page=2).by_page()
    assert [[item.name for item in page] for page in pages] == [["a/", "b"], ["c/"]]
    assert next(container.list_blobs(include="metadata")).metadata == {"CamelCase": "a/1"}
    assert container.get_blob_client("b").get_blob_properties().metadata == {"CamelCase": "b"}


def test_a_sas_reads_and_copies_but_does_not_write(container):
    source = container.upload_blob("source", b"0123456789")
    guest = BlobClient.from_blob_url(read_url(source), retry_total=0)
    assert guest.download_blob().readall() == b"0123456789"
    with pytest.raises(HttpResponseError, match="AuthorizationPermissionMismatch"):
        guest.delete_blob()

    copy = container.get_blob_client("copy")
    copy.stage_block_from_url("one", read_url(source), 2, 3)
    copy.commit_block_list(["one", "one"])
    assert copy.download_blob().readall() == b"234234"


def test_pages_snapshots_and_their_difference(container):
    disk = container.get_blob_client("disk")
    disk.create_page_blob(1 << 40)
    disk.upload_page(b"a" * 1024, 0, 1024)
    snapshot = disk.create_snapshot()
    disk.clear_page(0, 512)
    changes = disk.list_page_ranges(previous_snapshot=snapshot)
    assert [(change.start, change.end, change.cleared) for change in changes] == [(0, 511, True)]
    assert container.get_blob_client("disk", snapshot=snapshot).download_blob(0, 1024).readall() == b"a" * 1024


def test_tags_find_blobs_that_a_batch_deletes(container):
    for name in "abc":
        container.upload_blob(name, b"", tags={"keep": "yes" if name == "b" else "no"})
    container.delete_blobs(*(blob.name for blob in container.find_blobs_by_tags("keep = 'no'")))
    assert list(container.list_blob_names()) == ["b"]


def test_the_secondary_reads_and_refuses_writes(smalt, container):
    container.upload_blob("a", b"x")
    secondary = BlobServiceClient(f"{smalt.url()}-secondary", {"account_name": ACCOUNT, "account_key": KEY})
    blob = secondary.get_blob_client("docs", "a")
    assert blob.download_blob().readall() == b"x"
    with pytest.raises(HttpResponseError, match="InsufficientAccountPermissions"):
        blob.delete_blob()
