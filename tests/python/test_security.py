"""TLS and bearer tokens, as clients meet them."""

import base64
import json
import socket
import ssl
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError
from azure.storage.blob import BlobClient, BlobServiceClient, generate_blob_sas
from azure.storage.queue import QueueClient, QueueServiceClient, generate_queue_sas
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

from harness import ACCOUNT, FREE_PORTS, Smalt, run

PRIVATE_KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
TENANT, OTHER_TENANT = "aaaaaaaa-0000-0000-0000-00000000000a", "bbbbbbbb-0000-0000-0000-00000000000b"


USER, TEAM = "cccccccc-0000-0000-0000-00000000000c", "dddddddd-0000-0000-0000-00000000000d"


class Token:
    def __init__(self, text):
        self.text = text.strip()

    def get_token(self, *_scopes, **_options):
        return AccessToken(self.text, int(time.time()) + 3600)


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def signed_by(key, issuer=f"https://sts.windows.net/{TENANT}/", tenant=TENANT, groups=(TEAM,)):
    claims = {"iss": issuer, "tid": tenant, "aud": "https://storage.azure.com", "exp": time.time() + 3600}
    claims |= {"oid": USER, "groups": groups}
    signed = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "one"}, claims))
    return f"{signed}.{encode(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


def as_pem(key):
    return key.private_bytes(Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A certificate in both forms, in the current folder."""
    monkeypatch.chdir(tmp_path)
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, PRIVATE_KEY.public_key(), 1, now - timedelta(1), now + timedelta(1))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("*.storage.test")])
    certificate = builder.add_extension(names, critical=False).sign(PRIVATE_KEY, hashes.SHA256())
    locked = serialization.BestAvailableEncryption(b"secret")
    (tmp_path / "cert.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (tmp_path / "key.pem").write_bytes(b"\xef\xbb\xbf" + as_pem(PRIVATE_KEY).replace(b"\n", b"\r\n"))
    (tmp_path / "other.pem").write_bytes(as_pem(OTHER_KEY))
    (tmp_path / "cert.pfx").write_bytes(
        pkcs12.serialize_key_and_certificates(None, PRIVATE_KEY, certificate, [], locked)
    )


def key_set(folder, **more):
    """The flags that trust PRIVATE_KEY."""
    numbers = PRIVATE_KEY.public_key().public_numbers()
    public = {"kty": "RSA", "kid": "one", "n": encode(numbers.n.to_bytes(256)), "e": encode(numbers.e.to_bytes(3))}
    (folder / "jwks.json").write_text(json.dumps({"keys": [public | more]}))
    return ["--oauth", "verify", "--jwks", folder / "jwks.json"]


@pytest.fixture
def smalt(tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "tls.smalt/authority.pem"))
    flags = key_set(tmp_path, issuer="https://login.microsoftonline.com/{tenantid}/v2.0")
    (tmp_path / "smalt.toml").write_text(
        f'[identities.team]\nobject_id = "{TEAM}"\nroles = ["Storage Blob Data Owner"]'
    )
    flags += ["--config", tmp_path / "smalt.toml"]
    with Smalt("--location", tmp_path, "--tls", *flags, env={"SMALT_TENANT_ID": f" {TENANT.upper()} "}) as server:
        yield server


@pytest.mark.parametrize("flags", ["--cert cert.pem --key key.pem", "--cert cert.pfx --pwd secret"])
def test_a_certificate_of_ones_own_serves_all_services(files, flags):
    with Smalt("--in-memory", *flags.split()) as smalt:
        assert smalt.url().startswith("https://")
        smalt.blobs(connection_verify="cert.pem").create_container("docs")
        smalt.queues(connection_verify="cert.pem").create_queue("jobs")
        smalt.tables(connection_verify="cert.pem").create_table("people")
        smalt.blobs(connection_verify="cert.pem").create_container("named", headers={"Host": "a.storage.test"})


def test_a_certificate_of_version_1_is_served(files, tmp_path):
    # The library makes only version 3. Without its version and its extensions, a certificate is of version 1.
    name, now = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, PRIVATE_KEY.public_key(), 1, now - timedelta(1), now + timedelta(1))
    made = builder.sign(PRIVATE_KEY, hashes.SHA256())

    def sequence(content):
        return b"\x30\x82" + len(content).to_bytes(2) + content

    signed = sequence(made.tbs_certificate_bytes[4:].removeprefix(bytes.fromhex("a003020102")))
    ending = made.public_bytes(Encoding.DER)[4 + len(made.tbs_certificate_bytes) : -256]
    old = sequence(signed + ending + PRIVATE_KEY.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
    assert x509.load_der_x509_certificate(old).version == x509.Version.v1
    (tmp_path / "old.pem").write_text(ssl.DER_cert_to_PEM_cert(old))
    with Smalt("--in-memory", "--cert=old.pem", "--key=key.pem") as smalt:
        assert ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", smalt.port()))) == old
    assert "does not fit" in run("--in-memory", *FREE_PORTS, "--cert=old.pem", "--key=other.pem").stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cert cert.pem", "needs --key"),
        ("--cert cert.pem --key other.pem", "does not fit"),
        ("--cert key.pem --key key.pem", "no PEM certificate"),
        ("--cert cert.pfx --pwd wrong", "--pwd is wrong"),
        ("--oauth verify --jwks cert.pem", "not a JSON Web Key Set"),
    ],
)
def test_an_unusable_file_stops_the_start(files, flags, cause):
    refused = run("--in-memory", *FREE_PORTS, *flags.split())
    assert refused.returncode == 1 and cause in refused.stderr


def test_the_local_authority_is_private_and_outlives_a_restart(smalt, tmp_path):
    folder = tmp_path / "tls.smalt"
    trusted = (folder / "authority.pem").read_bytes()
    smalt.crash_and_restart()
    smalt.blobs().create_container("docs")
    assert (folder / "authority.pem").read_bytes() == trusted
    assert {file.stat().st_mode & 0o077 for file in folder.iterdir() if b"PRIVATE KEY" in file.read_bytes()} == {0}


def test_a_minted_token_gets_keys_that_sign(smalt, container):
    token, now = Token(run("token").stdout), datetime.now(UTC)
    later = now + timedelta(hours=1)
    blobs = BlobServiceClient(smalt.url(), token)
    blobs.get_blob_client("docs", "a").upload_blob(b"text")
    key = blobs.get_user_delegation_key(now, later)
    sas = generate_blob_sas(ACCOUNT, "docs", "a", user_delegation_key=key, permission="r", expiry=later)
    assert BlobClient(smalt.url(), "docs", "a", credential=sas).download_blob().readall() == b"text"

    queues = QueueServiceClient(smalt.url("Queue"), token)
    queues.create_queue("jobs")
    key = queues.get_user_delegation_key(start=now, expiry=later)
    sas = generate_queue_sas(ACCOUNT, "jobs", user_delegation_key=key, permission="a", expiry=later)
    QueueClient(smalt.url("Queue"), "jobs", sas).send_message("a")


def test_a_delegation_sas_can_fix_headers_and_parameters(smalt, container):
    container.upload_blob("a", b"text")
    later = datetime.now(UTC) + timedelta(hours=1)
    key = BlobServiceClient(smalt.url(), Token(run("token").stdout)).get_user_delegation_key(datetime.now(UTC), later)
    fixed = {"request_headers": {"x-ms-client-request-id": "mine"}, "request_query_params": {"timeout": "5"}}
    sas = generate_blob_sas(ACCOUNT, "docs", "a", user_delegation_key=key, permission="r", expiry=later, **fixed)
    blob = BlobClient(smalt.url(), "docs", "a", credential=sas)
    assert blob.get_blob_properties(client_request_id="mine", timeout=5).size == 4
    with pytest.raises(ClientAuthenticationError):
        blob.get_blob_properties(client_request_id="mine", timeout=6)


def test_only_sound_tokens_are_accepted(smalt):
    def use(token):
        return list(BlobServiceClient(smalt.url(), Token(token), retry_total=0).list_containers())

    assert use(signed_by(PRIVATE_KEY)) == []
    with pytest.raises(HttpResponseError, match=f"The identity {USER} lacks"):
        use(signed_by(PRIVATE_KEY, groups=[]))
    header, _, signature = run("token").stdout.split(".")
    another_users = run("token", "--user", "another").stdout.split(".")[1]
    for token, cause in [
        (run("token", "--lifetime", "0s").stdout, "expired"),
        (f"{header}.{another_users}.{signature}", "Signature validation"),
        (run("token", env={"AZURITE_ACCOUNTS": f"{ACCOUNT}:a2V5"}).stdout, "Signature validation"),
        (signed_by(OTHER_KEY), "Signature validation"),
        (f"{encode(json.dumps({'alg': 'none'}).encode())}.{another_users}.", "Signature validation"),
    ]:
        with pytest.raises(ClientAuthenticationError, match=cause):
            use(token)


def test_a_token_of_another_tenant_is_refused(smalt, container):
    def delete(issuer, tenant):
        token = Token(signed_by(PRIVATE_KEY, issuer, tenant))
        BlobServiceClient(smalt.url(), token, retry_total=0).delete_container("docs")

    for issuer, tenant in [
        (f"https://sts.windows.net/{OTHER_TENANT}/", OTHER_TENANT),
        (f"https://login.microsoftonline.com/{OTHER_TENANT}/v2.0", TENANT),
        (f"https://sts.windows.net/{TENANT}/", OTHER_TENANT),
        ("https://sts.windows.net/00000000-0000-0000-0000-000000000000/", None),
    ]:
        with pytest.raises(ClientAuthenticationError, match="Issuer did not match"):
            delete(issuer, tenant)
    delete(f"https://login.microsoftonline.com/{TENANT}/v2.0", TENANT)


def test_a_key_set_needs_a_tenant_that_it_signs_for(tmp_path):
    flags = key_set(tmp_path, issuer=f"https://login.microsoftonline.com/{OTHER_TENANT}/v2.0")
    for tenant, cause in [("", "needs --tenant-id"), ("common", "is a GUID"), (TENANT, "no key for the tenant")]:
        refused = run("--in-memory", *FREE_PORTS, *flags, env={"SMALT_TENANT_ID": tenant})
        assert refused.returncode != 0 and cause in refused.stderr


def test_the_local_certificate_has_each_host_name(tmp_path):
    with Smalt("-l", tmp_path, "--tls", "--host-name=Storage.test", "--host-name", "b.test, 10.1.2.3") as smalt:
        context = ssl.create_default_context(cafile=tmp_path / "tls.smalt/authority.pem")
        for name in ("storage.test", f"{ACCOUNT}.blob.storage.test", "b.test", "10.1.2.3"):
            context.wrap_socket(socket.create_connection(("127.0.0.1", smalt.port())), server_hostname=name).close()
    assert "is not a host name" in run("--in-memory", *FREE_PORTS, "--host-name=*").stderr
