"""Packages from git or a URL, wherever a requirement can stand."""

import hashlib
import io
import tarfile

import pytest

from pinproof.base import direct_url
from pinproof.base.errors import InputError
from support.index import File, build_wheel
from support.user import REUSABLE

WORKS, BROKEN = "def answer(): return 42", "def answer(): return 0"
JOB = "import lib\nassert lib.answer() == 42"
PROJECT = '[project]\nname = "mine"\nversion = "1"\n'


@pytest.fixture
def lib(new_repository, index, user):
    """Its tag v1 works and its main branch does not. The index has a namesake that would pass."""
    repository = new_repository()
    repository.good, repository.bad = repository.commit(WORKS, tag="v1"), repository.commit(BROKEN)
    index.publish("lib", "1.0", WORKS)
    user.write("job.py", JOB)
    return repository


def source_of(result):
    (note,) = [note for note in result["notes"] if note.startswith("lib 1.0 comes from ")]
    return note.split()[-1]


def asked_for_lib(index):
    return [path for path in index.requests if "/lib" in path]


def everything_in(*folders):
    return b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())


class TestAddresses:
    @pytest.mark.parametrize(
        ("text", "shown"),
        [
            ("git+https://me:secret@example.org/a.git@v1#egg=a", "git+https://example.org/a.git@v1"),
            ("git+https://token@example.org/a#subdirectory=./b/c/", "git+https://example.org/a#subdirectory=b/c"),
            ("git+ssh://git:secret@example.org:22/a@feature/x", "git+ssh://git@example.org:22/a@feature/x"),
            ("git+file:///a@b%23c", "git+file:///a@b%23c"),
            ("https://example.org/a@1.zip?token=secret#sha256=AB", "https://example.org/a@1.zip#sha256=ab"),
            (
                direct_url.of_git("git@example.org:a/b.git", "v1", "c"),
                "git+ssh://git@example.org/a/b.git@v1#subdirectory=c",
            ),
        ],
    )
    def test_what_is_shown_has_no_secret_and_reads_back_the_same(self, text, shown):
        url = direct_url.parse(text, "here")
        assert str(url) == shown
        assert direct_url.parse(shown, "here") == url
        assert "secret" not in repr(url)

    @pytest.mark.parametrize(
        "text",
        [
            "git+https://me:secret/more@example.org/a",
            "git+https://me:secret@example.org/a@--all",
            "git+https://me:secret@example.org/a#subdirectory=../b",
            "hg+https://me:secret@example.org/a",
            "git+https:///a",
        ],
    )
    def test_a_faulty_one_is_refused_without_its_password(self, text):
        with pytest.raises(InputError, match=r"^here: ") as error:
            direct_url.parse(text, "here")
        assert "secret" not in str(error.value)


