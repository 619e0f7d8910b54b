"""Real PostgreSQL and a real S3 server, and Smalt servers that share them."""

import itertools
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from harness import ROOT, Smalt


def free_ports(count: int) -> int:
    """The first of some free ports in a row, below those that the system hands out."""
    for first in range(20_000 + os.getpid() % 900 * 10, 32_000, 10):
        with suppress(OSError):
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
            return first
    raise RuntimeError("no ports are free")


class Engines:
    def __init__(self) -> None:
        self.folder, self.port, self.numbers = Path(tempfile.mkdtemp()), free_ports(4), itertools.count()
        self.control("start")
        self.env = dict(re.findall("export (.*?)=(.*)", (self.folder / "env").read_text()))

    def control(self, action: str, engine: str = "", mode: str = "fast") -> None:
        env = os.environ | {"BASE_PORT": str(self.port), "MODE": mode}
        subprocess.run([ROOT / "scripts/engines", action, self.folder, engine], env=env, check=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.control("stop", mode="immediate")
        shutil.rmtree(self.folder)

    def sql(self, text: str, url: str = "") -> str:
        command = ["psql", "-XAtqc", text, url or f"{self.env['PRIMARY']}/postgres"]
        return subprocess.check_output(command, text=True).strip()

    def garage(self, *arguments: str) -> None:
        env = os.environ | {"PATH": f"{os.environ['PATH']}:{ROOT}/target/engines/bin"}
        command = ["garage", "--config", str(self.folder / "garage.toml"), *arguments]
        subprocess.run(command, env=env, check=True, capture_output=True)

    def new_database(self) -> str:
        self.sql(f"CREATE DATABASE {(name := f'smalt{next(self.numbers)}')}")
        return f"{self.env['PRIMARY']}/{name}"

    def standby_of(self, url: str) -> str:
        return url.replace(self.env["PRIMARY"], self.env["STANDBY"])

    def flags(self, url: str) -> list[str]:
        return ["--metadata", url, "--content", "s3://smalt"]

    def serve(self, url: str, *more: object, env: Mapping[str, str] | None = None, under: Sequence[str] = ()) -> Smalt:
        own = ["--location", tempfile.mkdtemp(dir=self.folder), "--allow-development-key"]
        return Smalt(*self.flags(url), *own, *more, env=self.env | dict(env or {}), under=under).keep_ports()


class Relay:
    """Stands between a client and a port, to delay answers or to lose one."""

    def __init__(self, port: int) -> None:
        self.listener, self.target = socket.create_server(("127.0.0.1", 0)), port
        self.port: int = self.listener.getsockname()[1]
        self.delay = 0.0
        # The connection that carries these bytes is cut once the answer to them has come.
        self.fatal: bytes | None = None
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            near, far = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))
            doomed = threading.Event()
            for pair in [(near, far, doomed, True), (far, near, doomed, False)]:
                pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.carry, args=pair, daemon=True).start()

    def carry(self, source: socket.socket, sink: socket.socket, doomed: threading.Event, is_asking: bool) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and (is_asking or not doomed.is_set()):
                if is_asking and self.fatal and self.fatal in data:
                    self.fatal = None
                    doomed.set()
                if not is_asking and self.delay:
                    # The rest of the same answer comes meanwhile, and goes along.
                    time.sleep(self.delay)
                    with suppress(BlockingIOError):
                        data += source.recv(1 << 20, socket.MSG_DONTWAIT)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
