"""A long mixed load with overwrites and deletes. SOAK_MINUTES chooses how long."""

import os
import time
from pathlib import Path
from statistics import median

from harness import run
from plain import until
from workload import Workload, disk_bytes, verify

MINUTES = float(os.environ.get("SOAK_MINUTES", 20))


def test_memory_descriptors_and_disk_use_level_off(smalt, tmp_path):
    workload, samples = Workload(1, writers=8), []
    for _ in range(40):
        with workload.writing(smalt, pause=0.04):
            time.sleep(MINUTES * 60 / 40)
            descriptors = len(list(Path(f"/proc/{smalt.process.pid}/fd").iterdir()))
            samples.append((smalt.peak_memory_mib("VmRSS"), descriptors, disk_bytes(tmp_path) / 2**20))
        workload.resume(smalt)
        workload.forget()
    verify("--location", tmp_path / "data")
    print(dict(workload.counts))
    for name, figures in zip(("Memory (MiB)", "Descriptors", "Disk (MiB)"), zip(*samples, strict=True), strict=True):
        quarters = [median(figures[start : start + 10]) for start in range(0, 40, 10)]
        print(name, "by quarter:", [round(figure) for figure in quarters])
        assert quarters[3] < 1.25 * quarters[1]
    assert not workload.failures

    # A backup has the live data, and nothing else once the collector is done.
    time.sleep(5)
    assert run("backup", tmp_path / "backup", "--location", tmp_path / "data").returncode == 0
    live = (tmp_path / "backup").stat().st_size
    until(lambda: disk_bytes(tmp_path / "data") < 2 * live, 20)
    print(f"At rest: {disk_bytes(tmp_path / 'data') / 2**20:.0f} MiB of disk for {live / 2**20:.0f} MiB of data")
