"""Data tools, which reach Blob through the C++ SDK and through Rust's object_store."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor

import obstore
import pyarrow
import pyarrow.dataset
import pyarrow.fs
import pytest
from deltalake import DeltaTable, write_deltalake
from obstore.exceptions import AlreadyExistsError, PreconditionError
from obstore.store import AzureStore

from harness import ACCOUNT, KEY


def test_pyarrow_writes_filters_and_overwrites_a_partitioned_dataset(smalt, container):
    here = f"127.0.0.1:{smalt.port()}"
    files = pyarrow.fs.AzureFileSystem(
        ACCOUNT,
        account_key=KEY,
        blob_storage_authority=here,
        dfs_storage_authority=here,
        blob_storage_scheme="http",
        dfs_storage_scheme="http",
    )
    layout = {"filesystem": files, "format": "parquet"}

    def write(rows):
        pyarrow.dataset.write_dataset(
            pyarrow.table(rows),
            "docs/sales",
            partitioning=["year"],
            partitioning_flavor="hive",
            existing_data_behavior="delete_matching",
            **layout,
        )

    def amounts(year):
        sales = pyarrow.dataset.dataset("docs/sales", partitioning="hive", **layout)
        return sales.to_table(filter=pyarrow.dataset.field("year") == year)["amount"].to_pylist()

    write({"year": [2024, 2025, 2025], "amount": [1, 2, 3]})
    assert amounts(2025) == [2, 3]
    write({"year": [2025], "amount": [9]})
    assert (amounts(2024), amounts(2025)) == ([1], [9])


def append_commits(options, writer):
    for number in range(15):
        write_deltalake(
            "az://docs/delta", pyarrow.table({"n": [writer + number]}), mode="append", storage_options=options
        )


def test_deltalake_takes_two_writers_then_compacts_and_vacuums(smalt, container):
    options = {"account_name": ACCOUNT, "account_key": KEY, "azure_storage_endpoint": smalt.url(), "allow_http": "true"}
    write_deltalake("az://docs/delta", pyarrow.table({"n": [0]}), storage_options=options)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as writers:
        list(writers.map(append_commits, [options] * 2, [1, 16]))

    table = DeltaTable("az://docs/delta", storage_options=options)
    assert table.version() == 30
    table.optimize.compact()
    assert len(table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)) == 31
    assert sorted(table.to_pyarrow_table()["n"].to_pylist()) == list(range(31))


def test_obstore_uploads_in_parts_swaps_renames_lists_and_deletes(smalt, container):
    store = AzureStore(
        "docs", account_name=ACCOUNT, account_key=KEY, endpoint=smalt.url(), client_options={"allow_http": True}
    )
    data = random.Random(1).randbytes(12 << 20)
    obstore.put(store, "large", data, use_multipart=True)
    obstore.rename(store, "large", "moved")
    assert bytes(obstore.get(store, "moved").bytes()) == data

    for name in "abc":
        obstore.put(store, name, b"0", mode="create")
    with pytest.raises(AlreadyExistsError):
        obstore.put(store, "a", b"1", mode="create")
    listed = obstore.list(store, offset="a").collect()
    assert [item["path"] for item in listed] == ["b", "c", "moved"]
    obstore.put(store, "b", b"1", mode={"e_tag": listed[0]["e_tag"]})
    with pytest.raises(PreconditionError):
        obstore.put(store, "b", b"2", mode={"e_tag": listed[0]["e_tag"]})

    obstore.delete(store, ["a", "b", "moved"])
    assert list(container.list_blob_names()) == ["c"]
