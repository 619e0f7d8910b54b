"""A primary and its follower as two processes, and a plain client that is much faster than an SDK."""

import http.client
import json
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from azure.storage.blob import generate_account_sas

from harness import ACCOUNT, KEY, Smalt, run

SERVICES = ("Blob", "Queue", "Table")
SAS = generate_account_sas(ACCOUNT, KEY, "sco", "rwdlacup", datetime.now(UTC) + timedelta(days=1), services="bqt")
HEADERS = {
    "x-ms-blob-type": "BlockBlob",
    "Accept": "application/json;odata=nometadata",
    "Content-Type": "application/json",
    "Prefer": "return-no-content",
}


def region(folder: Path, *arguments: object) -> Smalt:
    return Smalt("--location", folder, "--geo-secret=shared", "--admin-token=token", *arguments).keep_ports()


def geo(server: Smalt, *arguments: str) -> Any:
    done = run("geo", *arguments, "--json", "--admin-url", server.admin_url, "--admin-token=token")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def until(holds: Callable[[], object], seconds: float = 120) -> None:
    ends = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < ends, "it never happened"
        time.sleep(0.02)


def until_live(server: Smalt) -> None:
    until(lambda: all(Client(server, service).stats()[0] == "live" for service in SERVICES))


class Client:
    """One connection to one service."""

    def __init__(self, server: Smalt, service: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port(service), timeout=60)

    def send(
        self, method: str, target: str, body: bytes | str = b"", headers: dict[str, str] | None = None
    ) -> tuple[http.client.HTTPResponse, bytes]:
        try:
            url = f"/{ACCOUNT}/{target}{'&' if '?' in target else '?'}{SAS}"
            self.connection.request(method, url, body, HEADERS | (headers or {}))
            reply = self.connection.getresponse()
            return reply, reply.read()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            raise ConnectionError from error

    def stats(self) -> tuple[str, float | None]:
        """The status, and LastSyncTime in seconds since 1970."""
        text = self.send("GET", "?restype=service&comp=stats")[1].decode()
        times = re.findall("<LastSyncTime>(.+?)<", text)
        return re.findall("<Status>(.+?)<", text)[0], parsedate_to_datetime(times[0]).timestamp() if times else None

    def upsert_all(self, table: str, entities: list[dict[str, Any]]) -> bool:
        """Writes entities in one batch, and says whether it was acknowledged."""
        parts = "".join(
            f"--c\r\nContent-Type: application/http\r\n\r\n"
            f"PUT /{ACCOUNT}/{table}(PartitionKey='{entity['PartitionKey']}',RowKey='{entity['RowKey']}') HTTP/1.1\r\n"
            f"Content-Type: application/json\r\n\r\n{json.dumps(entity)}\r\n"
            for entity in entities
        )
        body = f"--b\r\nContent-Type: multipart/mixed; boundary=c\r\n\r\n{parts}--c--\r\n--b--\r\n"
        _, answer = self.send("POST", "$batch", body, {"Content-Type": "multipart/mixed; boundary=b"})
        return answer.count(b"HTTP/1.1 204") == len(entities)
