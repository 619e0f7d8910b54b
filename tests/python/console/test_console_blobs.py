"""Containers, blobs and Data Lake paths in a real browser. Each change is read back through an SDK."""

import re
import urllib.request
from urllib.parse import parse_qs

import pytest
from azure.storage.blob import ContentSettings, RetentionPolicy
from azure.storage.filedatalake import DataLakeServiceClient
from playwright.sync_api import expect

from browsing import (
    ODD,
    ODD_ASCII,
    cell,
    choose,
    confirm,
    details,
    dialog,
    downloaded,
    first_held,
    follow,
    hold,
    look_for,
    press,
    refused,
    settled,
    told,
)
from harness import write_files

PIXEL = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")
DROP = "name => { const drop = new DataTransfer(); drop.items.add(new File(['new'], name)); return drop }"


def drop(page, name):
    page.locator(".drops").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(DROP, name)})


def switch_to(page, account):
    page.get_by_label("Account").select_option(account)
    settled(page)


def test_a_file_goes_up_as_it_is_is_shown_and_comes_down(page, smalt, tmp_path):
    follow(page, "Blobs")
    press(page, "New container")
    refused(page, "Create", {"Name": "My Docs"}, "3 to 63 lower-case letters")
    confirm(page, "Create", {"Name": "docs"})
    told(page, "Created docs.")
    name, content = f"{ODD}.html", f"<script>alert(1)</script>{ODD}".encode()
    choose(page, "Upload", write_files(tmp_path, {name: content}) / name)
    told(page, "Uploaded 1 file")
    stored = smalt.blobs().get_blob_client("docs", name).get_blob_properties().content_settings
    assert (stored.content_type, stored.cache_control) == ("text/html", None)
    follow(page, name)
    expect(details(page).locator("pre")).to_have_text(content.decode())
    assert downloaded(page, "Download") == content
    press(page, f"Delete {name}")
    confirm(page, "Delete")
    assert not smalt.blobs().get_blob_client("docs", name).exists()


@pytest.mark.parametrize("keeps", [True, False])
def test_replacing_says_what_becomes_of_metadata_and_tags(page, container, keeps):
    blob = container.upload_blob(ODD, b"old", metadata={"Note": ODD_ASCII}, tags={"a b": "c+d"})
    follow(page, "Blobs", "docs")
    drop(page, ODD)
    page.get_by_label("Keep their metadata and tags").set_checked(keeps)
    assert blob.download_blob().readall() == b"old"
    confirm(page, "Replace")
    told(page, "Uploaded 1 file")
    assert blob.download_blob().readall() == b"new"
    kept = (blob.get_blob_properties().metadata, blob.get_blob_tags())
    assert kept == (({"Note": ODD_ASCII}, {"a b": "c+d"}) if keeps else ({}, {}))


def test_a_folder_is_made_uploaded_and_deleted(page, container, tmp_path):
    container.upload_blob(ODD, b"a blob with the folder's name")
    follow(page, "Blobs", "docs")
    press(page, "New folder")
    confirm(page, "Create", {"Name": ODD})
    choose(page, "Upload folder", write_files(tmp_path / "site", {"a.txt": "a", "css/b.css": "bb"}))
    told(page, "Uploaded 2 files, 3 B.")
    assert list(container.list_blob_names()) == [ODD, f"{ODD}/site/a.txt", f"{ODD}/site/css/b.css"]
    follow(page, "docs")
    press(page, f"Delete {ODD}/")
    confirm(page, "Delete")
    assert list(container.list_blob_names()) == [ODD]


def test_an_upload_warns_before_a_reload_and_can_be_cancelled(page, container, tmp_path):
    follow(page, "Blobs", "docs")
    held = hold(page, "PUT")
    choose(page, "Upload", *write_files(tmp_path / "all", {f"{n}.txt": "text" for n in range(8)}).iterdir())
    first_held(page, held).continue_()
    told(page, "Uploaded 1 of 8 files")
    leave = "() => !dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert page.evaluate(leave)
    press(page, "Cancel the upload")
    expect(dialog(page)).to_contain_text("Uploaded 1 file, 4 B. Cancelled 7 files.")
    assert len(list(container.list_blob_names())) == 1 and not page.evaluate(leave)


def test_a_sas_link_is_always_the_one_that_the_form_describes(page, container):
    container.upload_blob(ODD, b"text")
    follow(page, "Blobs", "docs", ODD)
    press(details(page), "SAS link")
    for is_ticked, letters in [(True, "rwd"), (False, "r")]:
        for permission in ("Write", "Delete"):
            dialog(page).get_by_label(permission, exact=True).set_checked(is_ticked)
        expect(dialog(page).locator("pre")).to_contain_text(re.compile(f"sp={letters}&"))
    link = dialog(page).locator("pre").inner_text()
    assert parse_qs(link.partition("?")[2])["sp"] == ["r"] and urllib.request.urlopen(link).read() == b"text"
    dialog(page).get_by_label("Read").uncheck()
    expect(dialog(page).get_by_role("button", name="Copy link")).to_have_count(0)


