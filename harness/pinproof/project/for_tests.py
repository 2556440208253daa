"""Finds where a project keeps the dependencies of its tests."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from pinproof.project import setup_py
from pinproof.project.files import ProjectFiles
from pinproof.project.runners import setups
from pinproof.project.runners.asking import ask
from pinproof.project.runners.setups import Setup

TEST_NAMES = ("test", "tests", "testing")
DEVELOPMENT_NAMES = ("dev", "devel", "develop", "development")
_FILES = ("requirements[-_.]{}.txt", "{}[-_]requirements.txt", "requirements/{}.txt", "{}/requirements.txt")


@dataclass(frozen=True)
class ForTests:
    groups: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    # Lines in the form of a requirements file, by the name of the place that has them.
    lists: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.groups or self.extras or self.files or self.lists)

    def __or__(self, other: "ForTests") -> "ForTests":
        both = self.groups + other.groups, self.extras + other.extras, self.files + other.files
        return ForTests(*both, self.lists | other.lists)


def find(own: ProjectFiles, python: str, setup: Setup | None = None) -> ForTests:
    """`setup` is the environment whose command is to run. Its needs come first, and else those named for tests.

    Then comes what tox or Hatch would install for the tests, and last what is named for development.
    """
    stated = _of_setup(own, setup) if setup else ForTests()
    if setup and setup.states_its_needs:
        return stated
    named = _named(own, TEST_NAMES)
    if not (named or stated) and (choices := ask(own.folder, ()).for_tests):
        named = _of_setup(own, setups.for_python(choices, python))
    required = setup_py.tests_require(own.folder)
    listed = ForTests(lists={"tests_require": required} if required else {})
    return stated | (named or _named(own, DEVELOPMENT_NAMES)) | listed


def _named(own: ProjectFiles, names: tuple[str, ...]) -> ForTests:
    declared = ForTests([each for each in own.groups if each in names], [each for each in own.extras if each in names])
    files = [path for name in names for pattern in _FILES for path in sorted(own.folder.glob(pattern.format(name)))]
    return declared or ForTests(files=files)


def _of_setup(own: ProjectFiles, setup: Setup) -> ForTests:
    groups: list[str] = [name for name in map(canonicalize_name, setup.groups) if name in own.groups]
    lists = {setup.label: list(setup.requirements)} if setup.requirements else {}
    return ForTests(groups, [*map(canonicalize_name, setup.extras)], lists=lists)
