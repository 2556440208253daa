"""`pinproof check` with no arguments, on a branch of a real git repository."""

import shutil

import pytest

from support.memory import InMemory

pytestmark = pytest.mark.slow

BUG = "raise ValueError('the bug')"
SETTINGS = "[tool.pinproof]\ntargets = ['job.py']\n"


def project(*dependencies):
    return f"[project]\nname = 'app'\nversion = '1'\ndependencies = {list(dependencies)}\n{SETTINGS}"


def lock(version, url="https://example.org/simple"):
    app = 'name = "app"\nversion = "1"\nsource = { virtual = "." }\ndependencies = [{ name = "lib" }]'
    lib = f'name = "lib"\nversion = "{version}"\nsource = {{ registry = "{url}" }}'
    return f"version = 1\n[[package]]\n{app}\n[[package]]\n{lib}\n"


@pytest.fixture
def branch(user, git):
    """Each file is one text, or its texts on main and on the branch. None stands for no file."""

    def branch(files):
        git(user.folder, "init", "-b", "main")
        for side in (0, 1):
            for name, texts in {"job.py": "import lib", "pyproject.toml": SETTINGS, **files}.items():
                text = texts if isinstance(texts, str) else texts[side]
                (user.folder / name).unlink(missing_ok=True) if text is None else user.write(name, text)
            git(user.folder, "add", ".")
            git(user.folder, "commit", "--allow-empty", "-m", "Update")
            git(user.folder, "checkout", "-B", "bump")
        return check(user)

    return branch


def check(user, *options):
    ran = user("check", "--json", *options)
    assert ran.code == {"safe": 0, "regressed": 1, "inconclusive": 3}.get(ran.json.get("verdict")), ran.stderr
    return ran.json | {"comment": (user.folder / "reports/latest/comment.md").read_text()}


def blamed(answer):
    return [f"{each['package']} {each['bad']}" for each in answer["culprits"]]


def test_a_real_suite_is_found_and_the_reports_stay_out_of_git(user, git, publish, branch):
    publish("lib", "def f(): return 1", "def f(): return 2")
    tests = "import lib\ndef test_it():\n    assert lib.f() == 1"
    answer = branch({"pyproject.toml": "", "requirements.txt": ("lib==1.0", "lib==2.0"), "tests/test_it.py": tests})
    assert (blamed(answer), answer["files"]) == (["lib 2.0"], ["requirements.txt"])
    assert "\n  - `assert lib.f() == 1`" in answer["comment"]
    assert git(user.folder, "status", "--porcelain") == ""
    shutil.copytree(user.folder / "reports/latest", user.folder / "reports/baseline")
    assert user("report", "reports/latest", "--out", "reports/mine").code == 1
    seen = git(user.folder, "ls-files", "--others", "--exclude-standard").split()
    assert {"reports/baseline/results.json", "reports/mine/results.json"} <= set(seen)


class TestInMemory(InMemory):
    @pytest.fixture(autouse=True)
    def releases(self, publish):
        publish("lib", "", "", BUG)
        publish("tool", "", "")

    def test_lists_that_agree_run_together_and_one_for_the_docs_is_named(self, index, branch):
        answer = branch(
            {
                "job.py": "import lib, tool",
                "requirements.txt": ("lib==1.0", "lib==2.0"),
                "requirements.in": ("lib<2", "lib<3"),
                "requirements-dev.txt": ("-r requirements.txt\ntool==1.0", "-r requirements.txt\ntool==2.0"),
                "docs/requirements.txt": ("lib==1.0", "lib==3.0"),
                "words.txt": ("lib", "tool"),
            }
        )
        assert (answer["verdict"], len(answer["files"])) == ("safe", 4)
        assert "docs/requirements.txt changed, and was not run" in " ".join(answer["notes"])
        assert {(job.packages["lib"], job.packages["tool"]) for job in index.ran} == {("1.0", "1.0"), ("2.0", "2.0")}

    def test_lists_that_contradict_each_other_both_run(self, branch):
        answer = branch({"deps/lowest.txt": ("lib==1.0", "lib==2.0"), "deps/newest.txt": ("lib==2.0", "lib==3.0")})
        assert blamed(answer) == ["lib 3.0"]

    @pytest.mark.parametrize(("cap", "culprits"), [("lib<3", []), ("lib<4", ["lib 3.0"])])
    def test_a_cap_runs_apart_from_its_lock_only_where_it_admits_more(self, index, branch, cap, culprits):
        answer = branch({"pyproject.toml": (project("lib<2"), project(cap)), "uv.lock": (lock("1.0"), lock("2.0"))})
        assert (answer["verdict"], blamed(answer)) == ("regressed" if culprits else "safe", culprits)
        assert any(job.id.endswith("head-2") for job in index.ran) == bool(culprits)

    def test_each_project_of_a_monorepo_runs_its_own_tests(self, user, branch):
        files = {"api/requirements.txt": ("lib==1.0", "lib==2.0"), "web/requirements.txt": ("tool==1.0", "tool==2.0")}
        files |= {"api/job.py": "import lib", "web/job.py": "import tool", "pyproject.toml": ""}
        assert branch(files | {"api/pyproject.toml": SETTINGS, "web/pyproject.toml": SETTINGS})["verdict"] == "safe"
        user.write("api/requirements.txt", "lib==3.0")
        assert [each["target"] for each in check(user)["regressions"]] == ["api/job"]

    @pytest.mark.parametrize("code", ["", "import lib, missing"])
    def test_one_projects_tests_prove_nothing_of_another(self, branch, code):
        files = {f"{name}/requirements.txt": ("lib==1.0", "lib==2.0") for name in ("api", "web")}
        files |= {"api/pyproject.toml": SETTINGS, "web/pyproject.toml": SETTINGS, "pyproject.toml": ""}
        assert branch(files | {"api/job.py": "import lib", "web/job.py": code})["verdict"] == "inconclusive"

    @pytest.mark.parametrize(
        ("files", "words"),
        [
            ({"cli/pyproject.toml": "[project]\nname = 'cli'", "cli/uv.lock": (lock("1.0"), lock("2.0"))}, "no tests"),
            ({"pixi.lock": ("environments:\npackages:\n", "environments:\npackages: []\n")}, "is a pixi.lock"),
        ],
    )
    def test_a_file_that_cannot_be_run_is_no_pass(self, branch, files, words):
        answer = branch({"requirements.txt": ("lib==1.0", "lib==2.0"), **files})
        assert (answer["verdict"], words in answer["comment"]) == ("inconclusive", True)

    def test_nothing_runs_if_no_pin_of_the_tests_changed(self, user, index, branch):
        answer = branch({"requirements.txt": ("lib==1.0", "# A note.\nlib==1.0"), "docs/requirements.txt": "tool==1.0"})
        assert (answer["verdict"], answer["files"]) == ("inconclusive", [])
        user.write("docs/requirements.txt", "tool==2.0")
        assert (check(user)["verdict"], index.ran) == ("inconclusive", [])

    def test_a_lock_that_replaces_a_list_is_compared_with_it(self, user, branch):
        assert blamed(branch({"requirements.txt": ("lib==2.0", None), "uv.lock": (None, lock("3.0"))})) == ["lib 3.0"]
        answer = check(user, "--base", "main", "--head", "uv.lock")
        assert (answer["verdict"], "has no such pin file" in answer["comment"]) == ("regressed", True)
