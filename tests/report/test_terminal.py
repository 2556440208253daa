import contextlib
import io
import re
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from pinproof.report.overview import Overview
from pinproof.report.terminal import show
from support.runs import ISSUE, cell, check, crossed, hostile, run, varied


class Screen(io.TextIOWrapper):
    def isatty(self):
        return self.is_terminal


@pytest.fixture
def shown(monkeypatch):
    def shown(document, baseline=None, *, terminal, encoding="utf-8", verbose=False):
        screen = Screen(io.BytesIO(), encoding, errors="backslashreplace")  # As cli.py configures stdout.
        screen.is_terminal = terminal
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", "60")
            patch.setattr(sys, "stdout", screen)
            show(Overview(document, baseline), Path("out"), verbose)
        text = screen.buffer.getvalue().decode()
        return re.sub("\x1b\\[[0-9;]*m", "", text) if terminal else text

    return shown


on_both = pytest.mark.parametrize("terminal", [False, True])


def test_verbose_has_a_line_for_each_cell(shown):
    lines = shown(varied(), terminal=False, verbose=True).split("\n\n")[1].splitlines()
    assert len(lines) == len(varied().results)
    assert "fail (known issue)  demo-py3.11-engine_2.1.0-lib_0.2.0-store_0.2.1: 1 check ran" in lines
    assert "pass                train-py3.11-lib_1.1-cuda (simulated CUDA): 1 check ran" in lines


@on_both
def test_with_nothing_unexpected_there_is_only_the_answer_and_the_grid(shown, terminal):
    known = [cell({"lib": str(n)}, check("fail", known=True, text=f"Error {n}")) for n in range(5)]
    text = shown(run(cell(), *known), terminal=terminal)
    assert text.startswith("Nothing unexpected.\n")
    assert ("K" in text, "--verbose" in text, "Error" in text, "demo-py3.11" in text) == (True, True, False, False)


def test_if_nothing_ran_the_reason_is_shown(shown):
    assert "the reason for conflict" in shown(run(cell(None, check("conflict"), bare=True)), terminal=False)


def test_a_finding_has_its_line_and_one_command_for_all_its_cells(shown):
    failing = [cell({"lib": str(n)}, check("fail", frames=["test_it.py:3", "train.py:7"])) for n in (2, 3)]
    text = shown(run(cell(), *failing), terminal=False)
    assert "  at train.py:7\n  demo: lib 2, 3\n  Since the nearest cell that passes, lib moved from 1.0 to 2.\n" in text
    assert text.count("reproduce: ") == 1


@on_both
def test_the_grid_is_drawn(shown, terminal):
    rows = [line.split() for line in shown(varied(), terminal=terminal).splitlines()]
    assert ["store", "0.2.1", "K", "≠"] in rows
    assert ["simulated", "CUDA", "!", "✓", "·", "·"] in rows


def test_a_wide_grid_fits_and_loses_no_cell(shown):
    results = crossed(20, 14)
    paragraphs = shown(run(*results), terminal=True).split("\n\n")
    lines = next(paragraph for paragraph in paragraphs if "✓" in paragraph).splitlines()
    assert max(map(len, lines)) <= 60
    assert sum(line.count("✓") for line in lines) == sum(result.outcome == "pass" for result in results)


@on_both
def test_each_failure_has_its_signature_link_log_and_whole_command(shown, terminal):
    text = shown(varied(), terminal=terminal, verbose=True)
    for result in varied().results:
        if result.signature:
            assert result.signature in text
            assert f"    reproduce: {result.reproduce}\n" in text
    assert f"upstream: {ISSUE.url}" in text
    assert "log: out/logs/a.log\n" in text
    assert "Error in 1 cell: The disk is full." in text
    assert "Conflict in 1 cell: the reason for conflict" in text


def test_the_last_line_counts_the_cache_and_owns_up_to_a_partial_run(shown):
    document = run(cell(cached=True), cell({"lib": "2"}), partial=True)
    last = shown(document, terminal=False).splitlines()[-1]
    assert last == "2 cells: 2 pass; 2 checks ran; 1 from the cache. Could not tell. This run is partial."


def test_changes_are_listed(shown):
    text = shown(run(cell(None, check("fail", text="Oops"))), run(cell()), terminal=False)
    assert "regressed: demo-py3.11-lib_1.0 test_a: passed before, fails now (Oops)" in text


@on_both
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_failure_text_stays_text(shown, terminal, encoding):
    text = shown(run(*hostile().results, *varied().results), run(), terminal=terminal, encoding=encoding)
    assert "[bold]x[/oops] \\x1b[31m" in text
    assert text.replace("\n", "").isprintable()
    assert not re.search(r"^\s*::|##\[", text, re.MULTILINE)


def test_a_reason_is_shown_beside_the_signature(shown):
    flaky = replace(check("flaky"), reason="1 fail, 2 pass in 3 runs")
    assert "store.load\n  1 fail, 2 pass in 3 runs\n" in shown(run(cell(None, flaky)), terminal=False)


def test_a_terminal_ends_with_the_grids_and_the_findings(shown):
    text = shown(varied(), terminal=True, verbose=True)
    assert text.rindex("Known issue in") < text.index("✓") < text.index("New failure in")


def test_a_note_that_several_targets_share_is_said_once(shown):
    document = run(*(cell(target=target, notes=["Mind the gap."]) for target in ("one", "two")))
    notes = [line for line in shown(document, terminal=False).splitlines() if line.startswith("Note")]
    assert notes == ["Note: one, two, in 2 cells: Mind the gap."]


@pytest.mark.parametrize(
    ("targets", "is_of_scenarios", "is_advised"),
    [(["a"], True, True), (["a", "b"], True, False), (["a"], False, False)],
)
def test_a_run_of_one_scenario_says_what_to_install(capsys, targets, is_of_scenarios, is_advised):
    show(Overview(run(*(cell(target=name) for name in targets)), is_of_scenarios=is_of_scenarios), None)
    assert ("--no-deps base==1.0 lib==1.0\n" in capsys.readouterr().out) == is_advised


def test_a_closed_pipe_is_not_taken_for_a_finding():
    class Closed(io.StringIO):
        def write(self, text):
            if text:
                raise BrokenPipeError

    with contextlib.redirect_stdout(Closed()), pytest.raises(BrokenPipeError):  # cli.py exits with 3 for this.
        show(Overview(varied()), None)
