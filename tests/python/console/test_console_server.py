"""The console's views of the server itself, in a real browser."""

import json
import ssl
from http.client import HTTPSConnection
from urllib.parse import quote

import pytest
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobServiceClient
from playwright.sync_api import expect

from browsing import ODD, cell, confirm, console, details, dialog, fill, follow, look_for, press, refused, told
from harness import ACCOUNT, ADMIN_TOKEN
from items import Session
from plain import Client, until
from regions import geo, region, until_live


def test_a_failed_request_is_found_by_its_id_and_explains_itself(page, smalt):
    follow(page, "Requests")
    look_for(page, "Request id or client request id", ODD)
    expect(page.get_by_text("No recent request matches")).to_be_visible()
    forged = {"Authorization": f"SharedKey {ACCOUNT}:AAAA", "x-ms-version": "2026-10-06"}
    client = Client(smalt, "Blob")
    forged |= {"x-ms-client-request-id": ODD.encode(), "x-ms-date": client.send("GET", "?comp=list")[0].headers["Date"]}
    assert client.send("GET", f"docs/{quote(ODD)}", headers=forged)[0].status == 403
    expect(cell(page, ODD)).to_be_visible()
    follow(page, "Get Blob")
    expect(details(page).locator("pre")).to_contain_text(f"x-ms-client-request-id:{ODD}")


def test_a_refusal_links_to_the_role_that_was_lacking(page, smalt):
    token = smalt.control("token", "--identity=reader").strip()
    connection = HTTPSConnection("127.0.0.1", smalt.port(), context=ssl._create_unverified_context())
    headers = {"Authorization": f"Bearer {token}", "x-ms-version": "2026-10-06"}
    connection.request("GET", f"/{ACCOUNT}/docs/a", headers=headers)
    assert connection.getresponse().status == 403
    follow(page, "Requests", "Get Blob", "Storage Blob Data Reader")
    expect(details(page)).to_contain_text("containers/blobs/read")
    follow(page, "reader")
    expect(details(page)).to_contain_text(f"Storage Queue Data Reader on {ACCOUNT}")


def test_requests_are_paged_and_none_is_dropped_after_a_restart(page, smalt):
    def ask(prefix, times):
        client = Client(smalt, "Blob")
        for number in range(times):
            client.send("GET", f"docs/{prefix}{number}")

    ask("old", 120)
    follow(page, "Requests")
    expect(page.get_by_text("100 of 120 recent requests")).to_be_visible()
    follow(page, "Next")
    expect(cell(page, f"/{ACCOUNT}/docs/old0")).to_be_visible()
    follow(page, "Previous")
    smalt.crash_and_restart()
    ask("new", 130)
    expect(page.get_by_text("100 of 130 recent requests")).to_be_visible()
    expect(cell(page, f"/{ACCOUNT}/docs/new30")).to_be_visible()


def test_a_download_that_was_cut_is_among_the_failed(page, smalt, container):
    container.upload_blob("a", bytes(1000))
    smalt.control("fault", "add", "--operation=Get Blob", "--cut=mid-body")
    with pytest.raises(ConnectionError):
        Client(smalt, "Blob").send("GET", "docs/a")
    follow(page, "Requests")
    look_for(page, "Status", "failed")
    expect(cell(page, "200, cut")).to_be_visible()


def test_a_live_view_keeps_its_caret_and_its_rows(page, smalt):
    (client := Client(smalt, "Blob")).send("GET", "docs/first")
    follow(page, "Requests")
    look_for(page, "Operation", "Get Blob")
    page.keyboard.press("ArrowLeft")
    client.send("GET", "docs/second")
    expect(page.get_by_role("row")).to_have_count(3)
    assert page.evaluate("document.activeElement.selectionStart") == len("Get Blo")

    row = page.get_by_role("link", name="Get Blob").last.element_handle()
    row.hover()
    page.mouse.down()
    client.send("GET", "docs/third")
    page.wait_for_timeout(1500)
    page.mouse.up()
    expect(details(page)).to_contain_text("docs/first")
    assert row.evaluate("link => link.isConnected")


