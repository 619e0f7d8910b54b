"""What holds in every view of the console: signing in, dialogs, focus, a server that is away, and accessibility."""

import os
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsing import ODD, cell, details, dialog, first_held, follow, hold, press, settled, told
from harness import ACCOUNT, ADMIN_TOKEN, ROOT, Smalt
from plain import Client

# A folder for pictures of every view.
SCREENSHOTS = os.environ.get("SCREENSHOTS")


def test_the_printed_link_signs_in_leaves_the_address_and_serves_a_new_tab(browser):
    with Smalt("--in-memory", ADMIN_TOKEN) as smalt, browser.new_context() as context:
        assert smalt.process.stdout.readline() == "Console:\n"
        link, page = smalt.process.stdout.readline().strip(), context.new_page()
        page.goto(f"data:text/html,<a href='{link.replace('#', '%23')}'>Open</a>")
        follow(page, "Open")
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        assert page.url == f"{smalt.admin_url}/"
        tab = context.new_page()
        tab.goto(f"{smalt.admin_url}/#token=wrong")
        told(tab, "not this server's")
        expect(tab.get_by_role("heading", name="Overview")).to_be_visible()
        assert context.cookies() == []


@pytest.mark.parametrize("way", ["form", "link"])
def test_a_deep_link_survives_signing_in(page, smalt, container, way):
    follow(page, "Blobs", "docs")
    page.evaluate("localStorage.token = 'of an earlier run'")
    expect(page.get_by_role("alert")).to_contain_text("no longer takes the saved token")
    page.get_by_label("Admin token").fill("wrong")
    press(page, "Open the console")
    expect(page.get_by_role("alert")).to_contain_text("not this server's")
    if way == "form":
        page.get_by_label("Admin token").fill(" secret ")
        press(page, "Open the console")
    else:
        page.goto(f"{smalt.admin_url}/#token=secret")
    expect(page.get_by_text("Nothing here")).to_be_visible()


@pytest.mark.parametrize("fails", [False, True])
def test_slow_work_cannot_be_cancelled_and_its_outcome_is_told(page, container, fails):
    follow(page, "Blobs")
    held = hold(page, "DELETE")
    press(page, "Delete docs")
    press(dialog(page), "Delete")
    expect(dialog(page)).to_contain_text("cannot be called back")
    expect(dialog(page).get_by_role("button", name="Cancel")).to_have_count(0)
    page.keyboard.press("Escape")
    told(page, "Still under way")
    if fails:
        container.acquire_lease()
    first_held(page, held).continue_()
    told(page, "“Delete docs?” failed. There is currently a lease" if fails else "Deleted docs.")
    assert container.exists() == fails


def test_going_back_closes_a_confirmation(page, container):
    follow(page, "Blobs")
    press(page, "Delete docs")
    page.go_back()
    expect(dialog(page)).to_have_count(0)


def test_a_panel_is_in_sight_and_gives_the_focus_back(page, container):
    for number in range(60):
        container.upload_blob(f"{number:02}", b"")
    follow(page, "Blobs", "docs", "59")
    expect(details(page)).to_be_focused()
    expect(page.get_by_role("button", name="Download")).to_be_in_viewport()
    press(details(page), "SAS link")
    page.keyboard.press("Escape")
    expect(details(page).get_by_role("button", name="SAS link")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="59")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_label("Search", exact=True)).to_be_focused()


@pytest.mark.parametrize("absence", ["down", "hung"])
def test_while_the_server_is_away_nothing_looks_live_and_every_view_recovers(page, smalt, absence):
    follow(page, "Replication")
    expect(cell(page, "live")).to_have_count(4)
    smalt.stop() if absence == "down" else smalt.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("Start it again")
    expect(cell(page, "live")).to_have_count(0)
    page.get_by_role("link", name="Queues").click()
    smalt.start() if absence == "down" else smalt.process.send_signal(signal.SIGCONT)
    expect(page.get_by_text("No queues yet")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def furnish(smalt):
    docs = smalt.blobs().create_container("docs")
    smalt.queues().create_queue("news")
    smalt.control("events", "add", "uploads", "--queue=news", "--account", ACCOUNT)
    for name in ("reports/2030.csv", "readme.txt", ODD):
        docs.upload_blob(name, b"name,total\nAnna,12\n")
    docs.upload_blob("order.json", b'{"id":7,"items":["tea"]}', metadata={"Owner": "anna"}, tags={"year": "2030"})
    docs.get_blob_client("order.json").create_snapshot()
    share = smalt.files().create_share("shared")
    share.create_directory("minutes")
    share.get_file_client("notes.txt").upload_file(b"Some notes")
    share.create_snapshot()
    people = smalt.tables().create_table("people")
    for row, name in enumerate(["Anna", "Bo", "Chidi", "名前"]):
        people.create_entity({"PartitionKey": "staff", "RowKey": f"{row:03}", "Name": name, "Age": 30 + row})
    Client(smalt, "Blob").send("GET", "docs/missing")
    smalt.control("checkpoint", "save", "before the sale")
    smalt.control("fault", "add", "--operation=Put Block", "--error=ServerBusy", "--times=3")


# Each is the links to follow, and perhaps a button to press.
TOUR = [
    (["Overview"], ""),
    (["Blobs"], ""),
    (["docs", "order.json"], ""),
    ([], "Edit metadata"),
    (["Files"], ""),
    (["shared", "notes.txt"], ""),
    (["Tables"], ""),
    (["people"], ""),
    ([], "Add entity"),
    (["Queues"], ""),
    (["news"], ""),
    (["Requests", "Get Blob"], ""),
    (["Events", "BlobCreated"], ""),
    (["Replication"], ""),
    ([], "Fail over"),
    (["Faults"], ""),
    ([], "Add rule"),
    (["Clock"], ""),
    (["Checkpoints"], ""),
    (["Accounts", ACCOUNT], ""),
    (["Identities", "Storage Queue Data Reader"], ""),
    (["Lifecycle"], ""),
    ([], "Add policy"),
]


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark"), (1280, "dark"), (390, "light")])
def test_no_view_has_a_serious_fault_of_accessibility_or_is_too_wide(page, smalt, width, scheme):
    furnish(smalt)
    page.get_by_label("Theme").select_option(scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate((ROOT / "tests/javascript/node_modules/axe-core/axe.min.js").read_text())
    faults = set()
    for number, (links, button) in enumerate(TOUR):
        follow(page, *links)
        if button:
            press(page, button)
            expect(dialog(page)).to_be_visible()
        settled(page)
        if SCREENSHOTS:
            page.screenshot(path=Path(SCREENSHOTS) / f"{width}-{scheme}-{number:02}.png")
        for found in page.evaluate("axe.run({ resultTypes: ['violations'] }).then(result => result.violations)"):
            if found["impact"] in ("serious", "critical"):
                faults |= {(found["id"], node["html"][:100]) for node in found["nodes"]}
        assert page.evaluate("document.documentElement.scrollWidth") <= width, links
        page.keyboard.press("Escape") if button else None
    assert faults == set()


def test_a_link_to_a_missing_account_never_acts_on_another(page, smalt):
    page.goto(f"{smalt.admin_url}/#/checkpoints?account=gone")
    expect(page.get_by_text("There is no account gone.")).to_be_visible()
    expect(page.get_by_role("button", name="Reset")).to_have_count(0)
    follow(page, "Queues")
    expect(page.get_by_text("No queues yet")).to_be_visible()
