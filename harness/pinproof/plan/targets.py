"""What gets run: a scenario, a pytest file or folder, or a script."""

import ast
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from pinproof.base import requirements
from pinproof.base.dependencies import names_of
from pinproof.base.errors import InputError, suggest
from pinproof.base.files import read_text, source_files
from pinproof.base.terminal import say
from pinproof.plan import manifest, project
from pinproof.plan.manifest import Manifest
from pinproof.plan.project import Project
from pinproof_cell._events import SESSION
from pinproof_cell._names import names_check

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Matches the first line of a PEP 723 header, and common mistypings of it, so that those can be reported.
_OPENS_HEADER = re.compile(r"(?im)^#[ \t]*///[ \t]*script[ \t]*$")
# Matches calls that run tests and return the outcome, so that a failure does not set the exit code.
_RUNS_TESTS = re.compile(
    r"pytest\.main\(|doctest\.test(mod|file)\((?!.*raise_on_error)|unittest\.main\(.*exit=False"
    r"|(unittest\.)?TextTestRunner\(.*\)\.run\("
)


@dataclass(frozen=True)
class Target:
    """Something that can be run in a cell. Each kind of target is a subclass."""

    # The name of the kind, by which the code inside a cell chooses how to run it.
    kind: ClassVar[str]
    # The packages that pinproof adds to a cell in order to run this kind.
    tools: ClassVar[tuple[str, ...]] = ()

    name: str
    path: Path
    # What to type, in the current folder, to mean this target.
    spelling: str
    manifest: Manifest
    project: Project

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path.suffix == ".py" else self.path

    @property
    def root(self) -> Path:
        """The highest folder whose conftest.py and pytest settings count."""
        return self.project.root

    @property
    def constraints(self) -> Path:
        return self.project.constraints / self.name

    def package_names(self) -> set[str]:
        rows = self.manifest.matrix
        required = names_of([*self.manifest.dependencies, *(each for row in rows for each in row.dependencies)])
        return required.union(*(row.pins for row in rows))

    def possible_checks(self) -> set[str]:
        return _test_names(self.path)


class Script(Target):
    kind = "script"

    def possible_checks(self) -> set[str]:
        return {"script"}


class Suite(Target):
    """A file or a folder that pytest runs."""

    kind = "pytest"
    tools = ("pytest", "hypothesis")


class Scenario(Suite):
    """A suite with a scenario.toml. It is self-contained, so nothing above its folder counts."""

    kind = "scenario"

    @property
    def root(self) -> Path:
        return self.path


class _ScriptHeader(manifest.Table, rename="kebab"):
    dependencies: list[str] = []
    requires_python: str = ""
    tool: dict[str, object] = {}


def load_targets(words: Sequence[str]) -> list[Target]:
    """The targets that the words name; with no words, the project's own, or else the built-in scenarios."""
    here = project.current()
    loaded = {target.path: target for target in (_load(word, here) for word in words or _default_words(here))}
    names: dict[str, Target] = {}
    for target in loaded.values():
        if (other := names.setdefault(target.name, target)) is not target:
            raise InputError(
                f"{other.spelling} and {target.spelling} are both called {target.name!r}, so their cells would "
                "share ids. Rename one, or run the folder that holds both."
            )
        _check_known_issues(target)
    return list(loaded.values())


def _default_words(here: Project) -> list[str]:
    if here.defaults is None:
        return list(project.built_in().scenario_folders())
    if here.targets:
        paths = {word: here.root / word for word in here.targets}
        return [os.path.relpath(path) if path.exists() else word for word, path in paths.items()]
    if scenarios := here.scenario_folders():
        return list(scenarios)
    if (here.root / "tests").is_dir():
        return [os.path.relpath(here.root / "tests")]
    raise InputError(f'{here.defaults.source}: there is nothing to run. Add targets = ["path/to/tests"].')


def _load(word: str, here: Project) -> Target:
    owners = (project.built_in(), here)
    named = {name: (folder, owner) for owner in owners for name, folder in owner.scenario_folders().items()}
    path = Path(word).resolve()
    if word in named and not (path / "scenario.toml").is_file():
        return _scenario(*named[word], spelling=word)
    if not os.path.exists(word):
        nearby = [str(Path(word).parent / entry.name) for entry in path.parent.glob("*.py")]
        raise InputError(f"{word!r} is neither a scenario nor a path. {suggest(word, [*named, *nearby])}")
    if path.name == "scenario.toml":
        path = path.parent
    folder = path if path.is_dir() else path.parent
    owner = project.at(project.find_root(folder) or (Path.cwd() if path.is_relative_to(Path.cwd()) else folder))
    spelling = f"./{word}" if word.startswith("-") else word
    if (path / "scenario.toml").is_file():
        return _scenario(path, owner, spelling)
    if not path.is_dir() and path.suffix != ".py":
        raise InputError(f"{word} is not a Python file. A target is a scenario, a pytest file or folder, or a script.")
    is_pytest = path.is_dir() or path.name.startswith("test_") or path.stem.endswith("_test")
    if not is_pytest:
        _refuse_if_it_cannot_fail(path, word)
    if path.is_dir():
        _warn_of_headers(path)
    settings = (None if path.is_dir() else _header(path)) or owner.defaults or Manifest(source=word)
    name = path.name if path.is_dir() else path.stem
    return (Suite if is_pytest else Script)(name, path, spelling, settings, owner)


