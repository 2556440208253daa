import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from pinproof.model.results import load
from pinproof.plan import project
from pinproof.report import advice_text, markdown
from pinproof.report.blocks import outline
from pinproof.report.install_command import install_command
from pinproof.report.overview import Overview
from support.runs import cell, check, run
from support.user import PYTHON

KNOWN = check("fail", "test_b", known=True)
BASELINE = project.built_in().reports / "baseline"


def offers(*results):
    return [[offer.result for offer in each.offers] for each in Overview(run(*results)).advice["demo"]]


def said(view, target="demo"):
    return [str(line) for _, line in outline([*advice_text.blocks(view.advice[target])])]


def lines(*results):
    return said(Overview(run(*results)))


def test_each_device_gets_the_newest_plain_cell_that_passed():
    cpu, simulated = cell({"lib": "0.10"}), cell({"lib": "0.9"}, device="simulated")
    others = [
        cell({"lib": "0.9"}),
        cell({"lib": "0.10"}, KNOWN, device="simulated"),
        cell({"lib": "0.11"}, check(), check(name="test_c"), KNOWN),
        cell({"lib": "0.12"}, check(), check("error", "test_b")),
        cell({"lib": "0.13"}, writer={"lib": "0.9"}),
    ]
    assert offers(cpu, simulated, *others) == [[cpu], [simulated]]


def test_the_cell_that_passed_most_comes_first_and_a_newer_one_says_what_it_left_out():
    whole = [check(), check(name="game.py::test_play"), check(name="test_gone")]
    partly = [check(), check("unsupported", "game.py", text="needs game")]
    # More corners are no more of the workflow.
    corners = [check(name=f"test_corner_{n}", corner=True) for n in range(5)]
    cells = [cell({"lib": "1"}, *whole), cell({"lib": "2"}, *whole)]
    cells += [cell({"lib": "3"}, *partly, *corners), cell({"lib": "4"}, *partly)]
    assert [line for line in lines(*cells) if not line.startswith("uv ")] == [
        "CPU: lib 2",
        "Passes 3 checks on Python 3.11.",
        "CPU, newer but less tested: lib 4",
        "Passes 1 check on Python 3.11.",
        "Skipped, and so not known to work: game.py (needs game), test_gone.",
    ]


def test_nothing_is_recommended_if_nothing_passed():
    assert lines(cell(None, check("unsupported"))) == ["CPU: No cell passes."]


def test_a_package_that_only_other_cells_pin_is_named_too():
    newest = cell({"lib": "2"}, packages={"lib": "2", "store": "2.5", "helper": "1"})
    assert lines(cell({"lib": "1", "store": "1"}), newest)[0] == "CPU: lib 2, store 2.5"


def test_versions_are_never_recommended_without_the_places_where_they_fail():
    elsewhere = {
        "Fails with extra 5 installed too: test_b.": cell({"lib": "2", "extra": "5"}, check(), KNOWN),
        "Fails on Python 3.13.": cell({"lib": "2"}, check("crash"), python="3.13", bare=True),
        "Fails on saved files of some versions: test_b.": cell({"lib": "2"}, KNOWN, writer={"lib": "1"}),
        "Fails in other: test_b.": cell({"lib": "2"}, KNOWN, target="other"),
    }
    unrelated = [cell({"lib": "1"}, KNOWN), cell({"else": "1"}, KNOWN, target="third")]
    view = Overview(run(cell({"lib": "2"}), *elsewhere.values(), *unrelated))
    (offer,) = advice_text.blocks(view.advice["demo"])
    assert {str(line): line.parts[0].result for line in offer.details[2:]} == elsewhere


def test_each_package_is_installed_from_where_it_came_and_one_s_own_from_nowhere():
    sources = {
        "corp": "https://corp.invalid/simple",
        "flat": "https://flat.invalid",
        "git": "git+https://g.invalid/g@1a",
    }
    kinds = {"corp": "index", "flat": "find-links", "git": "url", "mine": "folder"}
    result = cell(packages=dict.fromkeys([*kinds, "lib"], "1.0"), sources=sources, source_kinds=kinds)
    steps = [shlex.split(step)[6:] for step in install_command(result, kinds).split(" && ")[1:]]
    assert steps == [
        ["git @ git+https://g.invalid/g@1a", "lib==1.0"],
        ["--default-index", sources["corp"], "corp==1.0"],
        ["--no-index", "--find-links", sources["flat"], "flat==1.0"],
    ]
    assert "Then install your own mine there, also with --no-deps." in lines(result)