class TestGit:
    @pytest.mark.slow
    def test_each_revision_is_its_commit_and_never_the_namesake(self, user, index, lib):
        for revision, commit in (("@v1", lib.good), ("", lib.bad), ("@main", lib.bad), (f"@{lib.good[:8]}", lib.good)):
            result = user.run("job.py", "--with", "lib", "--with", f"lib @ {lib.url}{revision}").only
            assert (result["outcome"], source_of(result)) == (
                "pass" if commit == lib.good else "fail",
                f"{lib.url}@{commit}",
            )
        assert not asked_for_lib(index)

    @pytest.mark.slow
    def test_a_commit_is_built_once_and_a_moved_branch_runs_again(self, user, lib, tmp_path):
        builds = tmp_path / "builds"
        lib.commit(WORKS, files={"build.py": f"open({str(builds)!r}, 'a').write('x')"})
        user.script("job.py", JOB, settings=REUSABLE)
        assert [user.run("job.py", "--with", lib.url).only["cached"] for _ in range(2)] == [False, True]
        assert builds.read_text() == "x"
        lib.commit(BROKEN)
        assert user.run("job.py", "--with", lib.url).only["outcome"] == "fail"

    def test_a_commit_that_is_on_no_branch(self, user, lib, git_server):
        commit = lib.commit(WORKS)
        lib.git("update-ref", "refs/pull/7/head", commit)
        lib.git("reset", "--hard", lib.bad)
        url = git_server.url(lib)
        assert source_of(user.run("job.py", "--with", f"{url}@refs/pull/7/head").only).endswith(commit)
        assert "Did you mean 'main'?" in user("run", "job.py", "--with", f"{url}@mian").stderr

    def test_a_commit_with_a_file_that_the_clone_lacks_is_not_built(self, user, lib):
        lib.commit(WORKS, files={"lib/data.py": "# A partial clone lacks this."})
        name = lib.git("rev-parse", "HEAD:lib/data.py")
        (lib.folder / ".git/objects" / name[:2] / name[2:]).unlink()
        assert "1 of its files are missing" in user.run("job.py", "--with", f"lib @ {lib.url}").only["reason"]

    def test_a_linked_worktree_with_a_submodule(self, user, lib, new_repository, git_server, tmp_path):
        part = new_repository("part")
        part.commit(files={"inner.py": WORKS})
        lib.git("worktree", "add", "-q", tmp_path / "linked")
        lib.git("submodule", "add", "-q", git_server.url(part).removeprefix("git+"), "lib/part")
        commit = lib.commit("from lib.part.inner import *")
        wanted = f"lib @ git+{(tmp_path / 'linked').as_uri()}@{commit}"
        assert user.run("job.py", "--with", wanted).only["outcome"] == "pass"

    def test_a_subdirectory_with_extras_and_a_git_dependency_of_its_own(self, user, index, lib, new_repository):
        top = new_repository("top", subdirectory="python/top")
        top.describe(
            more=f'[project.optional-dependencies]\nmore = ["lib @ {lib.url}@v1"]\nnot = ["x @ git+file:///none"]'
        )
        top.commit()
        result = user.run("job.py", "--with", f"top[more] @ {top.url}#subdirectory=python/top").only
        assert (result["outcome"], result["packages"]) == ("pass", {"lib": "1.0", "top": "1.0"})
        assert not asked_for_lib(index)

    @pytest.mark.parametrize(
        "files",
        [
            {"pyproject.toml": PROJECT + 'dependencies = ["lib @ URL@v1"]'},
            {
                "pyproject.toml": PROJECT
                + 'dependencies = ["lib"]\n[tool.uv.sources]\nlib = { git = "PLAIN", tag = "v1" }'
            },
            {
                "pyproject.toml": "[tool.poetry]\npackage-mode = false\n"
                '[tool.poetry.dependencies]\nlib = { git = "PLAIN", rev = "v1" }'
            },
            {"requirements.txt": "lib @ URL@v1"},
            {"requirements.txt": "-e URL@v1"},
            {"job.py": '# /// script\n# dependencies = ["lib @ URL@v1"]\n# ///\n' + JOB},
        ],
        ids=["standard", "uv", "poetry", "list", "nameless", "header"],
    )
    def test_wherever_a_requirement_can_stand(self, user, index, lib, files):
        for name, text in files.items():
            user.write(name, text.replace("URL", lib.url).replace("PLAIN", lib.url.removeprefix("git+")))
        result = user.run("job.py").only
        assert (result["outcome"], source_of(result)) == ("pass", f"{lib.url}@{lib.good}")
        assert not asked_for_lib(index)

    @pytest.mark.slow
    def test_a_packaged_project_gets_the_commit_of_its_lock_unless_a_release_is_pinned(self, user, lib, new_repository):
        mine, plain = new_repository("mine"), lib.url.removeprefix("git+")
        mine.describe(requires=["lib"], more=f'[tool.uv.sources]\nlib = {{ git = "{plain}", branch = "main" }}')
        lock = 'version = 1\n[[package]]\nname = "mine"\nversion = "1.0"\nsource = { editable = "." }\n'
        lock += 'dependencies = [{ name = "lib" }]\n'
        lock += f'[[package]]\nname = "lib"\nversion = "1.0"\nsource = {{ git = "{plain}?branch=main#{lib.good}" }}\n'
        mine.write({"uv.lock": lock, "job.py": JOB})
        assert source_of(user.run(mine.folder / "job.py").only) == f"{lib.url}@{lib.good}"
        notes = user.run(mine.folder / "job.py", "--pin", "lib==1.0").only["notes"]
        assert f"A release of lib takes the place of {lib.url}@main, which pyproject.toml asks for." in notes

    @pytest.mark.slow
    def test_a_constraint_holds_when_only_a_release_requires_the_package(self, user, index, lib):
        index.publish("app", "1.0", requires=["lib"])
        user.write("constraints.txt", f"lib @ {lib.url}@main\nunused @ git+file:///none")
        user.write("requirements.txt", "-c constraints.txt\napp")
        result = user.run("job.py").only
        assert (result["outcome"], source_of(result)) == ("fail", f"{lib.url}@{lib.bad}")

    @pytest.mark.slow
    def test_a_committed_lock_keeps_its_commit_until_the_requirement_changes(self, user, lib):
        user.script("job.py", JOB, f"lib @ {lib.url}@main")
        locked = lib.commit(WORKS)
        assert user("lock", "job.py").code == 0
        (path,) = user.folder.glob("constraints/*/*.txt")
        assert f"lib @ {lib.url}@{locked}" in path.read_text()
        lib.commit(BROKEN)
        assert user("lock", "job.py", "--check").code == 0
        assert source_of(user.run("job.py").only).endswith(locked)
        user.script("job.py", JOB, f"lib @ {lib.url}@v1")
        assert user("lock", "job.py", "--check").code == 1
        assert source_of(user.run("job.py").only).endswith(lib.good)

    @pytest.mark.slow
    def test_a_checkout_that_hides_the_commit_is_no_pass(self, user, lib):
        user.write("lib/__init__.py", WORKS)
        result = user.run("job.py", "--with", f"lib @ {lib.url}").only
        assert result["outcome"] == "error"
        assert "imported in place of lib" in result["reason"]

    def test_bad_input_names_its_cause(self, user, lib):
        for given, message in (
            ([f"lib @ {lib.url}@mian"], "no branch, tag or commit 'mian'. Did you mean 'main'?"),
            ([f"lib @ {lib.url}@{'1' * 40}"], "no branch, tag or commit"),
            ([f"other @ {lib.url}"], "holds the package lib, and not other"),
            ([f"lib @ {lib.url}@v1", "--with", f"lib @ {lib.url}@main"], "Keep one of the two"),
            ([f"lib @ {lib.url}", "--pin", "lib==1.0"], "both pinned and given"),
        ):
            ran = user("run", "job.py", "--with", *given)
            assert (ran.code, message in ran.stderr) == (2, True), ran.stderr

    def test_a_source_that_fails_is_an_error_that_names_it(self, user, lib):
        lib.commit(files={"build.py": "raise SystemExit('no compiler')"})
        for url, message in (
            (lib.url, "no compiler"),
            (f"{lib.url}-gone", "not a git repository"),
            (f"{lib.url}#subdirectory=x", "no pyproject"),
        ):
            ran = user.run("job.py", "--with", f"lib @ {url}")
            assert (ran.code, ran.only["outcome"]) == (3, "error")
            assert message in ran.only["reason"]
            assert str(lib.folder) in ran.only["reason"]


