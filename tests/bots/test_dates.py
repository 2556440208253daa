"""`check` and `bump` take today's releases, and the old pins' date only where those hide what an update does."""

from datetime import UTC, datetime

import pytest

from support.memory import InMemory

BREAKS = "import base\nassert base.VERSION == '1.0', 'binary incompatibility'\n"
BUG = "raise ValueError('the bug')"
WENT_BACK = "Today's releases break both sides"


@pytest.fixture
def releases(user, index):
    """Publishes the sources as lib 1.0, 2.0 and so on. They need `base`, whose 2.0 comes out long after them."""

    def releases(*sources):
        index.publish("base", "1.0", date="2023-01-01")
        index.publish("base", "2.0", date="2025-01-01")
        for number, source in enumerate(sources, 1):
            index.publish("lib", f"{number}.0", source, date=f"2024-{number:02}-01", requires=["base"])
        user.write("old.txt", "lib==1.0")
        user.write("new.txt", "lib==2.0")
        user.write("job.py", "import lib")

    return releases


def check(user, *options, target="job.py"):
    answer = user("check", target, "--base", "old.txt", "--head", "new.txt", "--json", *options).json
    return answer["verdict"], " ".join(answer["notes"])


@pytest.mark.slow
def test_the_answer_and_the_results_give_the_date(user, releases):
    releases(BREAKS, BREAKS)
    verdict, notes = check(user)
    assert verdict == "safe"
    assert f"{WENT_BACK}, as they would a fresh install: AssertionError: binary incompatibility" in notes
    assert "compared as of 2024-01-08, the date of the old pins. Today brings base 2.0." in notes
    assert (user.folder / "reports/latest/results.json").read_text().count('"cutoff": "2024-01-08T12:00:00Z"') == 2

    user.write("job.py", "import base, contextlib\nwith contextlib.suppress(AssertionError): import lib")
    began = datetime.now(UTC).date()
    assert check(user)[1].partition("Unpinned packages were resolved as of ")[2][:10] >= began.isoformat()


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ("bisect", "--good", "lib==1.0", "--bad", "lib==2.0"),
        ("diff", "--base", "lib==1.0", "--head", "lib==2.0"),
        ("bounds", "--vary", "lib"),
    ],
)
def test_the_other_searches_give_their_dates_too(user, releases, words):
    releases("", "")
    said = " ".join(user(words[0], "job.py", *words[1:]).stdout.split())
    assert "Unpinned packages were resolved as of 2024-01-08 and 2024-02-08." in said


class TestLogic(InMemory):
    @pytest.mark.parametrize(
        ("old", "new", "verdict", "goes_back"),
        [
            pytest.param("", BREAKS, "regressed", False, id="only the new pins fail today"),
            pytest.param(BREAKS, "", "safe", False, id="the update mends it"),
            pytest.param(BREAKS, BREAKS + BUG, "regressed", True, id="today hides a regression"),
            pytest.param(BREAKS, BREAKS.replace("binary", "other"), "safe", True, id="both fail, each in its way"),
            pytest.param(BUG, BUG, "inconclusive", False, id="no date helps"),
        ],
    )
    def test_check(self, user, releases, old, new, verdict, goes_back):
        releases(old, new)
        found, notes = check(user)
        assert (found, WENT_BACK in notes) == (verdict, goes_back)

    def test_a_date_that_the_user_gave_is_kept(self, user, releases):
        releases(BREAKS, BREAKS)
        assert check(user, "--as-of", "today")[0] == "inconclusive"

    def test_what_only_the_new_pins_fail_today_is_not_cleared_by_the_old_date(self, user, releases):
        fails_today = "import base\ndef {}(): assert base.VERSION == '1.0'\n"
        releases(fails_today.format("f") + "def g(): pass", fails_today.format("f") + fails_today.format("g"))
        user.write("test_it.py", "import lib\ndef test_f(): lib.f()\ndef test_g(): lib.g()")
        assert check(user, target="test_it.py")[0] == "regressed"
        assert user("bump", "old.txt", "test_it.py", "--json").json["held"][0]["package"] == "lib"

    def test_bump_verifies_pins_on_the_old_date(self, user, releases):
        releases(BREAKS, BREAKS, BREAKS + BUG)
        ran = user("bump", "old.txt", "job.py", "--write")
        assert (user.folder / "old.txt").read_text() == "lib==2.0"
        assert WENT_BACK in ran.stdout
