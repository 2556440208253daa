"""A release that the user's settings keep out is neither downloaded nor run, unless the user has pinned it."""

from datetime import UTC, date, datetime, timedelta

import pytest

from pinproof.base.cooldown import parse_limit
from pinproof.base.errors import InputError
from pinproof.project import cooldowns
from pinproof.project.files import ProjectFiles
from pinproof.project.uv_layers import UvLayers
from pinproof.rewriting.cooldowns import of_file
from pinproof.rewriting.saved import SavedFile
from support.locking import pins_of, shell, with_own_uv
from support.memory import InMemory
from support.sources import asked, passed, publish_source, source_project

WEEK, RECENTLY = timedelta(7), str(date.today() - timedelta(2))
PROJECT = '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.9"\ndependencies = ["lib"]\n'
COOLDOWN = 'exclude-newer = "7 days"'


def publish_lib(index):
    for version, day in (("1.0", "2024-01-01"), ("2.0", "2024-02-01"), ("3.0", RECENTLY), ("4.0", RECENTLY)):
        index.publish("lib", version, date=day)


@pytest.fixture
def home(user, monkeypatch):
    """Gives this process the user's variables and folder."""
    for name, value in user.env.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(user.folder)


@pytest.mark.parametrize("text", ["7 days", "1 week", "P7D", "PT168H", "P6DT24H", "7d", "1w", "6 days, 24 hours ago"])
def test_an_age_is_read_in_every_tools_spelling(text):
    assert parse_limit(text, "here") == WEEK


def test_a_date_is_read_as_its_tool_does_and_nonsense_is_refused():
    assert parse_limit("2024-01-01", "here", zone=UTC) == datetime(2024, 1, 1, tzinfo=UTC)
    assert parse_limit("2024-01-01", "here", zone=UTC, whole_day=True) == datetime(2024, 1, 2, tzinfo=UTC)
    assert parse_limit("2024-01-01T03:00:00+02:00", "here") == datetime(2024, 1, 1, 1, tzinfo=UTC)
    for text in ("P1M", "3 months", "soon", "9999999 weeks", ""):
        with pytest.raises(InputError, match=r"here: .* is neither a date"):
            parse_limit(text, "here")


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({"pyproject.toml": f"[tool.uv]\n{COOLDOWN}"}, {}),
        ({"pyproject.toml": f"[tool.uv.pip]\n{COOLDOWN}"}, {}),
        ({"pyproject.toml": '[tool.uv]\nexclude-newer = "1 day"', "uv.toml": COOLDOWN}, {}),
        ({"../uv.toml": COOLDOWN}, {}),
        ({"../home/uv/uv.toml": COOLDOWN}, {}),
        ({"uv.toml": 'exclude-newer = "1 day"'}, {"UV_EXCLUDE_NEWER": "P7D"}),
        ({}, {"PIP_UPLOADED_PRIOR_TO": "P7D"}),
        ({"my.conf": "[install]\nuploaded-prior-to = P7D"}, {"PIP_CONFIG_FILE": "my.conf"}),
        ({"pyproject.toml": '[tool.pip-tools]\nuploaded-prior-to = "P7D"'}, {}),
        ({"poetry.toml": "[solver]\nmin-release-age = 7"}, {}),
        ({"poetry.lock": "", "../home/pypoetry/config.toml": "solver.min-release-age = 7"}, {}),
        ({"poetry.lock": ""}, {"POETRY_SOLVER_MIN_RELEASE_AGE": "7"}),
        ({"pyproject.toml": '[tool.pdm.resolution]\nexclude-newer = "7d"'}, {}),
        ({"pdm.toml": '[strategy]\nexclude-newer = "1w"'}, {}),
        ({"Pipfile": '[pipenv]\ncool-down-period = "7d"'}, {}),
        ({"pins.txt": "# the following command:\n#    uv pip compile --exclude-newer 7 days a.in\n"}, {}),
        ({"pins.txt": "# the following command:\n#\n#    pip-compile --uploaded-prior-to=P7D\n"}, {}),
        ({"pins.txt": '[options]\nexclude-newer = "0001-01-01T00:00:00Z"\nexclude-newer-span = "P1W"'}, {}),
    ],
)
def test_a_cooldown_is_found_wherever_its_tool_takes_it_from(user, home, monkeypatch, files, variables):
    for name, text in {"pins.txt": "", **files}.items():
        user.write(name, text)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert [each.general for each in of_file(SavedFile.read(user.folder / "pins.txt"), None)] == [WEEK]


def test_a_cooldown_that_is_lifted_or_for_another_tool_or_project_does_not_count(user, home, monkeypatch):
    user.write("../home/uv/uv.toml", COOLDOWN)
    user.write("pyproject.toml", "[tool.uv]\nexclude-newer = false")
    monkeypatch.setenv("POETRY_SOLVER_MIN_RELEASE_AGE", "7")
    own = ProjectFiles.read(user.folder)
    assert cooldowns.find(own, UvLayers(own)) == ()
    user.write("pyproject.toml", '[tool.uv]\nexclude-newer = "1 day"')
    assert [each.general for each in cooldowns.find(None, UvLayers(None))] == [WEEK]


