"""The official Python SDK for Table."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from azure.core import MatchConditions
from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceModifiedError
from azure.data.tables import EdmType, EntityProperty, TableClient, TableTransactionError, generate_table_sas

from harness import ACCOUNT, KEY


@pytest.fixture
def table(smalt):
    return smalt.tables().create_table("people")


def fill(table, partition, count):
    for first in range(0, count, 100):
        rows = range(first, min(count, first + 100))
        table.submit_transaction(("create", {"PartitionKey": partition, "RowKey": f"{n:05}", "n": n}) for n in rows)


def test_every_type_comes_back_as_it_went_in(table):
    entity = {
        "PartitionKey": "it's é",
        "RowKey": "😀 %20",
        "text": "<a>\n",
        "small": -7,
        "large": EntityProperty(2**62, EdmType.INT64),
        "whole": 3.0,
        "infinite": float("inf"),
        "flag": True,
        "id": uuid.UUID(int=5),
        "bytes": b"\0\xff",
        "when": datetime(1973, 10, 4, 1, 2, 3, 456789, UTC),
    }
    table.create_entity(entity)
    found = table.get_entity("it's é", "😀 %20")
    assert found == entity
    assert type(found["whole"]) is float
    for name in ("id", "bytes", "when", "whole", "flag"):
        assert len(list(table.query_entities(f"{name} eq @value", parameters={"value": entity[name]}))) == 1


def test_a_stale_etag_is_refused(table):
    entity = {"PartitionKey": "p", "RowKey": "r", "a": 1}
    etag = table.create_entity(entity)["etag"]
    with pytest.raises(ResourceExistsError):
        table.create_entity(entity)
    table.update_entity({**entity, "b": 2}, etag=etag, match_condition=MatchConditions.IfNotModified)
    with pytest.raises(ResourceModifiedError):
        table.update_entity(entity, etag=etag, match_condition=MatchConditions.IfNotModified)


def test_a_transaction_is_all_or_nothing(table):
    table.create_entity({"PartitionKey": "p", "RowKey": "taken"})
    with pytest.raises(TableTransactionError) as failure:
        table.submit_transaction(("create", {"PartitionKey": "p", "RowKey": row}) for row in ("new", "taken"))
    assert failure.value.index == 1
    assert [entity["RowKey"] for entity in table.list_entities()] == ["taken"]


def test_a_token_survives_a_crash(smalt, table):
    fill(table, "p", 2500)
    pages = table.list_entities().by_page()
    seen = [entity["n"] for entity in next(pages)]
    smalt.crash_and_restart()
    rest = smalt.tables().get_table_client("people").list_entities().by_page(pages.continuation_token)
    rest = [[entity["n"] for entity in page] for page in rest]
    assert [len(seen), *map(len, rest)] == [1000, 1000, 500]
    assert seen + rest[0] + rest[1] == list(range(2500))


def test_tables_are_listed_in_pages(smalt):
    names = [f"table{letter}" for letter in "abcde"]
    for name in names:
        smalt.tables().create_table(name)
    pages = smalt.tables().list_tables(results_per_page=2).by_page()
    assert [[table.name for table in page] for page in pages] == [names[:2], names[2:4], names[4:]]


def test_a_sas_reaches_only_its_keys_and_permissions(smalt, table):
    for partition in "abc":
        fill(table, partition, 1)
    expiry = datetime.now(UTC) + timedelta(hours=1)
    key = AzureNamedKeyCredential(ACCOUNT, KEY)
    sas = generate_table_sas(key, "people", permission="r", expiry=expiry, start_pk="b", end_pk="b")
    guest = TableClient(smalt.url("Table"), "people", credential=AzureSasCredential(sas), retry_total=0)
    assert [entity["PartitionKey"] for entity in guest.list_entities()] == ["b"]
    with pytest.raises(HttpResponseError) as failure:
        guest.create_entity({"PartitionKey": "b", "RowKey": "new"})
    assert failure.value.status_code == 403
