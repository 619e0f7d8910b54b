import pytest
from playwright.sync_api import sync_playwright

from browsing import launch
from engines import Engines
from harness import Smalt


@pytest.fixture
def smalt(tmp_path):
    with Smalt("--location", tmp_path / "data") as server:
        yield server


@pytest.fixture
def container(smalt):
    return smalt.blobs().create_container("docs")


@pytest.fixture(scope="session")
def engines():
    with Engines() as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)