class TestServers:
    @pytest.mark.slow
    def test_a_password_is_used_and_written_nowhere(self, user, lib, git_server, cache, tmp_path):
        git_server.credentials = "me:hunter/2two"
        settings = user.write("../settings/git", f"[credential]\nhelper = store --file={tmp_path}/settings/stored")
        wanted = f"lib @ {git_server.url(lib, 'me:hunter%2F2two')}@v1"
        ran = user.run("job.py", "--with", wanted, env={"GIT_CONFIG_GLOBAL": settings})
        assert (ran.only["outcome"], source_of(ran.only)) == ("pass", f"{git_server.url(lib)}@{lib.good}")
        assert b"hunter" not in everything_in(cache, user.folder, settings.parent) + (ran.stdout + ran.stderr).encode()
        # A commit that is in the cache needs no server.
        git_server.close()
        assert user.run("job.py", "--with", f"lib @ {source_of(ran.only)}", "--no-cache").only["outcome"] == "pass"

    @pytest.mark.slow
    def test_the_users_own_helper_is_asked_and_nothing_prompts(self, user, lib, git_server, tmp_path):
        git_server.credentials = "me:hunter2two"
        prompt = user.write("../prompt", f"#!/bin/sh\ntouch {tmp_path}/prompted")
        prompt.chmod(0o755)
        settings = user.write("../git", f"[core]\naskPass = {prompt}\n")
        env = {"GIT_CONFIG_GLOBAL": settings, "GIT_ASKPASS": prompt, "SSH_ASKPASS": prompt}
        assert "could not fetch" in user.run("job.py", "--with", f"{git_server.url(lib)}@v1", env=env).only["reason"]
        assert not (tmp_path / "prompted").exists()
        settings.write_text('[credential]\nhelper = "!echo password=hunter2two; :"')
        assert user.run("job.py", "--with", f"{git_server.url(lib, 'me')}@v1", env=env).only["outcome"] == "pass"

    @pytest.mark.slow
    def test_a_server_that_stalls_meets_a_deadline(self, user, lib, git_server):
        git_server.stalls = True
        ran = user.run("job.py", "--with", git_server.url(lib), env={"PINPROOF_FETCH_SECONDS": 2})
        assert ran.code == 3
        assert "in 2 s. PINPROOF_FETCH_SECONDS" in ran.only["reason"]

    def test_the_variables_of_a_git_hook_turn_nothing_on_the_users_repository(self, user, lib, new_repository):
        mine = new_repository("mine")
        mine.commit()
        before = everything_in(mine.folder)
        env = {
            "GIT_DIR": mine.folder / ".git",
            "GIT_INDEX_FILE": mine.folder / ".git/index",
            "GIT_WORK_TREE": mine.folder,
        }
        assert user.run("job.py", "--with", f"{lib.url}@v1", env=env).only["outcome"] == "pass"
        assert everything_in(mine.folder) == before


