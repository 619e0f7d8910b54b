"""The C# tests in dotnet/, each against a server of its own. scripts/test-clients installs what they need."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ACCOUNT, ADMIN_TOKEN, BINARY, KEY, ROOT, Smalt, environment
from loopback import isolated

SOURCES = sorted((Path(__file__).parent / "dotnet").glob("*.cs"))
TESTS = [
    f"{source.stem}.{name}"
    for source in SOURCES
    if source.stem.endswith("Tests") and source.stem != "IdentityTests"
    for name in re.findall(r"^    public .*?(\w+)\(", source.read_text(), re.MULTILINE)
]
TOOLS = ROOT / "target/clients"
DOTNET = TOOLS / "conda/lib/dotnet"
ACCOUNTS = {
    ACCOUNT: "",
    "softdelete": "blob_soft_delete_days = 7\ncontainer_soft_delete_days = 7",
    "versioned": "versioning = true",
    "lake": "hierarchical_namespace = true\nblob_soft_delete_days = 7",
}


def dotnet(*arguments, under=(), **variables):
    variables |= {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "LD_LIBRARY_PATH": str(TOOLS / "conda/lib")}
    command = [*under, DOTNET / "dotnet", *arguments]
    done = subprocess.run(command, env=environment(variables), capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The suite, built by the compiler alone, so that nothing is fetched."""
    folder = shutil.copytree(TOOLS / "dotnet-libraries", tmp_path_factory.mktemp("dotnet"), dirs_exist_ok=True)
    [compiler] = DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll")
    libraries = [*DOTNET.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll"), *folder.glob("*.dll")]
    flags = ["-nologo", "-nostdlib", "-nullable:enable", "-warnaserror", "-debug:embedded", f"-out:{folder}/Suite.dll"]
    # These say that a library was built for an older one. Every project file silences them too.
    dotnet(compiler, *flags, "-nowarn:1701,1702", *(f"-reference:{library}" for library in libraries), *SOURCES)
    runtime = {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}
    (folder / "Suite.runtimeconfig.json").write_text(json.dumps(runtime))
    return folder / "Suite.dll"


@pytest.mark.parametrize("name", TESTS)
def test_dotnet(program, name, tmp_path):
    config = tmp_path / "smalt.toml"
    config.write_text("".join(f'[accounts.{each}]\nkeys = ["{KEY}"]\n{more}\n' for each, more in ACCOUNTS.items()))
    with Smalt("--location", tmp_path / "data", "--config", config, "--geo-lag=200ms", ADMIN_TOKEN) as smalt:
        ports = {f"{service.upper()}_PORT": str(smalt.port(service)) for service in smalt.origins}
        admin = {"SMALT_ADMIN_URL": smalt.admin_url, "SMALT_ADMIN_TOKEN": ADMIN_TOKEN.partition("=")[2]}
        dotnet(program, name, ACCOUNT_KEY=KEY, SMALT_BINARY=str(BINARY), **ports, **admin)


def test_dotnet_signs_in_as_a_managed_identity(program):
    flags = ["--config", ROOT / "examples/keyless/smalt.toml", "--identity=uploader", "--credential=managed"]
    dotnet(
        program, "IdentityTests.TheDefaultCredentialHasItsRoleAndNoMore", under=isolated(BINARY, "exec", *flags, "--")
    )
