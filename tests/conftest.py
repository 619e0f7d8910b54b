import pytest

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