def _scenario(folder: Path, owner: Project, spelling: str) -> Target:
    path = folder / "scenario.toml"
    settings = manifest.parse(manifest.load_toml(read_text(path), path), str(path), folder)
    return Scenario(folder.name, folder, spelling, settings, owner)


def _refuse_if_it_cannot_fail(path: Path, word: str) -> None:
    """Refuse a script that would exit 0 even if its tests fail, since a script is judged by its exit code."""
    text = read_text(path, errors="replace")
    if "test" not in text:
        return
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return  # The cell's own Python will judge it.
    if _only_defines_tests(module):
        raise InputError(
            f"{word} defines tests and never calls them, so as a script it would pass without running one. "
            "Name it test_*.py, or call them."
        )
    for node in ast.walk(module):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _RUNS_TESTS.match(ast.unparse(node)):
            raise InputError(
                f"{word}, line {node.lineno}: the outcome of these tests is dropped, so as a script it would pass "
                "even if they fail. Exit with it, or name the file test_*.py."
            )


def _only_defines_tests(module: ast.Module) -> bool:
    nodes = list(ast.walk(module))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    used |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    tests = {node.name for node in module.body if isinstance(node, _FUNCTIONS) and node.name.startswith("test")}
    for group in (node for node in module.body if isinstance(node, ast.ClassDef)):
        if any(isinstance(node, _FUNCTIONS) and node.name.startswith("test") for node in group.body):
            tests.add(group.name)
    return bool(tests) and not used & {*tests, "main", "__name__", "globals", "vars", "locals"}


def _warn_of_headers(folder: Path) -> None:
    tests = (file for file in source_files(folder) if file.suffix == ".py" and "test" in file.name)
    if file := next((file for file in tests if _OPENS_HEADER.search(read_text(file, "replace"))), None):
        say(f"pinproof: ignoring the header of {file}. It counts only where that file is itself the target.")


def _header(path: Path) -> Manifest | None:
    """A file's PEP 723 block."""
    text = read_text(path, errors="replace")  # The code may declare another encoding.
    blocks = re.findall(r"(?m)^# /// script[ \t]*\n((?:#(?: .*)?\n)*)# ///[ \t]*$", text)
    if len(_OPENS_HEADER.findall(text)) != len(blocks) or len(blocks) > 1:
        raise InputError(f"{path}: a file has one `# /// script` block, of comment lines only, closed by `# ///`.")
    if not blocks:
        return None
    source = f"{path} header"
    header = manifest.convert(manifest.load_toml(re.sub(r"(?m)^# ?", "", blocks[0]), source), _ScriptHeader, source)
    table = project.own_table({"tool": header.tool}, source)
    settings = manifest.parse({} if table is None else table, f"{source} [tool.pinproof]", path.parent)
    declared = manifest.dependencies(header.dependencies, f"{source}: dependencies", path.parent)
    return replace(
        settings,
        dependencies=declared + settings.dependencies,
        requires_python=str(requirements.specifier(header.requires_python, f"{source}: requires-python")),
    )


def _check_known_issues(target: Target) -> None:
    """Refuse a known issue that names no check. Names come from the source text, as no target is imported here."""
    if not target.manifest.known_issues:
        return
    names = target.possible_checks()
    if target.manifest is target.project.defaults:  # Its issues may be about any test of the project.
        names |= {"script"} | _test_names(target.project.root)
    for number, issue in enumerate(target.manifest.known_issues):
        for pattern in issue.checks:
            last = re.split("::|/", pattern.partition("[")[0])[-1]
            if not any(names_check(last, name) for name in names | {SESSION}):
                raise InputError(
                    f"{target.manifest.source}: known_issues[{number}].check: {target.name} has no check "
                    f"{pattern!r}. {suggest(last, names)}"
                )


def _test_names(path: Path) -> set[str]:
    names: set[str] = set()
    for file in source_files(path):
        if file.suffix == ".py" and "test" in file.name:
            text = read_text(file, errors="replace")
            names |= {file.name, *re.findall(r"\bdef (test\w*)", text)}
            names |= {"runTest"} if ".TestCase" in text else set()
    return names