def test_metadata_tags_properties_and_tier_are_edited(page, container):
    blob = container.upload_blob("a", b"text", metadata={"Kept": "", "Old": "1"})
    md5 = blob.get_blob_properties().content_settings.content_md5
    follow(page, "Blobs", "docs", "a")
    press(page, "Edit metadata")
    press(page, "Remove Old")
    press(page, "Add a row")
    page.keyboard.type("New Note")
    dialog(page).get_by_label("Value").last.fill(ODD_ASCII)
    refused(page, "Save", {}, "letters, digits and underscores")
    dialog(page).get_by_label("Name").last.fill("NewNote")
    confirm(page, "Save")
    expect(details(page).get_by_text(ODD_ASCII)).to_be_visible()
    press(page, "Edit tags")
    refused(page, "Save", {"Name": "colour", "Value": ODD}, "letters, digits, spaces")
    confirm(page, "Save", {"Value": "dark blue"})
    press(page, "Edit properties")
    confirm(page, "Save", {"Content-Type": "text/csv", "Content-Disposition": ODD_ASCII})
    press(page, "Change tier")
    confirm(page, "Save", {"Tier": "Cool"})
    found = blob.get_blob_properties()
    assert (found.metadata, found.blob_tier) == ({"Kept": "", "NewNote": ODD_ASCII}, "Cool")
    assert blob.get_blob_tags() == {"colour": "dark blue"}
    settings = found.content_settings
    assert (settings.content_type, settings.content_disposition) == ("text/csv", ODD_ASCII)
    assert (settings.content_md5, settings.cache_control) == (md5, None)

    press(page, "Edit metadata")
    blob.set_blob_metadata({"Theirs": "1"})
    refused(page, "Save", {}, "has changed since")
    press(page, "Cancel")
    press(page, "Edit tags")
    blob.set_blob_tags({"theirs ": "1"})
    refused(page, "Save", {}, "have changed since")
    press(page, "Cancel")
    expect(details(page)).to_contain_text("theirs")
    press(page, "Edit tags")
    confirm(page, "Save", {"Value": "2"})
    assert blob.get_blob_tags() == {"theirs ": "2"}


def test_deleted_blobs_and_containers_are_restored(page, smalt, container):
    for name in ("a", f"folder/{ODD}", "kept"):
        container.upload_blob(name, b"text")
    follow(page, "Blobs", "docs")
    page.get_by_label("Select all").check()
    page.get_by_label("Select kept").uncheck()
    press(page, "Delete selected")
    confirm(page, "Delete")
    told(page, "Deleted 2 items.")
    page.get_by_label("Deleted only").check()
    press(page, f"Restore folder/{ODD}")
    told(page, "Restored folder/")
    assert list(container.list_blob_names()) == [f"folder/{ODD}", "kept"]
    container.upload_blob("a", b"another")
    press(page, "Refresh")
    page.get_by_role("row").filter(has_text="deleted snapshot").get_by_role("button").click()
    told(page, "Open it to promote one")
    assert len(list(container.list_blobs("a", include=["snapshots"]))) == 2

    follow(page, "Blobs")
    press(page, "Delete docs")
    confirm(page, "Delete")
    assert not container.exists()
    page.get_by_label("Show deleted").check()
    press(page, "Restore docs")
    told(page, "Restored docs.")
    assert container.download_blob("kept").readall() == b"text"


def test_all_versions_can_be_seen_and_one_is_promoted(page, smalt):
    blob = smalt.blobs("versioned").create_container("docs").get_blob_client(ODD)
    versions = [blob.upload_blob(f"{n}", overwrite=True, tags={"n": f"{n}"})["version_id"] for n in range(60)]
    switch_to(page, "versioned")
    follow(page, "Blobs", "docs", ODD)
    expect(details(page)).to_contain_text("The newest 10 of 59.")
    follow(page, "Show all")
    assert downloaded(page, f"Download {versions[0]}") == b"0"
    press(page, f"Promote {versions[0]}")
    confirm(page, "Promote")
    assert (blob.download_blob().readall(), blob.get_blob_tags()) == (b"0", {"n": "59"})
    unwanted = blob.upload_blob(b"unwanted", overwrite=True)["version_id"]
    smalt.blobs("versioned").set_service_properties(delete_retention_policy=RetentionPolicy(enabled=True, days=1))
    blob.delete_blob()
    blob.delete_blob(version_id=unwanted)
    page.get_by_label("Deleted only").check()
    press(page, f"Restore {ODD}")
    told(page, "Restored")
    assert blob.download_blob().readall() == b"0"