class TestSearches(InMemory):
    @pytest.mark.parametrize(
        ("settings", "newest"),
        [
            (COOLDOWN, "2.0"),
            ('exclude-newer = "2024-01-15"', "1.0"),
            ('exclude-newer-package = { LIB = "P7D" }', "2.0"),
            (f"{COOLDOWN}\nexclude-newer-package = {{ lib = false }}", "4.0"),
        ],
    )
    def test_bump_runs_no_release_that_is_kept_out(self, user, index, settings, newest):
        publish_lib(index)
        user.write("uv.toml", settings)
        ran = user("bump", pins := user.write("pins.txt", "lib==1.0"), user.write("job.py", "import lib"), "--write")
        assert (ran.code, pins.read_text()) == (0, f"lib=={newest}")
        assert max(job.packages["lib"] for job in index.ran) == newest
        assert ("lib 4.0 was not tried, since exclude-newer in uv.toml keeps" in ran.stdout) == (newest != "4.0")

    def test_a_bisection_runs_the_ends_that_it_was_given_and_nothing_recent_between(self, user, index):
        publish_lib(index)
        user.write("uv.toml", COOLDOWN)
        user.write("job.py", "import lib\nassert lib.VERSION < '4'")
        user("bisect", "job.py", "--good", "lib==1.0", "--bad", "lib==4.0")
        assert {job.packages["lib"] for job in index.ran} == {"1.0", "2.0", "4.0"}


@pytest.mark.slow
@pytest.mark.parametrize("is_stated", [True, False])
def test_bump_writes_a_uv_lock_under_its_cooldown(user, index, tmp_path, is_stated):
    publish_lib(index)
    user.write("pyproject.toml", PROJECT + f"[tool.uv]\n{COOLDOWN}" * is_stated)
    shell(with_own_uv(user, tmp_path), "uv lock -P lib==1.0" + " --exclude-newer P7D" * (not is_stated))
    ran = user("bump", "uv.lock", user.write("job.py", "import lib"), "--write")
    assert (ran.code, pins_of(user, "uv.lock")) == (0, {"lib": "2.0"}), ran.stdout + ran.stderr
    assert 'exclude-newer-span = "P7D"' in (user.folder / "uv.lock").read_text()
    assert not asked(index, "lib-3.0")
    assert not asked(index, "lib-4.0")


@pytest.mark.slow
def test_what_is_open_stays_behind_the_cooldown_and_a_pin_lets_in_only_its_own_release(user, index):
    publish_lib(index)
    publish_source(index, "built", source_project("built", "import lib; FOUND = lib.VERSION", needs=["lib"]))
    user.write("uv.toml", COOLDOWN)
    user.script("job.py", "import lib, built\nassert built.FOUND == '2.0'", "lib", "built")
    result = passed(user.run("job.py"))
    assert result["packages"]["lib"] == "2.0"
    assert "Unless pinned, releases younger than 7 days are kept out, by exclude-newer in uv.toml." in result["notes"]
    assert [*user.run("job.py", "--pin", "lib>=2").by("lib")] == ["2.0"]
    assert "is left with no release, since exclude-newer" in user.run("job.py", "--pin", "lib>=3").stderr
    assert not asked(index, "lib-3.0")
    assert passed(user.run("job.py", "--pin", "lib==3.0"))["packages"]["lib"] == "3.0"
    assert not asked(index, "lib-4.0")


@pytest.mark.slow
def test_a_locked_version_is_kept_and_does_not_move_into_the_cooldown(user, index):
    publish_lib(index)
    index.publish("other", "1.0", requires=["lib!=3.0"])
    user.write("pyproject.toml", f"{PROJECT}[tool.uv]\n{COOLDOWN}")
    user.write("requirements.txt", "lib==3.0")
    user.write("job.py", "import lib")
    assert passed(user.run("job.py"))["packages"]["lib"] == "3.0"
    assert passed(user.run("job.py", "--with", "other"))["packages"]["lib"] == "2.0"
    assert not asked(index, "lib-4.0")


@pytest.mark.slow
def test_an_index_without_upload_times_is_treated_as_each_tool_treats_it(user, index, new_index):
    private = new_index(dated=False)
    private.publish("acme", "1.0", requires=["lib"])
    publish_lib(index)
    user.script("job.py", "import acme", "acme")
    table = f'[[index]]\nurl = "{private.url}"'
    user.write("uv.toml", f"{COOLDOWN}\n{table}")
    assert "exclude-newer in uv.toml cannot be applied" in user.run("job.py").only["reason"]
    user.write("uv.toml", f"{COOLDOWN}\n{table}\nexclude-newer = false")
    assert passed(user.run("job.py"))["packages"] == {"acme": "1.0", "lib": "2.0"}
    user.write("uv.toml", table)
    user.write("poetry.toml", "solver.min-release-age = 7")
    assert passed(user.run("job.py"))["packages"] == {"acme": "1.0", "lib": "2.0"}