def test_a_rule_is_chosen_from_lists_and_the_console_does_not_use_it_up(page, smalt):
    follow(page, "Faults")
    press(page, "Add rule")
    refused(page, "Add", {"Service": "Blob", "Times": "1"}, "needs an effect")
    expect(dialog(page).get_by_label("Operation", exact=True)).not_to_contain_text("Put Message")
    confirm(page, "Add", {"Operation": "List Containers", "Error": "ServerBusy", "Client request id": "*"})
    follow(page, "Blobs")
    expect(page.get_by_text("No containers yet")).to_be_visible()
    with pytest.raises(HttpResponseError, match="ServerBusy"):
        list(smalt.blobs().list_containers())
    follow(page, "Faults")
    press(page, "Add rule")
    confirm(page, "Add", {"Resource": ODD, "Delay": "1s"})
    expect(cell(page, ODD)).to_be_visible()
    press(page, "Remove rule 1")
    confirm(page, "Remove")
    assert [rule["id"] for rule in json.loads(smalt.control("fault", "list", "--json"))["rules"]] == [2]


def test_a_paused_secondary_is_seen_to_be_stale(page, smalt, container):
    container.upload_blob("old", b"")
    smalt.control("geo", "wait")
    follow(page, "Replication")
    page.get_by_role("button", name="Pause").dblclick(delay=200)
    told(page, "Paused")
    expect(cell(page, "paused")).to_have_count(4)
    container.upload_blob(ODD, b"")
    follow(page, "View the secondary", "docs")
    expect(page.get_by_role("row")).to_have_count(2)
    follow(page, "Replication")
    press(page, "Resume")
    expect(cell(page, "live")).to_have_count(4)
    smalt.control("geo", "wait")
    page.go_back()
    expect(cell(page, ODD)).to_be_visible()
    follow(page, "Replication")
    press(page, "Set lag")
    confirm(page, "Set", {"How far the secondary stays behind": "5m"})
    expect(cell(page, "5 min")).to_have_count(4)


def test_an_unplanned_failover_shows_the_backlog_before_and_the_bound_after(page, smalt, container):
    smalt.control("geo", "wait")
    smalt.control("geo", "pause")
    container.upload_blob("lost", bytes(1 << 20))
    follow(page, "Replication")
    press(page, "Fail over")
    expect(dialog(page).get_by_role("definition").first).to_have_text("1 MiB")
    dialog(page).get_by_label("Unplanned").check()
    confirm(page, "Fail over")
    page.reload()
    expect(page.get_by_text("Every write that was acknowledged before")).to_be_visible()
    expect(page.locator("figcaption strong")).to_have_text("unknown")
    assert list(container.list_blob_names()) == []
    press(page, "Rejoin the old copy")
    confirm(page, "Rejoin")
    expect(cell(page, "live")).to_have_count(4)


def test_a_fenced_copy_offers_only_to_rejoin(browser, tmp_path):
    with region(tmp_path / "a") as old, region(tmp_path / "b", "--secondary-of", old.admin_url) as new:
        until_live(new)
        geo(new, "failover", "--unplanned")
        with console(browser, old, "token") as page:
            follow(page, "Replication")
            expect(page.get_by_text("This copy is fenced")).to_be_visible()
            expect(page.get_by_role("button", name="Fail over")).to_have_count(0)
            press(page, "Rejoin the old copy")
            confirm(page, "Rejoin")
            expect(cell(page, "secondary")).to_have_count(4)


