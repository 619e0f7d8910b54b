import shutil
import time
from contextlib import contextmanager

import pytest

from harness import Smalt


@pytest.fixture
def smalt(tmp_path):
    with Smalt("--location", tmp_path / "data") as server:
        yield server
    shutil.rmtree(tmp_path / "data")


@pytest.fixture
def step(smalt):
    """Times a step, and checks the server's memory after it."""

    @contextmanager
    def timed(name):
        started = time.monotonic()
        yield
        print(f"\n{name}: {time.monotonic() - started:.2f} s, peak {smalt.peak_memory_mib():.0f} MiB", end="")
        assert smalt.peak_memory_mib() < 256

    return timed