def test_results_that_cannot_tell_one_s_own_package_from_a_release_get_no_command():
    assert not any("uv " in line for line in lines(cell(source_kinds=None)))


def test_a_faulty_manifest_elsewhere_is_named_in_place_of_the_warnings(tmp_path, monkeypatch):
    (tmp_path / "scenarios/broken").mkdir(parents=True)
    (tmp_path / "scenarios/broken/scenario.toml").write_text("titel = 1")
    monkeypatch.chdir(tmp_path)
    assert re.match("These versions could not be looked up for warnings: .*titel", lines(cell())[-1])


@pytest.fixture(scope="module")
def baseline():
    return Overview(load(BASELINE))


@pytest.mark.parametrize(("scenario", "needs"), [("mario_memmap", "nes-py=="), ("catframes_buffer", "dm-control==")])
def test_the_baseline_advises_the_real_game_and_cartpole(baseline, scenario, needs):
    advised, newer = (line for line in said(baseline, scenario) if line.startswith("uv "))
    assert (needs in advised, needs in newer) == (True, False)


def test_cloning_on_cuda_carries_the_warning_from_another_scenario(baseline):
    warning = "An error in imitation_data: imitation pickles whole objects"
    _, on_cuda = "\n".join(said(baseline, "bc_device")).split("simulated CUDA: ")
    assert warning in on_cuda
    assert "Fails " not in on_cuda


def test_the_committed_report_has_every_command_and_known_issue_of_its_results(baseline):
    commands = {line for target in baseline.advice for line in said(baseline, target) if line.startswith("uv ")}
    for text in ((BASELINE / "report.md").read_text(), markdown.render(baseline)):
        assert set(re.findall("`(uv venv .*)`", text)) == commands
        assert text.count("**Known issue in ") == sum(each.mark.key == "known" for each in baseline.causes)


@pytest.mark.slow
def test_the_copied_command_gives_the_cell_s_environment_after_later_releases(user, index, new_index, publish):
    private = new_index()
    private.publish("acme", "1.0", "OURS = True")
    index.publish("acme", "1.0", "OURS = False")
    publish("helper", "")
    publish("lib", {"source": "import helper, pluggy", "requires": ["helper"]})
    user.write("scenarios/play/scenario.toml", 'dependencies = ["acme"]\n[[matrix]]\npins = { lib = "1.0" }')
    user.write("scenarios/play/test_play.py", "import acme, lib\ndef test_play(): assert acme.OURS")
    issue = 'when = { helper = "<2" }\ncheck = "*"\nsignature = "Oops"\n'
    issue += 'url = "https://example.org/1"\nnote = "It drops rows."'
    user.write("scenarios/other/scenario.toml", f'dependencies = ["helper"]\n[[known_issues]]\n{issue}')
    user.write("scenarios/other/test_other.py", "def test_other(): pass")
    ran = user("run", "play", "--index", private.url)
    assert ran.code == 0, ran.stdout + ran.stderr
    (command,) = re.findall("uv venv .*", ran.stdout)
    reports = [(user.folder / "reports/latest" / name).read_text() for name in ("report.md", "report.html")]
    for text in (ran.stdout, reports[0], reports[1].replace("&amp;", "&")):
        assert command in text
        assert "An error in other: It drops rows." in text
    assert index.url not in command

    index.publish("helper", "2.0", "raise ImportError", date="2024-01-02")
    shell = os.environ | {"PATH": f"{Path(find_uv_bin()).parent}:{os.environ['PATH']}", "PYTHONPATH": ""}
    shell |= {"UV_DEFAULT_INDEX": index.url, "UV_NO_CACHE": "1"}
    try_it = "tested-env/bin/python -c 'import acme, lib; assert acme.OURS' && uv pip list --format json -p tested-env"
    listed = subprocess.check_output(f"{command} && {try_it}", shell=True, cwd=user.folder, env=shell)
    assert f"--python {PYTHON} " in command
    assert {each["name"] for each in json.loads(listed)} == {"acme", "helper", "lib", "pluggy"}
