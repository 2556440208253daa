import io
import re
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from pinproof.report.terminal import show
from support.runs import ISSUE, cell, check, crossed, hostile, run, varied


class Screen(io.TextIOWrapper):
    def isatty(self):
        return self.is_terminal


@pytest.fixture
def shown(monkeypatch):
    def shown(document, baseline=None, *, terminal, encoding="utf-8"):
        screen = Screen(io.BytesIO(), encoding, errors="backslashreplace")  # As cli.py configures stdout.
        screen.is_terminal = terminal
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", "60")
            patch.setattr(sys, "stdout", screen)
            show(document, Path("out"), baseline)
        text = screen.buffer.getvalue().decode()
        return re.sub("\x1b\\[[0-9;]*m", "", text) if terminal else text

    return shown


on_both = pytest.mark.parametrize("terminal", [False, True])


def test_a_pipe_gets_one_plain_line_a_cell(shown):
    lines = shown(varied(), terminal=False).split("\n\n")[0].splitlines()
    assert len(lines) == len(varied().results)
    assert "fail (known issue)  demo-py3.11-engine_2.1.0-lib_0.2.0-store_0.2.1" in lines
    assert "pass                train-py3.11-lib_1.1-cuda (simulated CUDA)" in lines


def test_a_terminal_gets_the_grid(shown):
    rows = [line.split() for line in shown(varied(), terminal=True).splitlines()]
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
    text = shown(varied(), terminal=terminal)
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
    assert last == "2 cells: 2 pass; 1 from the cache. Could not tell. This run is partial."


def test_changes_are_listed(shown):
    text = shown(run(cell(None, check("fail", text="Oops"))), run(cell()), terminal=False)
    assert "regressed: demo-py3.11-lib_1.0 test_a: was pass; now fail (Oops)" in text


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
    text = shown(varied(), terminal=True)
    assert text.rindex("Known issue in") < text.index("✓") < text.index("New failure in")
