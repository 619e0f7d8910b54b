"""Tables in a real browser. Each change is read back through an SDK."""

import uuid
from datetime import UTC, datetime

import pytest
from azure.data.tables import EdmType, EntityProperty
from playwright.sync_api import expect

from browsing import ODD, cell, confirm, dialog, downloaded, fill, follow, look_for, press, refused, told
from harness import ACCOUNT

TYPED = {
    "Big": EntityProperty(2**62 + 1, EdmType.INT64),
    "Whole": 3.0,
    "Id": uuid.UUID(int=7),
    "Raw": b"\0\1",
    "When": datetime(2024, 6, 1, tzinfo=UTC),
    "Lines": "a\r\nb\nc\r\nd",
}


@pytest.fixture
def people(smalt):
    table = smalt.tables().create_table("people")
    table.create_entity({"PartitionKey": ODD, "RowKey": "a", "n": 1, "Note": ODD} | TYPED)
    return table


def test_pages_go_forth_and_back_and_say_what_they_cost(page, smalt):
    follow(page, "Tables")
    press(page, "New table")
    refused(page, "Create", {"Name": "my-people"}, "3 to 63 letters and digits")
    confirm(page, "Create", {"Name": "people"})
    table = smalt.tables().get_table_client("people")
    for first in (0, 100, 200):
        table.submit_transaction(
            [("create", {"PartitionKey": "p", "RowKey": f"{n:03}", "n": n}) for n in range(first, first + 100)]
        )
    press(page, "Refresh")
    expect(page.get_by_text("100 entities, of 101 examined. The page is full.")).to_be_visible()
    follow(page, "Next", "Next")
    expect(page.get_by_text("There are no more.")).to_be_visible()
    page.reload()
    follow(page, "Previous")
    expect(page.get_by_text("Page 2")).to_be_visible()
    expect(page.get_by_label("Edit p / 100")).to_be_visible()
    look_for(page, "Filter", "n eq 7")
    expect(page.get_by_text("Scan 1 entity, of 300 examined.")).to_be_visible()
    look_for(page, "Filter", "PartitionKey eq 'p' and RowKey lt '002'")
    expect(page.get_by_text("Seek 2 entities")).to_be_visible()
    page.get_by_label("Select all").check()
    press(page, "Delete selected")
    confirm(page, "Delete")
    assert next(iter(table.list_entities()))["n"] == 2
    follow(page, "Tables")
    press(page, "Delete people")
    confirm(page, "Delete")
    assert list(smalt.tables().list_tables()) == []


def test_a_filter_gets_help_with_its_words_and_its_types(page, people):
    follow(page, "Tables", "people")
    look_for(page, "Filter", "Note eq '名' adn n eq 7")
    expect(page.locator("mark")).to_have_text("adn")
    look_for(page, "Filter", 'n>0 AND RowKey = "a" AND Note != \'x > "y"\'')
    follow(page, "n gt 0 and RowKey eq 'a' and Note ne 'x > \"y\"'")
    expect(page.get_by_text("1 entity, of")).to_be_visible()
    look_for(page, "Filter", "When lt '2024-01-02T00:00:00Z'")
    expect(page.get_by_text("When is of the type DateTime")).to_be_visible()
    follow(page, "When lt datetime'2024-01-02T00:00:00Z'")
    expect(page.get_by_text("No entity matches")).to_be_visible()
    look_for(page, "Filter", "RowKey ne 1 and n eq 1.0 and Whole eq 3")
    follow(page, "RowKey ne '1' and n eq 1 and Whole eq 3")
    expect(page.get_by_text("1 entity, of")).to_be_visible()


def test_an_edit_changes_only_what_was_typed(page, people):
    before = people.get_entity(ODD, "a")
    follow(page, "Tables", "people")
    press(page, f"Edit {ODD} / a")
    refused(page, "Save", {"n": "2147483648"}, "A whole number from")
    confirm(page, "Save", {"n": "1", "Note": f"{ODD}!", "Lines": "a\nb\nc!\nd", "Raw": "CAFE"})
    expect(cell(page, f"{ODD}!")).to_be_visible()
    after = people.get_entity(ODD, "a")
    assert after == before | {"Note": f"{ODD}!", "Lines": "a\r\nb\nc!\r\nd", "Raw": b"\xca\xfe"}
    assert isinstance(after["Whole"], float)


def test_a_conflict_shows_both_sides_and_keeps_what_was_typed(page, people):
    follow(page, "Tables", "people")
    press(page, f"Edit {ODD} / a")
    people.update_entity({"PartitionKey": ODD, "RowKey": "a", "Note": "theirs"})
    refused(page, "Save", {"Note": f"{ODD} mine"}, "has changed since")
    expect(dialog(page).get_by_role("row").last.get_by_role("cell")).to_have_text(
        ["Note", "theirs (String)", f"{ODD} mine (String)"]
    )
    assert people.get_entity(ODD, "a")["Note"] == "theirs"
    confirm(page, "Save")
    assert people.get_entity(ODD, "a")["Note"] == f"{ODD} mine"


def test_a_new_entity_is_offered_the_columns_with_their_formats(page, people):
    follow(page, "Tables", "people")
    press(page, "Add entity")
    expect(dialog(page)).to_contain_text("Without a zone it is UTC")
    refused(page, "Save", {"PartitionKey": "new", "RowKey": "1", "When": "2030-02-30"}, "not of the type DateTime")
    press(page, "Add property")
    page.keyboard.type("年齢")
    fill(page, {"Type of the property": "Binary, from base64", "Value": "AP8Q"})
    confirm(page, "Save", {"When": "2030-01-31 14:30", "Whole": "2"})
    when = datetime(2030, 1, 31, 14, 30, tzinfo=UTC)
    expected = {"PartitionKey": "new", "RowKey": "1", "When": when, "Whole": 2.0, "年齢": b"\0\xff\x10"}
    assert people.get_entity("new", "1") == expected
    press(page, "Delete new / 1")
    confirm(page, "Delete")
    assert len(list(people.list_entities())) == 1


def test_an_export_is_what_dump_writes_and_imports_whole(page, smalt, people, tmp_path):
    follow(page, "Tables", "people")
    (file := tmp_path / "people.csv").write_bytes(downloaded(page, "Export"))
    smalt.control("dump", tmp_path / "dump", "--account", ACCOUNT)
    assert file.read_bytes() == (tmp_path / f"dump/{ACCOUNT}/table/people.csv").read_bytes()

    copy = smalt.tables().create_table("copy")
    follow(page, "Tables", "copy")
    press(page, "Import")
    (wrong := tmp_path / "wrong.csv").write_text("PartitionKey,RowKey,n,n@type\np,1,1,Int32\np,2,x,Int32\n")
    dialog(page).get_by_label("File").set_input_files(wrong)
    refused(page, "Import", {}, "Line 3")
    assert list(copy.list_entities()) == []
    dialog(page).get_by_label("File").set_input_files(file)
    confirm(page, "Import")
    told(page, "Imported 1 entity.")
    assert list(copy.list_entities()) == list(people.list_entities())