def test_a_snapshot_is_taken_and_promoted_once_a_lease_is_broken(page, container):
    blob = container.upload_blob("a", b"first")
    follow(page, "Blobs", "docs", "a")
    press(page, "Snapshot")
    told(page, "Took a snapshot.")
    blob.upload_blob(b"second", overwrite=True)
    blob.acquire_lease()
    press(page, "Refresh")
    press(page, "Break lease on a")
    confirm(page, "Break lease")
    assert blob.get_blob_properties().lease.state == "broken"
    details(page).get_by_role("button", name="Promote").click()
    confirm(page, "Promote")
    assert blob.download_blob().readall() == b"first"


def test_blobs_are_found_by_any_part_of_a_name_and_by_tags(page, container):
    container.upload_blob(f"deep/down/{ODD}.txt", b"", tags={"colour": "dark blue", "year": "2030"})
    container.upload_blob("other", b"", tags={"colour": "red"})
    follow(page, "Blobs", "docs")
    for way, text in [("Name contains", "\"Q\" 'A' &"), ("Tags", "colour = dark blue and year >= '2020'")]:
        page.get_by_label("Search by").select_option(way)
        settled(page)
        look_for(page, "Search", text)
        expect(cell(page, f"deep/down/{ODD}.txt")).to_be_visible()
        expect(page.get_by_role("row")).to_have_count(2)
    look_for(page, "Search", "colour = red OR year = 2030")
    expect(page.get_by_role("alert").last).to_contain_text("only with AND")
    look_for(page, "Search", "blue")
    expect(page.get_by_role("alert").last).to_contain_text("such as colour = blue")


def test_a_preview_goes_by_content_and_changes_no_value(page, container):
    container.upload_blob("picture", PIXEL)
    container.upload_blob("json", b'{"b":1.0,"2":[],"b":12345678901234567890,"1":"\\u0041, {"}')
    follow(page, "Blobs", "docs", "picture")
    expect(page.get_by_alt_text("Preview")).to_have_js_property("naturalWidth", 1)
    follow(page, "json")
    shown = '{\n  "b": 1.0,\n  "2": [],\n  "b": 12345678901234567890,\n  "1": "\\u0041, {"\n}'
    assert details(page).locator("pre").text_content() == shown


def test_a_stored_page_or_picture_never_runs_in_the_consoles_origin(page, smalt, container):
    script = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'
    for name, kind in {"a.svg": "image/svg+xml", "a.html": "text/html"}.items():
        container.upload_blob(name, script, content_settings=ContentSettings(kind, content_disposition="inline"))
        wish = {"target": f"/storage/blob/devstoreaccount1/docs/{name}"}
        ticket = page.request.post(
            f"{smalt.admin_url}/console/tickets", data=wish, headers={"Authorization": "Bearer secret"}
        )
        with page.expect_download():
            page.evaluate("url => location.assign(url)", ticket.json()["url"])
    follow(page, "Blobs", "docs", "a.svg")
    expect(page.get_by_alt_text("Preview")).to_have_js_property("naturalWidth", 9)


def test_paths_are_made_renamed_given_acls_deleted_and_restored(page, smalt):
    lake = DataLakeServiceClient.from_connection_string(smalt.connection_string("lake")).create_file_system("files")
    switch_to(page, "lake")
    follow(page, "Blobs", "files")
    press(page, "New folder")
    confirm(page, "Create", {"Name": "raw"})
    drop(page, "a.txt")
    follow(page, "a.txt")
    press(details(page), "Rename")
    confirm(page, "Rename", {"New path": f"raw/{ODD}"})
    page.keyboard.press("Escape")
    expect(details(page)).to_have_count(0)
    press(page, "Rename")
    confirm(page, "Rename", {"New path": "名前 1"})
    assert [path.name for path in lake.get_paths()] == ["名前 1", f"名前 1/{ODD}"]

    press(page, "Access")
    refused(page, "Save", {"ACL": "user:anna:read"}, "One entry on each line")
    dialog(page).get_by_label("Give this ACL to everything below too").check()
    confirm(page, "Save", {"Owner": "<b>", "ACL": "user::rwx\ngroup::r-x\nother::---\nuser:anna:r--"})
    assert lake.get_directory_client("名前 1").get_access_control()["owner"] == "<b>"
    assert "user:anna:r--" in lake.get_file_client(f"名前 1/{ODD}").get_access_control()["acl"]

    follow(page, "files")
    press(page, "Access")
    expect(dialog(page).get_by_label("Owner")).to_have_value("$superuser")
    press(page, "Cancel")
    press(page, "Delete 名前 1/")
    confirm(page, "Delete")
    assert list(lake.get_paths()) == []
    page.get_by_label("Deleted only").check()
    press(page, "Restore 名前 1")
    told(page, "Restored")
    assert len(list(lake.get_paths())) == 2
    page.get_by_label("Deleted only").uncheck()
    settled(page)
    page.get_by_label("Search by").select_option("Name contains")
    look_for(page, "Search", "名前")
    page.get_by_label("Select all").check()
    press(page, "Delete selected")
    confirm(page, "Delete")
    page.goto(f"{smalt.admin_url}/#/blobs?account=lake&container=files&prefix=gone/")
    expect(page.get_by_text("There is no directory gone/")).to_be_visible()