def test_a_cluster_shows_its_standby(browser, engines):
    url = engines.new_database()
    with engines.serve(url, ADMIN_TOKEN) as server, console(browser, server) as page:
        follow(page, "Replication")
        expect(page.get_by_text("--metadata-standby")).to_be_visible()
    standby = ["--metadata-standby", engines.standby_of(url)]
    with engines.serve(url, ADMIN_TOKEN, *standby) as server, console(browser, server) as page:
        Session(server).ask("Blob PUT docs?restype=container")
        until(lambda: b"docs" in Client(server, "Blob", f"{ACCOUNT}-secondary").send("GET", "?comp=list")[1])
        follow(page, "Replication")
        expect(cell(page, "live")).to_have_count(4)
        follow(page, "View the secondary")
        expect(cell(page, "docs")).to_be_visible()


def test_an_account_is_added_shown_and_removed(page, smalt):
    follow(page, "Accounts")
    press(page, "New account")
    refused(page, "Add", {"Name": ODD}, "3 to 24 lower-case letters")
    dialog(page).get_by_label("Blob versioning").check()
    confirm(page, "Add", {"Name": "extra", "Blobs": "3", "Shares": "4"})
    expect(details(page)).to_contain_text("Blob soft delete3 daysContainer soft deleteoffShare soft delete4 days")
    service = BlobServiceClient.from_connection_string(details(page).locator("pre").text_content(), retry_total=0)
    assert service.create_container("docs").get_blob_client("a").upload_blob(b"")["version_id"]
    press(page, "Remove extra")
    confirm(page, "Remove")
    with pytest.raises(HttpResponseError):
        service.create_container("more")


def test_a_checkpoint_is_saved_restored_and_deleted_and_the_account_is_reset(page, container):
    follow(page, "Checkpoints")
    press(page, "Save checkpoint")
    confirm(page, "Save", {"Name": ODD})
    container.upload_blob("later", b"")
    press(page, f"Restore {ODD}")
    confirm(page, "Restore")
    assert list(container.list_blob_names()) == []
    press(page, f"Reset {ACCOUNT}")
    confirm(page, "Reset")
    assert not container.exists()
    press(page, f"Delete {ODD}")
    confirm(page, "Delete")
    expect(page.get_by_text("No checkpoints")).to_be_visible()


def test_a_policy_is_previewed_and_acts_once_the_clock_has_moved(page, container):
    blob = container.upload_blob(ODD, b"text")
    follow(page, "Lifecycle")
    press(page, "Add policy")
    example = dialog(page).get_by_label("Policy", exact=True).input_value()
    refused(page, "Save", {"Policy": example.replace("tierToCool", "tierToWarm")}, "tierToWarm")
    confirm(page, "Save", {"Policy": example})
    expect(page.get_by_text("Nothing is due")).to_be_visible()
    look_for(page, "After how long", "40d")
    expect(page.get_by_role("row").last).to_contain_text(f"docs/{ODD}move to Cool")
    assert blob.get_blob_properties().blob_tier == "Hot"
    follow(page, "Clock")
    press(page, "Advance")
    confirm(page, "Advance", {"By": "40d"})
    assert blob.get_blob_properties().blob_tier == "Cool"
    follow(page, "Lifecycle")
    press(page, "Delete the policy")
    confirm(page, "Delete")
    expect(page.get_by_text("No lifecycle policy")).to_be_visible()


def test_a_subscription_is_added_and_its_deliveries_are_shown(page, smalt, container):
    queue = smalt.queues().create_queue("news")
    follow(page, "Events")
    press(page, "New subscription")
    fill(page, {"Name": "all-new", "Queue or URL": "news", "Events": "BlobCreated", "Subject ends with": ODD})
    confirm(page, "Add")
    container.upload_blob(ODD, b"")
    expect(cell(page, "delivered")).to_be_visible()
    follow(page, "BlobCreated")
    expect(details(page)).to_contain_text(f"docs/blobs/{ODD}")
    assert len(queue.peek_messages(32)) == 1
    press(page, "Remove all-new")
    confirm(page, "Remove")
    expect(page.get_by_text("No subscriptions")).to_be_visible()
