"""Queues in a real browser. Each change is read back through an SDK."""

import base64

import pytest
from playwright.sync_api import expect

from browsing import ODD, cell, confirm, console, details, follow, press, refused
from engines import Relay
from items import Session
from plain import message


@pytest.fixture
def jobs(smalt):
    return smalt.queues().create_queue("jobs")


def texts(queue):
    return [found.content for found in queue.peek_messages(32)]


def test_a_look_at_a_queue_disturbs_nothing_and_decodes_only_base64(page, jobs):
    jobs.send_message(base64.b64encode(f"{ODD} later".encode()).decode(), visibility_timeout=600)
    jobs.send_message("OK")
    follow(page, "Queues", "jobs")
    press(page, "Add message")
    confirm(page, "Add", {"Text": ODD})
    page.get_by_label("Decode base64").check()
    expect(page.get_by_role("row").filter(has_text=f"{ODD} later")).to_contain_text("hidden for")
    expect(cell(page, "OK")).to_be_visible()
    assert [(found.content, found.dequeue_count) for found in jobs.peek_messages(32)] == [("OK", 0), (ODD, 0)]
    press(page, "Clear jobs")
    confirm(page, "Clear")
    expect(page.get_by_text("No messages")).to_be_visible()
    assert jobs.get_queue_properties().approximate_message_count == 0


def test_one_message_is_shown_whole_moved_and_deleted(page, smalt, jobs):
    long = f"{ODD} {'long ' * 300}"
    Session(smalt).ask("Queue POST jobs/messages", message("poison&#13;\nline"))
    for _ in range(5):
        taken = jobs.receive_message()
        jobs.update_message(taken.id, taken.pop_receipt, visibility_timeout=0)
    jobs.send_message(long)
    follow(page, "Queues")
    press(page, "New queue")
    confirm(page, "Create", {"Name": "dead"})
    follow(page, "Queues", "jobs")
    expect(page.get_by_role("row").filter(has_text="poison")).to_contain_text("5 times")
    assert page.get_by_role("row").last.bounding_box()["height"] < 40
    follow(page, "poison line")
    press(page, "Move")
    confirm(page, "Move", {"To the queue": "dead"})
    assert (texts(jobs), texts(smalt.queues().get_queue_client("dead"))) == ([long], ["poison\r\nline"])

    page.get_by_role("link", name="long long").click()
    expect(details(page).locator("pre")).to_have_text(long)
    press(page, "Delete the message")
    taken = jobs.receive_message()
    refused(page, "Delete", {}, "taken, changed or deleted since")
    press(page, "Cancel")
    expect(details(page)).to_contain_text("hidden for")
    press(page, "Delete the message")
    confirm(page, "Delete")
    assert taken.content == long and jobs.get_queue_properties().approximate_message_count == 0


def test_an_empty_page_does_not_call_the_queue_empty(page, smalt, jobs):
    session = Session(smalt)
    for number in range(101):
        session.ask("Queue POST jobs/messages", message(f"m{number}"))
    follow(page, "Queues", "jobs", "Next")
    page.get_by_label("Select all").check()
    press(page, "Delete selected")
    confirm(page, "Delete")
    expect(page.get_by_text("This page is empty")).to_be_visible()
    expect(page.get_by_text("100 messages in all")).to_be_visible()


def test_a_write_whose_reply_is_cut_is_not_stored_twice(browser, smalt, jobs):
    relay = Relay(int(smalt.admin_url.rpartition(":")[2]))
    smalt.admin_url = f"http://127.0.0.1:{relay.port}"
    with console(browser, smalt) as page:
        follow(page, "Queues", "jobs")
        press(page, "Add message")
        relay.fatal = b"POST /storage"
        refused(page, "Add", {"Text": "once"}, "may or may not have happened")
    assert texts(jobs) == ["once"]
