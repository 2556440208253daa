"""The command that the page gives for a real cell, copied in a real browser and run."""

import shlex
from urllib.parse import quote

import pytest

from pinproof.model.results import load
from pinproof.plan import project

pytestmark = pytest.mark.releases


@pytest.mark.parametrize(("scenario", "reads_files"), [("mario_memmap", False), ("saved_agents", True)])
def test_a_failing_cell_s_command_gives_that_failure(user, browser, scenario, reads_files):
    baseline = project.built_in().reports / "baseline"
    cells = (each for each in load(baseline).results if (each.target, each.profile) == (scenario, "default"))
    shown = next(each for each in cells if each.outcome == "fail" and (each.writer is not None) == reads_files)
    user("report", baseline, "--out", "page")
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.goto(f"{(user.folder / 'page/report.html').as_uri()}#cell={quote(shown.id)}")
        page.locator("dialog .copyable button").click()
        page.get_by_text("Copied").wait_for()
        program, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    again = next(each for each in user(*words, "--json").results if each["id"] == shown.id)
    if again["outcome"] == "unsupported" and not again["checks"]:
        pytest.skip(again["reason"])  # No wheels for this platform.
    assert (program, again["outcome"], again["signature"]) == ("pinproof", "fail", shown.signature)