class TestArchives:
    def serve(self, index, name, data):
        index.add("elsewhere", File(name, data, None))
        return f"{index.url.removesuffix('simple')}files/{name}", hashlib.sha256(data).hexdigest()

    @pytest.mark.slow
    def test_a_wheel_must_have_its_hash(self, user, index, lib):
        url, checksum = self.serve(index, *build_wheel("lib", "1.0", {"lib.py": BROKEN}, tag="py2.py3-none-any"))
        refused = user("run", "job.py", "--with", f"lib @ {url}")
        assert (refused.code, f"Add #sha256={checksum} to the URL" in refused.stderr) == (2, True)
        wrong = user.run("job.py", "--with", f"lib @ {url}#sha256={'0' * 64}").only
        assert (wrong["outcome"], f"has the hash sha256:{checksum}" in wrong["reason"]) == ("error", True)
        user.write("requirements.txt", f"lib @ {url} --hash=sha256:{'0' * 64} --hash=sha256:{checksum}")
        result = user.run("job.py").only
        assert (result["outcome"], source_of(result)) == ("fail", f"{url}#sha256={checksum}")

    @pytest.mark.parametrize("fault", [503, "cut"])
    def test_a_download_is_tried_again(self, user, index, lib, fault):
        url, checksum = self.serve(
            index, *build_wheel("lib", "1.0", {"lib.py": f"{WORKS}\n# {fault}"}, tag="py2.py3-none-any")
        )
        index.misbehave("/files/lib.*", fault, times=1)
        result = user.run("job.py", "--with", f"lib @ {url}#sha256={checksum}").only
        assert (result["outcome"], result["reason"]) == ("pass", None)
        assert len([path for path in index.requests if url.endswith(path)]) == 2

    def test_a_download_that_fails_names_the_file_and_not_its_token(self, user, index, lib):
        url, checksum = self.serve(index, *build_wheel("lib", "1.0", {"lib.py": WORKS}))
        wanted = f"lib @ {url}?token=hunter2two#sha256={checksum}"
        index.misbehave("/files/lib.*", 404)
        ran = user.run("job.py", "--with", wanted)
        assert ran.only["reason"].startswith(f"{url} answered 404")
        assert b"hunter" not in everything_in(user.folder) + (ran.stdout + ran.stderr).encode()

    @pytest.mark.slow
    def test_source_code_behind_a_password_is_downloaded_once(self, user, new_index, lib, cache):
        lib.write({"lib/__init__.py": WORKS})
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
            archive.add(lib.folder, "lib-1.0")
        server = new_index(credentials="me:hunter2two")
        url, checksum = self.serve(server, "lib-1.0.tar.gz", buffer.getvalue())
        wanted = f"lib @ {url.replace('://', '://me:hunter2two@')}#sha256={checksum}"
        assert [user.run("job.py", "--with", wanted).only["outcome"] for _ in range(2)] == ["pass", "pass"]
        assert server.requests == ["/files/lib-1.0.tar.gz"]
        assert b"hunter" not in everything_in(cache, user.folder)


