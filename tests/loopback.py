"""Runs a command in a network that has only loopback, so that no client can reach the cloud. It needs Linux.

    python loopback.py HOSTS COMMAND...

HOSTS are names for 127.0.0.1, separated by commas.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence

SET_FLAGS = 0x8914
UP = 1


def isolated(*command: object, hosts: Sequence[str] = ()) -> list[str]:
    """The command line that does it."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    names = ",".join(["localhost", *hosts])
    return ["unshare", *as_root, "--net", "--mount", sys.executable, __file__, names, *map(str, command)]


def main(names: str, command: list[str]) -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    with tempfile.NamedTemporaryFile("w") as hosts:
        print("127.0.0.1", *names.split(","), file=hosts, flush=True)
        subprocess.run(["mount", "--bind", hosts.name, "/etc/hosts"], check=True)
    direct = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    os.execvpe(command[0], command, direct)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
