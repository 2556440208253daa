"""Git repositories. No call prompts, outlasts its deadline, writes a secret or changes the original."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pinproof.base import limits
from pinproof.base.direct_url import DirectUrl, path_of
from pinproof.base.errors import CouldNotTell, InputError, did_you_mean
from pinproof.base.files import digest
from pinproof.base.memo import Memo
from pinproof.base.secrets import without_url_passwords
from pinproof.system.cache import Cache
from pinproof.system.processes import Command, Processes

# A git hook sets these, and they would turn every call on the user's own repository.
OF_ANOTHER_REPOSITORY = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|(INDEX|GRAFT|SHALLOW)_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES)"
    r"|PREFIX|NAMESPACE|QUARANTINE_PATH)"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# A partial clone would download what it lacks into itself, and a replacement would stand in for the real commit.
_AS_COMMITTED = {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
_SETTINGS = ("core.hooksPath=/dev/null", "core.autocrlf=false", "core.fsmonitor=false", "gc.auto=0")
# A password in the URL would show in `ps`, and git's `store` helper would write it to disk.
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$PINPROOF_GIT_USER" "$PINPROOF_GIT_PASSWORD"; }; f'
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class GitFailed(CouldNotTell):
    pass


class Git:
    def __init__(self, processes: Processes, cache: Cache, scratch: Path) -> None:
        self.processes = processes
        self.cache = cache
        self._scratch = scratch
        self._repositories: Memo[str, Repository] = Memo()

    def repository(self, url: DirectUrl) -> Repository:
        """The repository of a URL, whatever revision that names. Nothing is fetched yet."""
        repository = self._repositories.get(url.address, lambda: self._open(url.address))
        repository.log_in(url.private)
        return repository

    def _open(self, address: str) -> Repository:
        if not address.startswith("file:"):
            return _Fetched(self, address)
        # A repository on this machine is read where it lies, since a copy of a large one would take minutes.
        top = path_of(address)
        return Repository(self, address, top / ".git" if (top / ".git").exists() else top)

    def url_of(self, folder: Path) -> DirectUrl:
        """The repository that holds a folder, with that folder as its subdirectory."""
        asked = ("-C", folder.resolve(), "rev-parse")
        top = folder.resolve()
        if self.run(f"read {folder}", *asked, "--is-inside-work-tree").strip() == "true":
            top = Path(self.run(f"read {folder}", *asked, "--show-toplevel").removesuffix("\n"))
        inside = "/".join(folder.resolve().relative_to(top).parts)
        return DirectUrl(top.as_uri(), is_git=True, subdirectory=inside)

    def run(self, doing: str, *words: str | Path, env: Mapping[str, str] | None = None) -> str:
        """Return what git prints on standard output. `doing` completes the sentence "git could not ..."."""
        return self.exchange(doing, b"", *words, env=env).decode("utf-8", "replace")

    def exchange(self, doing: str, given: bytes, *words: str | Path, env: Mapping[str, str] | None = None) -> bytes:
        """As `run`, with exact bytes on standard input and output."""
        if not (program := shutil.which("git")):
            raise CouldNotTell(f"git is not installed, and is needed in order to {doing}")
        variables = {name: value for name, value in os.environ.items() if not OF_ANOTHER_REPOSITORY.fullmatch(name)}
        variables |= {**_NO_PROMPTS, **_AS_COMMITTED, "LC_ALL": "C", **(env or {})}
        git = [program, *(word for setting in _SETTINGS for word in ("-c", setting)), *words]
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            Path(folder, "question").write_bytes(given)
            # A process has one log for both streams, and a warning must not be read as part of the answer.
            argv = ["/bin/sh", "-c", 'exec "$@" <question >answer', "sh", *git]
            limit = limits.FETCH_SECONDS
            ended = self.processes.run(Command(argv, variables, Path(folder), Path(folder, "log"), limit.value()))
            if ended.code is None:
                raise CouldNotTell(f"git could not {doing} in {limit.value()} s. {limit.variable} gives it longer.")
            if ended.code:
                said = " ".join(Path(folder, "log").read_text(errors="replace").split())
                raise GitFailed(f"git could not {doing}: {without_url_passwords(said)[-600:]}")
            return Path(folder, "answer").read_bytes()


class Repository:
    def __init__(self, git: Git, address: str, folder: Path) -> None:
        self.address = address
        self._git = git
        self._folder = folder
        self._login: list[str] = []
        self._secrets: dict[str, str] = {}
        self._commits: Memo[str, str] = Memo()
        self._missing: Memo[str, dict[str, str]] = Memo()

    def log_in(self, private: str) -> None:
        """Use the credentials that a URL holds, if any, for its own host alone."""
        parts = urlsplit(private)
        if parts.username is not None and parts.scheme in ("http", "https"):
            scope = f"credential.{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
            user = unquote(parts.username)
            # With a name alone, the user's own helpers are asked for the password first.
            first = f"{scope}.username={user}" if without_url_passwords(private) == private else f"{scope}.helper="
            self._secrets = {"PINPROOF_GIT_USER": user, "PINPROOF_GIT_PASSWORD": unquote(parts.password or "")}
            self._login = ["-c", first, "-c", f"{scope}.helper={_HELPER}"]

    def commit(self, revision: str) -> str:
        """The full hash that a branch, a tag or a commit's name has now. It stays the same for the whole run."""
        return self._commits.get(revision, lambda: self._find(revision or "HEAD"))

    def tags(self) -> list[str]:
        return self.ask("for-each-ref", "--format=%(refname:lstrip=2)", "refs/tags").split()

    def date(self, commit: str) -> datetime:
        return datetime.fromtimestamp(int(self.ask("rev-list", "-1", "--timestamp", commit).split()[0]), UTC)

    def missing_files(self, commit: str) -> dict[str, str]:
        """The files of a commit whose content a partial clone lacks, each with the hash of that content."""

        def find() -> dict[str, str]:
            objects = self.ask("rev-list", "--objects", "--no-walk", "--missing=print", commit)
            missing = set(re.findall(r"(?m)^\?(\w+)", objects))
            listing = self.ask("ls-tree", "-r", "-z", commit) if missing else ""
            return {name: blob for blob, name in re.findall(r"blob (\w+)\t([^\0]*)", listing) if blob in missing}

        return self._missing.get(commit, find)

    def check_out(self, commit: str, folder: Path) -> None:
        """Make a working tree with its submodules. It has a .git, from which builds often take their version.

        Missing files are left out, so the caller must ask for those first.
        """
        doing = f"check out {commit[:12]} of {self.address}"
        self._git.run(doing, "clone", "-q", "--shared", "--no-checkout", "--origin=origin", self._folder, folder)
        missing = self.missing_files(commit)
        for words in (
            # A submodule's address may be relative to this one.
            ("remote", "set-url", "origin", self.address),
            ("update-ref", "--no-deref", "HEAD", commit),
            ("read-tree", commit),
            *[("update-index", "--force-remove", "--", *missing)] * bool(missing),
            ("checkout-index", "--all", "--index"),
            *[("submodule", "update", "-q", "--init", "--recursive")] * bool(self._look_up(f"{commit}:.gitmodules")),
        ):
            self._git.run(doing, "-C", folder, *self._login, *words, env=self._secrets)

    def ask(self, *words: str) -> str:
        return self._git.run(f"read {self.address}", f"--git-dir={self._folder}", *words)

    def _find(self, revision: str) -> str:
        if found := self._look_up(f"{revision}^{{commit}}"):
            return found
        raise self._unknown(revision)

    def _look_up(self, name: str) -> str:
        with contextlib.suppress(GitFailed):
            return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", name).strip()
        return ""

    def _unknown(self, revision: str) -> InputError:
        hint = did_you_mean(revision, self.ask("for-each-ref", "--format=%(refname:lstrip=2)").split())
        missing = f"{self.address} has no branch, tag or commit {revision!r}."
        return InputError(f"{missing} {hint}" if hint else missing)


