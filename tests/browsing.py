"""Driving the console as a person does."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, Playwright, Route, expect

from harness import Smalt

ODD = "<img src=x onerror=alert(1)> \"q\" 'a' & 100% 名前 Ωμέγα"
# As much of that as metadata, and a file's name, may have.
ODD_ASCII = "<img src=x onerror=alert(1)> \"q\" 'a' & 100%"
ODD_NAME = "&lt;b&gt; 'a' & 100% #1 名前 Ωμέγα"

expect.set_options(timeout=20_000)


def launch(playwright: Playwright) -> Browser:
    """Chromium, to which names under .test and .internal are loopback; or the Firefox that FIREFOX names."""
    if firefox := os.environ.get("FIREFOX"):
        return playwright.firefox.launch(channel="moz-firefox", executable_path=shutil.which(firefox))
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP *.test 127.0.0.1, MAP *.internal 127.0.0.1"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@contextmanager
def console(browser: Browser, server: Smalt, token: str = "secret") -> Iterator[Page]:
    """A page that is signed in. No script may fail, no stored one may run, and no other host may be asked."""
    with browser.new_context() as context:
        page, problems = context.new_page(), list[object]()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda said: problems.append(said.text) if "Content Security" in said.text else None)
        page.on("dialog", lambda box: problems.append(box.message) if box.type == "alert" else None)
        own = (server.admin_url, "blob:")
        page.on("request", lambda asked: None if asked.url.startswith(own) else problems.append(asked.url))
        page.goto(f"{server.admin_url}/#token={token}")
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
        assert problems == []


def settled(page: Page) -> None:
    page.evaluate("new Promise(done => setTimeout(done))")
    expect(page.locator("main[aria-busy]")).to_have_count(0)


def follow(page: Page, *names: str) -> None:
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()
        settled(page)


def press(scope: Page | Locator, name: str) -> None:
    scope.get_by_role("button", name=name, exact=True).click()


def dialog(page: Page) -> Locator:
    return page.get_by_role("dialog")


def details(page: Page) -> Locator:
    return page.get_by_role("complementary")


def cell(page: Page, name: str) -> Locator:
    return page.get_by_role("cell", name=name, exact=True)


def told(page: Page, words: str) -> None:
    expect(page.get_by_role("status")).to_contain_text(words)
    settled(page)


def fill(page: Page, fields: dict[str, str]) -> None:
    for label, text in fields.items():
        field = dialog(page).get_by_label(label, exact=True)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(text)
        else:
            field.fill(text)


def confirm(page: Page, verb: str, fields: dict[str, str] | None = None) -> None:
    """Fills a dialog in, and waits until its work is done."""
    fill(page, fields or {})
    press(dialog(page), verb)
    expect(dialog(page)).to_have_count(0)
    settled(page)


def refused(page: Page, verb: str, fields: dict[str, str], words: str) -> None:
    fill(page, fields)
    press(dialog(page), verb)
    expect(dialog(page).get_by_role("alert")).to_contain_text(words)


def look_for(page: Page, label: str, text: str) -> None:
    page.get_by_role("search").get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settled(page)


def choose(page: Page, button: str, *paths: Path) -> None:
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(paths)


def downloaded(page: Page, button: str) -> bytes:
    with page.expect_download() as download:
        press(page, button)
    return download.value.path().read_bytes()


def hold(page: Page, method: str) -> list[Route]:
    """Keeps the requests of a method to the services from being sent, until their routes are continued."""
    held: list[Route] = []
    page.route(
        "**/storage/**", lambda route: held.append(route) if route.request.method == method else route.fallback()
    )
    return held


def first_held(page: Page, held: list[Route]) -> Route:
    while not held:
        page.wait_for_timeout(20)
    return held.pop(0)
