"""How a project's tests are run: the commands, their variables and what they need installed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

_PYTHON = re.compile(r"python[\d.]*")
_RUNNERS = {"pytest", "py.test", "unittest", "doctest", "nose2", "green", "stestr", "trial", "twisted.trial"}
_TEST_SCRIPT = re.compile(r"(run[-_]?tests?|tests?|test_\w+|\w+_tests?)\.py")
_OF_DJANGO = {"manage.py", "django", "django-admin", "django-admin.py"}
# Each of these runs the rest of its command line, as in `coverage run -m pytest`.
_WRAPPERS = {"coverage", "uv", "poetry", "pdm", "pipenv"}
_OPTIONS_WITH_VALUE = {"-W", "-X", "--source", "--rcfile", "--include", "--omit", "--data-file", "--concurrency"}
_OPTIONS_WITH_VALUE |= {"--context", "--group", "--extra", "--with", "--python"}


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """An environment of tox's or Hatch's, or a plain command. In its texts, `place` stands for a cell's folders."""

    tool: str = ""
    name: str = ""
    # The Python that it is for, or empty if any will do.
    python: str = ""
    # The tool runs it when it is given no name.
    is_listed: bool = True
    commands: tuple[str, ...] = ()
    # tox splits a command into words and starts it directly.
    uses_shell: bool = True
    # The tool's commands that prepare for the tests. pinproof runs none of them.
    preparations: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    # Where the commands start, if not where the user stands.
    directory: str = ""
    variables: dict[str, str] = {}
    # Patterns for the variables of the user's that reach the commands.
    kept_variables: tuple[str, ...] = ("*",)
    # These are the lines of a requirements file in the project's folder.
    requirements: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    # Why the tool could not say what the environment does.
    problem: str = ""

    @property
    def label(self) -> str:
        return f"{self.tool}'s {self.name}"

    @property
    def family(self) -> str:
        """Its name without the Python."""
        return re.sub(r"(^|[-.])(py|cpython)?[23]\.?\d+(?=-|$)", "", self.name).strip("-") or "py"

    @property
    def tests(self) -> object:
        """What it runs, apart from the names of the reports that it writes."""
        return self.directory, *(
            re.sub(r"\S*" + re.escape(self.name) + r"\.xml|--cov\S*", "", e).strip() for e in self.commands
        )

    @property
    def states_its_needs(self) -> bool:
        """Some environments install their packages with a command, such as `poetry install`."""
        installs = any(re.search(r"\b(install|sync)\b", each) for each in self.left_out)
        return bool(self.requirements or self.extras or self.groups) and not installs


def place(name: str) -> str:
    """The mark for one of a cell's folders. No text of the user's can hold it."""
    return f"\0{name}\0"


def shown(command: str) -> str:
    """A command as the user would type it in the project's folder."""
    command = re.sub("\0env\0/bin/|\0project\0/", "", command).replace(place("project"), ".")
    return re.sub("\0(\\w+)\0", r"{\1}", command)


def for_python(setups: Sequence[Setup], python: str) -> Setup:
    return best_for(setups, python)[0]


def best_for(setups: Sequence[Setup], python: str) -> list[Setup]:
    """The environments that suit a Python best. The first is usually the main one."""
    lists_pythons = any(each.is_listed and each.python for each in setups)

    def rank(setup: Setup) -> tuple[bool, ...]:
        is_for_another = setup.python not in ("", python)
        # Beside a list of Pythons, an environment without one is for something special, such as coverage.
        is_special = not setup.python if lists_pythons else not setup.is_listed
        follows_a_branch = any("://" in line and "file://" not in line for line in setup.requirements)
        return is_for_another, is_special, follows_a_branch, not setup.is_listed

    best = min(map(rank, setups))
    return sorted((each for each in setups if rank(each) == best), key=lambda each: each.name.count("-"))


def suites(setups: Sequence[Setup], python: str) -> dict[str, tuple[Setup, ...]]:
    """The environments for each target, by its name. Those that run other tests, such as `py311-docs`, are apart."""
    tool, apart = setups[0].tool.lower(), dict[object, Setup]()
    for each in best_for(setups, python):
        apart.setdefault(each.tests, each)
    others = [*apart.values()][1:]
    taken = {each.family for each in others}
    named = {f"{tool}-{one.family}": tuple(each for each in setups if each.family == one.family) for one in others}
    return {tool: tuple(each for each in setups if each.family not in taken) or tuple(setups), **named}


def runs_tests(command: str) -> bool:
    """Whether a command is known to be a test runner's. Whatever else a tool runs may lint, publish or deploy."""
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    # With one of the shell's operators, it would run more than its first program.
    unquoted = re.sub(r"""'[^']*'|"[^"`(]*\"""", "", command)
    return not re.search(r"[&|;`\n]|\$\(", unquoted.replace("2>&1", "")) and _is_runner(words)


def _is_runner(words: Sequence[str]) -> bool:
    if not words:
        return False
    program, rest = Path(words[0]).name, words[1:]
    if words[0] in _OPTIONS_WITH_VALUE or (program in _WRAPPERS and rest[:1] == ["run"]):
        return _is_runner(rest[1:])
    if re.match(r"-m\w", words[0]):
        return _is_runner([words[0][2:], *rest])
    if re.match(r"-(?!c)|\w+=", words[0]) or _PYTHON.fullmatch(program) or program in ("env", "xvfb-run"):
        return _is_runner(rest)
    return (
        program in _RUNNERS or bool(_TEST_SCRIPT.fullmatch(program)) or (program in _OF_DJANGO and "test" in rest[:1])
    )
