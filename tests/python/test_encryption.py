"""What is written under a customer's key can be found nowhere without it."""

import base64
import hashlib
import signal

import pytest
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobServiceClient, CustomerProvidedEncryptionKey

from harness import ACCOUNT, ADMIN_TOKEN, KEY, Smalt, run
from regions import geo, region, until_live
from workload import verify

SECRET, WORDS = b"a key of just thirty-two letters", b"for-your-eyes-only"
KEY_TEXT = base64.b64encode(SECRET).decode()
CPK = CustomerProvidedEncryptionKey(KEY_TEXT, base64.b64encode(hashlib.sha256(SECRET).digest()).decode())
CONTENTS = {"small": WORDS, "large": (WORDS + b"\n") * 20_000}


def container(server, account=ACCOUNT, key=KEY):
    """The SDK sends a key only over HTTPS."""
    url = server.origins["Blob"].replace("http:", "https:")
    credential = {"account_name": ACCOUNT, "account_key": key}
    options = {"connection_verify": False, "retry_total": 0, "max_single_put_size": 350_000, "max_block_size": 300_000}
    return BlobServiceClient(f"{url}/{account}", credential, **options).get_container_client("docs")


def write(server):
    docs = container(server)
    docs.create_container()
    for name, content in CONTENTS.items():
        docs.upload_blob(name, content, metadata={"note": WORDS.decode()}, cpk=CPK).create_snapshot(cpk=CPK)
    docs.upload_blob("plain", b"anyone-may-see-this")
    with pytest.raises(HttpResponseError):
        container(server, key="AAAA").upload_blob("refused", b"", cpk=CPK)


def assert_readable(docs):
    for name, content in CONTENTS.items():
        download = docs.download_blob(name, cpk=CPK)
        assert (download.readall(), download.properties.metadata) == (content, {"note": WORDS.decode()})
    query = docs.get_blob_client("large").query_blob("SELECT COUNT(*) FROM BlobStorage", cpk=CPK)
    assert query.readall() == b"20000\n"


def assert_hidden(place, *texts):
    """The plain blob shows that the search can find what is there."""
    stored = (
        b"".join(file.read_bytes() for file in [place, *place.rglob("*")] if file.is_file()) + "".join(texts).encode()
    )
    assert [needle for needle in (SECRET, KEY_TEXT.encode(), WORDS) if needle in stored] == []
    assert b"anyone-may-see-this" in stored


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_folder_a_follower_a_backup_and_a_log_have_neither_key_nor_text(tmp_path):
    with (
        region(tmp_path / "a", "--debug", tmp_path / "debug.log") as primary,
        region(tmp_path / "b", "--secondary-of", primary.admin_url) as follower,
    ):
        write(primary)
        admin = ["--admin-url", primary.admin_url, "--admin-token=token"]
        until_live(follower)
        geo(primary, "wait")
        assert run("backup", tmp_path / "backup", *admin).returncode == 0
        assert_readable(container(follower, f"{ACCOUNT}-secondary"))
        requests = run("requests", *admin).stdout
        assert "AuthenticationFailed" in requests
        dump = run("dump", tmp_path / "dump", *admin)
        assert "customer specified encryption" in dump.stderr and not list(tmp_path.glob("dump/*"))
        primary.stop(signal.SIGTERM)
    for place in ("a", "b", "backup"):
        assert_hidden(tmp_path / place, requests, (tmp_path / "debug.log").read_text())
    assert run("restore", tmp_path / "backup", "--location", tmp_path / "c").returncode == 0
    verify("--location", tmp_path / "c")
    with Smalt("--location", tmp_path / "c") as restored:
        assert_readable(container(restored))


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_nor_do_postgresql_and_the_bucket(engines):
    url = engines.new_database()
    with engines.serve(url, ADMIN_TOKEN) as one, engines.serve(url) as two:
        write(one)
        assert_readable(container(two))
    verify(*engines.flags(url), env=engines.env)
    engines.sql("CHECKPOINT")
    assert_hidden(engines.folder)


def crc32c(data):
    remainder = 0xFFFFFFFF
    for byte in data:
        remainder ^= byte
        for _ in range(8):
            remainder = remainder >> 1 ^ (0x82F63B78 if remainder & 1 else 0)
    return remainder ^ 0xFFFFFFFF


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("mends_checksum", [False, True])
def test_a_flipped_byte_is_an_error_even_under_a_checksum_that_fits(tmp_path, mends_checksum):
    with Smalt("--location", tmp_path) as server:
        container(server).create_container()
        container(server).upload_blob("a", WORDS * 18_000, cpk=CPK)
    [extent] = tmp_path.glob("blob.smalt/extents/*/*")
    old = extent.read_bytes()
    chunk, checksum, rest = old[:65536], int.from_bytes(old[65536:65540], "little"), old[65540:]
    flipped = bytes([chunk[0] ^ 1]) + chunk[1:]
    checksum ^= (crc32c(chunk) ^ crc32c(flipped)) * mends_checksum
    extent.write_bytes(flipped + checksum.to_bytes(4, "little") + rest)
    assert (run("verify", "--location", tmp_path).returncode == 0) == mends_checksum
    with Smalt("--location", tmp_path) as server, pytest.raises(HttpResponseError, match="InternalError"):
        container(server).download_blob("a", cpk=CPK)
