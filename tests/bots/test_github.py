"""The Action, the workflows and the bots' examples, as far as they can be tried away from GitHub."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
SCHEMAS = {
    "github-actions": ["action.yml"],
    "github-workflows": [*ROOT.glob(".github/workflows/*.yml"), "examples/bots/check-pins.yml"],
    "renovate": ["examples/bots/renovate.json"],
    "dependabot": ["examples/bots/dependabot.yml"],
}


@pytest.mark.parametrize("schema", SCHEMAS)
def test_each_file_fits_its_schema(schema):
    words = [sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.{schema}", *SCHEMAS[schema]]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_the_action_checks_a_pull_request_in_a_shallow_clone(user, publish, git, cache, tmp_path, capfd, monkeypatch):
    monkeypatch.delenv("PINPROOF_DISK_BUDGET_GB", raising=False)
    publish("lib", "", "", "raise ValueError('the bug')")
    user.write("my job.py", "import lib")
    git(user.folder, "init")
    commits = []
    for version in ("1.0", "2.0", "3.0"):
        user.write("deps/pins $(x).txt", f"lib=={version}")
        git(user.folder, "add", ".")
        git(user.folder, "commit", "-m", f"Bump lib to {version}")
        commits.append(git(user.folder, "rev-parse", "HEAD"))
    git(tmp_path, "clone", "--depth=1", user.folder.as_uri(), "checkout")

    # What the Action's earlier steps leave: an installed pinproof and the cache.
    python = tmp_path / "temp/pinproof/bin/python"
    python.parent.mkdir(parents=True)
    # As in a container job, it starts only if it is told where its library is.
    finds_library = 'case "$LD_LIBRARY_PATH" in /tools/3.11/lib*) ;; *) exit 127 ;; esac'
    budget = tmp_path / "budget"
    python.write_text(
        f'#!/bin/sh\n{finds_library}\necho $PINPROOF_DISK_BUDGET_GB >"{budget}"\nexec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    (tmp_path / "temp/pinproof-cache").symlink_to(cache)
    (step,) = (each for each in YAML().load(ROOT / "action.yml")["runs"]["steps"] if each.get("id") == "check")

    def run(base, pins="deps/pins $(x).txt", fail_on=""):
        inputs = {"pins": pins, "targets": "'my job.py'", "base": base, "fail-on": fail_on, "arguments": "--jobs 1"}
        inputs["steps.python.outputs.python-path"] = "/tools/3.11/bin/python"
        files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        env = {name: inputs[text.strip("${} ").removeprefix("inputs.")] for name, text in step["env"].items()}
        env |= {**files, "RUNNER_TEMP": tmp_path / "temp", "UV_DEFAULT_INDEX": user.env["UV_DEFAULT_INDEX"]}
        words = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        code = subprocess.run(words, cwd=tmp_path / "checkout", env={**os.environ, **env}, check=False).returncode
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        return code, outputs, files["GITHUB_STEP_SUMMARY"].read_text()

    code, outputs, summary = run(commits[1])
    assert (code, outputs["verdict"]) == (1, "regressed")
    assert "Caused by lib 2.0" in summary
    assert float(budget.read_text()) <= 7
    assert {"comment.md", "results.json", "report.html"} <= set(os.listdir(outputs["reports"]))

    code, outputs, summary = run(commits[1], pins="absent.txt")
    assert (code, outputs["verdict"], "no verdict" in summary) == (2, "", True)

    git(tmp_path / "checkout", "checkout", commits[1])
    code, outputs, _ = run(commits[0])
    assert (code, outputs["verdict"]) == (0, "safe")
    assert run(commits[0], fail_on="colour")[0] == 2
    assert "'colour' is no kind of difference" in capfd.readouterr().err

    git(tmp_path / "checkout", "mv", "deps/pins $(x).txt", "renamed.txt")
    code, outputs, _ = run(commits[0], pins="renamed.txt")
    assert (code, outputs["verdict"], "no such pin file" in capfd.readouterr().out) == (0, "safe", True)
