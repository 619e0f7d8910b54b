"""The console stays quick on much data."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import expect

from browsing import cell, console, details, follow, look_for, settled
from harness import ACCOUNT, ADMIN_TOKEN, Smalt, write_files
from items import Session
from plain import message


@contextmanager
def within(seconds, name):
    started = time.monotonic()
    yield
    print(f"\n{name}: {time.monotonic() - started:.2f} s", end="")
    assert time.monotonic() - started < seconds


def test_a_million_entities_a_large_folder_and_large_messages(browser, tmp_path):
    rows = "".join(f"p{n // 1000:04},{n:07},name {n}\n" for n in range(1_000_000))
    fixtures = write_files(tmp_path / "fixtures", {f"{ACCOUNT}/table/people.csv": f"PartitionKey,RowKey,Name\n{rows}"})

    def put_blobs(first):
        session = Session(smalt)
        for number in range(first, 100_000, 4):
            session.ask(f"Blob PUT docs/all/{number:06}.txt", "text")

    with Smalt("--location", tmp_path / "data", "--fixtures", fixtures, ADMIN_TOKEN) as smalt:
        smalt.blobs().create_container("docs")
        smalt.queues().create_queue("jobs")
        list(ThreadPoolExecutor(4).map(put_blobs, range(4)))
        for number in range(100):
            Session(smalt).ask("Queue POST jobs/messages", message(f"{number:03} " * 16_384))
        with console(browser, smalt) as page:
            for links in (["Tables", "people"], ["Blobs", "docs", "all/"]):
                follow(page, *links[:-1])
                with within(2, f"The first page of {links[-1]}"):
                    follow(page, links[-1])
                with within(2, "The next"):
                    follow(page, "Next")
                    expect(page.get_by_text("Page 2")).to_be_visible()
            with within(2, "The last blob, by the beginning of its name"):
                look_for(page, "Search", "099999")
                follow(page, "099999.txt")
            page.get_by_label("Search by").select_option("Name contains")
            settled(page)
            with within(15, "The same, by a part of it"):
                look_for(page, "Search", "99999.")
                while page.get_by_text("This page is empty").count():
                    follow(page, "Next")
                expect(cell(page, "099999.txt")).to_be_visible()
            follow(page, "Tables", "people")
            with within(5, "A filter that scans all entities"):
                look_for(page, "Filter", "Name eq 'name 999999'")
                expect(cell(page, "name 999999")).to_be_visible()
            follow(page, "Queues")
            with within(2, "100 messages of 64 KiB"):
                follow(page, "jobs")
            with within(2, "One of them"):
                page.get_by_role("link", name="099 099").click()
                expect(details(page)).to_contain_text("64 KiB")
