"""Each program in examples/ has a bug that only the conditions in its docstring bring out, and a fix."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from harness import ADMIN_TOKEN, BINARY, ROOT, Smalt, environment

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


def passes(example, variant, conditions=()):
    is_rule = conditions[:1] == ["fault"]
    with Smalt("--in-memory", ADMIN_TOKEN, "--seed=1", *(() if is_rule else conditions)) as smalt:
        if is_rule:
            smalt.control(*conditions)
        variables = environment({"AZURE_STORAGE_CONNECTION_STRING": smalt.connection_string()})
        return subprocess.run([sys.executable, example, variant], env=variables, timeout=120).returncode == 0


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_the_bug_shows_only_on_a_bad_day_and_the_fix_holds(example):
    bad_day = shlex.split(re.search("Fails under: smalt (.*)", example.read_text())[1])
    assert passes(example, "buggy")
    assert not passes(example, "buggy", bad_day)
    assert passes(example, "fixed")
    assert passes(example, "fixed", bad_day)


@pytest.mark.parametrize(("name", "count"), [("album", 2), ("thumbnails", 3)])
def test_an_application_passes_under_the_command_in_its_tests(name, count):
    folder = ROOT / "examples" / name
    command = shlex.split(re.search("smalt exec .* pytest", next(folder.glob("test_*.py")).read_text())[0])
    path = os.pathsep.join([str(BINARY.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    # An installed wheel brings the plugin by itself.
    variables = {"PATH": path, "PYTHONPATH": str(ROOT / "python"), "PYTEST_PLUGINS": "smalt.pytest_plugin"}
    done = subprocess.run(command, cwd=folder, env=environment(variables), capture_output=True, text=True)
    assert (done.returncode, f"{count} passed" in done.stdout) == (0, True), done
