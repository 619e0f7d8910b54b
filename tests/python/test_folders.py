"""Who can see the data folder, and what an idle server does to it."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import ACCOUNT, ADMIN_TOKEN, FREE_PORTS, Smalt, run
from items import Session
from plain import Client, until
from workload import prepare


def modes(location):
    return {folder.name: stat.S_IMODE(folder.stat().st_mode) for folder in location.glob("*.smalt")}


def untracked(folder):
    return subprocess.check_output("git init -q && git status --porcelain", shell=True, cwd=folder, text=True)


def test_folders_are_private_and_ignored_by_git_even_those_of_earlier_runs(tmp_path):
    location = tmp_path / "data"
    Smalt("--location", location, "--tls", "--geo-lag=0s").stop(signal.SIGTERM)
    private = {name: 0o711 if name == "tls.smalt" else 0o700 for name in modes(location)}
    assert len(private) == 10 and modes(location) == private and not untracked(tmp_path)
    readable = {file.name for file in location.glob("tls.smalt/[a-z]*") if file.stat().st_mode & stat.S_IROTH}
    assert readable == {"authority.pem", "trust.pem"}

    for folder in location.iterdir():
        folder.chmod(0o755)
        (folder / ".gitignore").unlink()
    Smalt("--location", location).stop(signal.SIGTERM)
    assert modes(location) == private and not untracked(tmp_path)


@pytest.fixture
def read_only(tmp_path):
    """Gives a view of a folder that not even root can write to."""
    view = tmp_path / "a view ?#%"

    def mount(folder):
        view.mkdir()
        if subprocess.run(["mount", "--bind", "--read-only", folder, view], capture_output=True).returncode:
            pytest.skip("it needs the right to mount a file system")
        return view

    yield mount
    if os.path.exists(view):
        subprocess.run(["umount", view], capture_output=True)


@pytest.mark.parametrize("state", ["stopped", "killed", "copied without empty files"])
def test_a_read_only_folder_is_verified_and_backed_up(tmp_path, read_only, state):
    with Smalt("--location", tmp_path / "data") as server:
        server.blobs().create_container("docs").upload_blob("a", bytes(300_000))
        server.stop(signal.SIGKILL if state == "killed" else signal.SIGTERM)
    for file in (tmp_path / "data").glob("*/*") if state.startswith("copied") else []:
        if file.stat().st_size == 0:
            file.unlink()
    view = read_only(tmp_path / "data")
    assert "No fault" in run("verify", "--location", view).stdout
    assert run("backup", tmp_path / "backup", "--location", view).returncode == 0
    assert run("restore", tmp_path / "backup", "--location", tmp_path / "restored").returncode == 0
    with Smalt("--location", tmp_path / "restored") as server:
        assert Session(server).ask("Blob GET docs/a")[1] == bytes(300_000)


def test_last_sync_time_advances_with_no_commit_and_outlasts_a_kill(tmp_path):
    def databases():
        return {file: file.stat().st_mtime_ns for file in tmp_path.glob("*/keys.sqlite*")}

    def last_sync():
        return Client(server, "Table", f"{ACCOUNT}-secondary").stats()[1]

    def is_idle():
        before, later = databases(), time.time() + 2
        until(lambda: last_sync() > later)
        return databases() == before

    with Smalt("--location", tmp_path, "--geo-lag=0s", ADMIN_TOKEN) as server:
        prepare(Session(server))
        until(is_idle, seconds=30)
        reached = last_sync()
        server.command.append("--geo-lag=1h")
        server.crash_and_restart()
        assert last_sync() >= reached


def test_a_second_copy_that_is_not_in_use_is_named(tmp_path):
    Smalt("--location", tmp_path, "--geo-lag=0s").stop(signal.SIGTERM)
    start = ["--location", tmp_path, "--stop-with-stdin", *FREE_PORTS]
    assert f"{tmp_path / 'blob-secondary.smalt'} is a second copy" in run(*start).stderr
    for folder in Path(tmp_path).glob("*-secondary.smalt"):
        shutil.rmtree(folder)
    assert "second copy" not in run(*start).stderr


def test_the_admin_token_is_not_sent_to_whoever_has_a_killed_servers_port(tmp_path):
    (server := Smalt("--location", tmp_path)).stop()
    with socket.create_server(("127.0.0.1", int(server.admin_url.rpartition(":")[2]))) as stranger:
        stranger.settimeout(0)
        assert "no server is running" in run("fault", "list", "--location", tmp_path).stderr
        with pytest.raises(BlockingIOError):
            stranger.accept()
