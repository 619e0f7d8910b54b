"""The local authority, and the variables that make clients trust it."""

import json
import re
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

from harness import ACCOUNT, ADMIN_TOKEN, Smalt, run

VARIABLES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]


def is_served_as(smalt, name, authority, service="Blob"):
    context = ssl.create_default_context(cafile=authority)
    with socket.create_connection(("127.0.0.1", smalt.port(service))) as connection:
        try:
            context.wrap_socket(connection, server_hostname=name).close()
        except ssl.SSLCertVerificationError:
            return False
    return True


def trusted_by(file):
    return {"".join(found.split()) for found in re.findall("BEGIN CERTIFICATE-+([^-]+)", Path(file).read_text())}


def certify(subject, key, issuer, issuers_key, extension):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    return builder.add_extension(extension, critical=True).sign(issuers_key, hashes.SHA256()).public_bytes(Encoding.PEM)


def make_unconstrained(folder):
    """An authority as the first release made it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Smalt local authority")
    folder.mkdir(parents=True)
    private = key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "authority.key").write_bytes(private)
    (folder / "authority.pem").write_bytes(certify(name, key, name, key, x509.BasicConstraints(True, 0)))
    return folder / "authority.pem"


def test_every_port_speaks_both_and_the_authority_is_made_at_first_need(tmp_path):
    with Smalt("--location", tmp_path, "--host-name=storage.test") as smalt:
        smalt.blobs().create_container("docs")
        assert not (tmp_path / "tls.smalt").exists()
        ssl.get_server_certificate(("127.0.0.1", smalt.port()))
        authority = tmp_path / "tls.smalt/authority.pem"
        assert all(is_served_as(smalt, "127.0.0.1", authority, service) for service in smalt.origins)
        own = ["localhost", "smalt", socket.gethostname(), "later.queue.localhost", "later-secondary.dfs.storage.test"]
        assert [name for name in [*own, "example.com"] if is_served_as(smalt, name, authority)] == own


@pytest.mark.parametrize(
    ("name", "is_trusted"),
    [
        (x509.DNSName("a.b.localhost"), True),
        (x509.IPAddress(ip_address("192.168.1.2")), True),
        (x509.DNSName("example.com"), False),
        (x509.DNSName("under.smalt"), False),
        (x509.IPAddress(ip_address("192.0.2.200")), False),
    ],
)
def test_the_authoritys_key_can_vouch_for_no_other_site(tmp_path, name, is_trusted):
    authority = Path(run("authority", "--location", tmp_path).stdout.strip())
    key = serialization.load_pem_private_key(authority.with_suffix(".key").read_bytes(), None)
    issuer = x509.load_pem_x509_certificate(authority.read_bytes()).subject
    subject = x509.Name.from_rfc4514_string("O=test")
    (tmp_path / "made.pem").write_bytes(certify(subject, key, issuer, key, x509.SubjectAlternativeName([name])))
    checked = subprocess.run(["openssl", "verify", "-CAfile", authority, tmp_path / "made.pem"], capture_output=True)
    assert (checked.returncode == 0, b"subtree violation" in checked.stderr) == (is_trusted, not is_trusted)


def test_a_new_name_needs_a_new_authority_and_that_needs_a_command(tmp_path):
    authority = Path(run("authority", "--location", tmp_path).stdout.strip())
    first = authority.read_text()
    with (
        (tmp_path / "log").open("w") as log,
        Smalt("-l", tmp_path, "--host-name=new.test", stderr=log.fileno()) as smalt,
    ):
        assert is_served_as(smalt, "localhost", authority) and not is_served_as(smalt, "new.test", authority)
        assert "stop it first" in run("authority", "--replace", "--location", tmp_path).stderr
    assert "made without new.test" in (tmp_path / "log").read_text() and authority.read_text() == first
    assert run("authority", "--replace", "--location", tmp_path, "--host-name=new.test").returncode == 0
    with Smalt("-l", tmp_path, "--host-name=new.test") as smalt:
        assert is_served_as(smalt, f"{ACCOUNT}.blob.new.test", authority)


def test_an_unconstrained_authority_is_kept_and_used_only_under_tls(tmp_path):
    old = make_unconstrained(tmp_path / "tls.smalt")
    before = old.read_text()
    with Smalt("--location", tmp_path, ADMIN_TOKEN) as smalt:
        trusted = json.loads(smalt.control("env", "--json"))["SSL_CERT_FILE"]
        assert is_served_as(smalt, "localhost", trusted) and not is_served_as(smalt, "localhost", old)
        assert before not in Path(trusted).read_text()
    with Smalt("--location", tmp_path, "--tls", "--host-name=any.test") as smalt:
        assert is_served_as(smalt, "any.test", old) and old.read_text() == before


def test_the_variables_add_to_what_was_trusted_and_outlast_the_server(tmp_path):
    own = {name: make_unconstrained(tmp_path / name) for name in VARIABLES}
    with Smalt("--in-memory", ADMIN_TOKEN) as smalt:
        asked = ["env", "--json", "--admin-url", smalt.admin_url, ADMIN_TOKEN]
        printed = json.loads(run(*asked, env={name: str(file) for name, file in own.items()}).stdout)
        [bundle] = {printed[name] for name in VARIABLES}
        assert is_served_as(smalt, "localhost", bundle)
        assert json.loads(run(*asked, env=dict.fromkeys(VARIABLES, bundle)).stdout) == printed
    for file in [*own.values(), "/etc/ssl/certs/ca-certificates.crt"]:
        assert trusted_by(bundle) >= trusted_by(file)


@pytest.mark.parametrize("where", ["--in-memory", "--location=data"])
def test_commands_trust_the_certificate_that_their_server_was_given(tmp_path, monkeypatch, where):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=elsewhere")
    private = key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "own.key").write_bytes(private)
    (tmp_path / "own.pem").write_bytes(certify(name, key, name, key, x509.BasicConstraints(True, 0)))
    monkeypatch.chdir(tmp_path)
    with Smalt(where, "--cert=own.pem", "--key=own.key"):
        assert "IDENTITY_ENDPOINT='https://" in run("env").stdout
