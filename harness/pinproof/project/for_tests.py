"""Finds where a project keeps the dependencies of its tests."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from pinproof.project.files import ProjectFiles
from pinproof.project.tables import convert, read_ini

TEST_NAMES = ("test", "tests", "testing")
DEVELOPMENT_NAMES = ("dev", "devel", "develop", "development")
_FILES = ("requirements[-_.]{}.txt", "{}[-_]requirements.txt", "requirements/{}.txt", "{}/requirements.txt")


@dataclass
class ForTests:
    groups: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    # The requirements of a test runner's environment, by the file that has them.
    runners: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.groups or self.extras or self.files or self.runners)


class _HatchEnvironment(msgspec.Struct, rename="kebab"):
    dependencies: list[str] = []
    extra_dependencies: list[str] = []
    features: list[str] = []


def find(own: ProjectFiles) -> ForTests:
    """Prefer what is named for tests, then what tox or Hatch installs for them, then what is named for development."""
    return _named(own, TEST_NAMES) or _of_tox(own) or _of_hatch(own) or _named(own, DEVELOPMENT_NAMES)


def _named(own: ProjectFiles, names: tuple[str, ...]) -> ForTests:
    declared = ForTests([each for each in own.groups if each in names], [each for each in own.extras if each in names])
    files = [path for name in names for pattern in _FILES for path in sorted(own.folder.glob(pattern.format(name)))]
    return declared or ForTests(files=files)


def _of_tox(own: ProjectFiles) -> ForTests:
    settings, found = read_ini(own.folder / "tox.ini"), ForTests()

    def lines(key: str) -> list[str]:
        """Leave out the lines that hold for only some of tox's environments, or that use its substitutions."""
        text = re.sub(r"\{(toxinidir|tox_root)\}", ".", settings.get("testenv", key, fallback=""))
        bare = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
        return [line for line in bare if line and not re.search(r"\{|^[\w!,. -]+:(?!//)", line)]

    def names(key: str) -> list[str]:
        return [canonicalize_name(name) for line in lines(key) for name in re.findall(r"[\w.-]+", line)]

    for line in lines("deps"):
        if line.startswith("-r") and (path := own.folder / line[2:].strip()).is_file():
            found.files.append(path)
        elif not line.startswith(("-", ".")):
            found.runners.setdefault("tox.ini", []).append(line)
    found.extras = names("extras")
    found.groups = [name for name in names("dependency_groups") if name in own.groups]
    return found


def _of_hatch(own: ProjectFiles) -> ForTests:
    where = f"{own.where} [tool.hatch]"
    environments = convert(own.settings("hatch", dict[str, Any]).get("envs", {}), dict[str, Any], where)
    for name in (name for name in ("hatch-test", *TEST_NAMES, "default") if name in environments):
        settings = convert(environments[name], _HatchEnvironment, where)
        texts = settings.dependencies + settings.extra_dependencies
        listed = {"Hatch's environment": texts} if texts else {}
        if found := ForTests(extras=[*map(canonicalize_name, settings.features)], runners=listed):
            return found
    return ForTests()