class _Fetched(Repository):
    """A bare copy in the cache, which several runs may share."""

    def __init__(self, git: Git, address: str) -> None:
        super().__init__(git, address, git.cache.entry(git.cache.sources, digest(address)))
        self._fetched: Memo[tuple[str, ...], None] = Memo()

    def tags(self) -> list[str]:
        self._fetch(*_BRANCHES_AND_TAGS)
        return super().tags()

    def _find(self, revision: str) -> str:
        # A fetch that was killed can leave a commit without its files, so only a reference proves that it is whole.
        if found := self._look_up(f"refs/pinproof/kept/{revision}"):
            return found
        self._fetch(*_BRANCHES_AND_TAGS)
        found = "" if revision == "HEAD" else self._look_up(f"{revision}^{{commit}}")
        if not found:
            # The default branch, a pull request and a commit that is on no branch are fetched by name.
            kept = f"refs/pinproof/asked/{digest(revision)}"
            try:
                self._fetch(f"+{revision}:{kept}")
            except GitFailed as error:
                if not re.search(r"couldn't find remote ref|not our ref|unadvertised|invalid refspec", str(error)):
                    raise
                raise self._unknown(revision) from None
            found = self.ask("rev-parse", "--verify", f"{kept}^{{commit}}").strip()
        with self._writing():
            self.ask("update-ref", f"refs/pinproof/kept/{found}", found)
        return found

    def _fetch(self, *references: str) -> None:
        def fetch() -> None:
            words = ["fetch", "-q", "--prune", "--no-tags", "--update-shallow", "--no-write-fetch-head"]
            words += ["--no-recurse-submodules", "--no-auto-gc", "--", self.address, *references]
            with self._writing():
                self._git.run("make a repository", "init", "-q", "--bare", "--template=", self._folder)
                bare = f"--git-dir={self._folder}"
                self._git.run(f"fetch {self.address}", bare, *self._login, *words, env=self._secrets)

        self._fetched.get(references, fetch)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._git.cache.claim(f"fetch-{self._folder.name}", until=self._git.processes.stopped):
            # No other git is writing now, so any lock was left by one that was killed.
            for stale in (*self._folder.glob("*.lock"), *self._folder.glob("refs/**/*.lock")):
                stale.unlink()
            yield