class TestSearches:
    @pytest.fixture(autouse=True)
    def files(self, user, index, lib, publish):
        publish("aid", "", "")
        user.write("job.py", f"import aid\n{(user.folder / 'job.py').read_text()}")
        user.write("old.txt", f"aid==1.0\nlib @ {lib.url}@{lib.good}")
        user.write("new.txt", f"aid==2.0\nlib @ {lib.url}@{lib.bad}")
        self.moved = {"package": "lib", "good": f"{lib.url}@{lib.good}", "bad": f"{lib.url}@{lib.bad}"}

    @pytest.mark.slow
    @pytest.mark.parametrize("in_project", [False, True])
    def test_check_blames_a_moved_commit_and_finds_the_rest_safe(self, user, index, lib, in_project):
        user.write("pyproject.toml", PROJECT + f'dependencies = ["lib @ {lib.url}"]' * in_project)
        answer = user("check", "job.py", "--base", "old.txt", "--head", "new.txt", "--json").json
        assert (answer["verdict"], answer["culprits"]) == ("regressed", [self.moved])
        assert answer["safe_part"] == [{"package": "aid", "from": "1.0", "to": "2.0"}]
        assert not asked_for_lib(index)

    @pytest.mark.slow
    def test_check_blames_a_move_from_the_index_to_git(self, user):
        user.write("old.txt", "aid==1.0\nlib==1.0")
        answer = user("check", "job.py", "--base", "old.txt", "--head", "new.txt", "--json").json
        assert answer["culprits"] == [{**self.moved, "good": "1.0"}]

    @pytest.mark.slow
    def test_check_blames_a_commit_whose_requirements_conflict(self, user, lib):
        lib.describe(requires=["aid>=2"])
        commit = lib.commit(WORKS)
        user.write("new.txt", f"aid==1.0\nlib @ {lib.url}@{commit}")
        answer = user("check", "job.py", "--base", "old.txt", "--head", "new.txt", "--json").json
        assert answer["culprits"] == [{**self.moved, "bad": f"{lib.url}@{commit}"}]

    @pytest.mark.slow
    def test_check_does_not_call_a_commit_safe_that_it_did_not_run(self, user, lib):
        ran = user("check", "job.py", "--base", "old.txt", "--head", "new.txt", "--with", f"{lib.url}@v1", "--json")
        assert ran.json["verdict"] == "inconclusive"

    @pytest.mark.slow
    def test_bisect_names_the_commits_and_its_lock_reproduces_the_failure(self, user, index):
        answer = user("bisect", "job.py", "--good", "old.txt", "--bad", "new.txt", "--json").json
        assert answer["culprits"] == [self.moved]
        assert user("check", "job.py", "--head", answer["locks"]["bad"]).code == 1
        assert not asked_for_lib(index)

    @pytest.mark.slow
    def test_bump_leaves_the_commit_and_keeps_to_its_requirements(self, user, index, lib):
        index.publish("aid", "3.0", date="2024-03-01")
        lib.describe(requires=["aid<3"])
        line = f"lib @ {lib.url}@{lib.commit(WORKS)}\n"
        pins = user.write("old.txt", f"aid==1.0\n{line}")
        assert user("bump", "old.txt", "job.py", "--write").code == 0
        assert pins.read_text() == f"aid==2.0\n{line}"
