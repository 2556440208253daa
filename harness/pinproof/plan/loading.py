"""Turns the words on the command line into targets, and checks their manifests."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pinproof.base import requirements
from pinproof.base.errors import InputError, require_text, suggest
from pinproof.base.files import read_text
from pinproof.base.listing import source_files
from pinproof.base.terminal import say
from pinproof.plan import manifest, project, pytest_settings
from pinproof.plan.manifest import Manifest
from pinproof.plan.project import Project
from pinproof.plan.targets import (
    BARE,
    LOCKED_WITH_PROJECT,
    Notebook,
    Scenario,
    Script,
    Suite,
    Target,
    is_test_file,
    names_of_tests,
    notebook_code,
)
from pinproof.project.files import ProjectFiles
from pinproof.project.tables import convert, load_toml, read_toml
from pinproof_cell._events import SESSION
from pinproof_cell._names import names_check

# Matches the first line of a PEP 723 header, and common mistypings of it, so that those can be reported.
_OPENS_HEADER = re.compile(r"(?im)^#[ \t]*///[ \t]*script[ \t]*$")


class NoTests(InputError):
    """No target was named, and the project has none."""


class _ScriptHeader(manifest.Table, rename="kebab"):
    dependencies: list[str] = []
    requires_python: str = ""
    tool: dict[str, object] = {}


def load_targets(words: Sequence[str], arguments: Sequence[str] = (), cwd: Path | None = None) -> list[Target]:
    """The targets that the words name; with no words, the project's own, or outside a project the built-in ones.

    They are read as by someone who stands in `cwd`, which is the current folder unless it is given.
    """
    require_text((*words, *arguments), "A target or an argument")
    cwd = (cwd or Path.cwd()).resolve()
    here = project.around(cwd)
    loaded = {target.path: target for target in (_load(word, here, cwd) for word in words or _default_words(here, cwd))}
    names: dict[str, Target] = {}
    for target in loaded.values():
        if (other := names.setdefault(target.name, target)) is not target:
            raise InputError(
                f"{other.spelling} and {target.spelling} are both called {target.name!r}, so their cells would "
                "share ids. Rename one, or run the folder that holds both."
            )
        _check_names(target)
    return _with_arguments(list(loaded.values()), tuple(arguments))


def _with_arguments(targets: list[Target], arguments: tuple[str, ...]) -> list[Target]:
    """The words after `--` are pytest's if there is any suite, since a script would not understand those."""
    takers = [each for each in targets if each.is_suite]
    takers = takers or [each for each in targets if each.takes_arguments]
    if arguments and not takers:
        raise InputError("A notebook takes no arguments, so nothing can follow `--`. --env passes it a variable.")
    if arguments and len(takers) < len(targets):
        say(f"pinproof: the arguments after -- go only to {', '.join(each.spelling for each in takers)}.")
    return [replace(each, arguments=arguments) if each in takers else each for each in targets]


def _default_words(here: Project, cwd: Path) -> list[str]:
    if not project.is_inside_one(cwd):
        return list(project.built_in().scenario_folders())
    if here.targets:
        paths = {word: here.root / word for word in here.targets}
        return [os.path.relpath(path, cwd) if path.exists() else word for word, path in paths.items()]
    if scenarios := here.scenario_folders():
        return list(scenarios)
    # The cell ids, locks and known issues of a project that has set these up belong to its `tests` folder.
    table = here.defaults or Manifest()
    is_set_up = here.declares_needs or table.known_issues or table.matrix != Manifest().matrix
    if (here.root / "tests").is_dir() and (is_set_up or (here.constraints / "tests").is_dir()):
        return [os.path.relpath(here.root / "tests", cwd)]
    if not pytest_settings.find(cwd, here.root) and not any(map(is_test_file, source_files(cwd))):
        raise NoTests(
            f"There is nothing to run, since {cwd} has no tests. Name a script, a notebook or a built-in "
            f'scenario ({", ".join(project.built_in().scenario_folders())}), or add targets = ["path/to/tests"] '
            "to [tool.pinproof]."
        )
    return [BARE]


def _load(word: str, here: Project, cwd: Path) -> Target:
    owners = (project.built_in(), here)
    named = {name: (folder, owner) for owner in owners for name, folder in owner.scenario_folders().items()}
    path = Path(os.path.realpath(cwd / word))
    if word in named and not (path / "scenario.toml").is_file():
        return _scenario(*named[word], spelling=word)
    if word == BARE and not path.exists():
        settings = here.defaults or Manifest(source=word)
        return _with_project(_placed(Suite(BARE, cwd, word, settings, here, is_bare=True), cwd), cwd)
    if not (word and os.path.exists(os.path.join(cwd, word))):
        nearby = [str(Path(word).parent / entry.name) for entry in path.parent.glob("*.py")]
        raise InputError(f"{word!r} is neither a scenario nor a path. {suggest(word, [*named, *nearby])}")
    if path.name == "scenario.toml":
        path = path.parent
    folder = path if path.is_dir() else path.parent
    owner = project.at(project.find_root(folder) or (cwd if path.is_relative_to(cwd) else folder))
    spelling = f"./{word}" if word.startswith("-") else word
    if (path / "scenario.toml").is_file():
        return _scenario(path, owner, spelling)
    if not path.is_dir() and path.suffix not in (".py", ".ipynb"):
        raise InputError(
            f"{word} is not a Python file. A target is a scenario, a pytest file or folder, a script or a notebook."
        )
    is_pytest = path.is_dir() or is_test_file(path)
    name = path.name if path.is_dir() else path.stem
    kind = Notebook if path.suffix == ".ipynb" else Suite if is_pytest else Script
    if path.is_dir():
        _warn_of_headers(path)
    header = None if path.is_dir() else _header(path)
    # A script whose own project has set pinproof up keeps that project's manifest and locks.
    if (is_pytest or not owner.defaults) and (linked := _linked_into(here, cwd / word)):
        path, owner = linked, here
    target = _placed(kind(name, path, spelling, header or owner.defaults or Manifest(source=word), owner), cwd)
    return target if header else _with_project(target, cwd)


def _linked_into(here: Project, given: Path) -> Path | None:
    """A target that is linked into a project runs there, with that project's files, conftest.py and settings."""
    path = Path(os.path.abspath(given))
    if path != path.resolve() == given.resolve() and path.is_relative_to(here.root):
        return path if project.find_root(path) in (here.root, None) else None
    return None


def _placed(target: Target, cwd: Path) -> Target:
    """Start a target where the user stands. In a monorepo, widen its root to hold that folder and pytest's settings."""
    own = target.project.root
    roots = [own, *project.enclosing(own)]
    start = cwd if cwd.is_relative_to(roots[-1]) else own
    settings = pytest_settings.find(target.folder, roots[-1]) if target.is_suite else None
    if target.is_suite and not settings:
        _warn_of_settings_above(roots[-1])
    root = next(each for each in roots if start.is_relative_to(each) and (settings or own).is_relative_to(each))
    placed = replace(target, start=start, enclosing=None if root == own else root)
    if placed.has_view:
        return placed
    if target.path == root:
        raise InputError(f"{root} is the whole file system. Name the tests, or run pinproof in their folder.")
    say(f"pinproof: {target.spelling} starts in an empty folder, since no private view can be made of {root}.")
    return replace(placed, start=None)


def _with_project(target: Target, cwd: Path) -> Target:
    """Let a target take the needs of its project, unless it has its own or that would make its locks stale."""
    if target.project.declares_needs:
        return target
    locks = (read_text(path, "replace") for path in target.constraints.glob("py3.*.txt"))
    if any("\n# cell: " in text and "\n# {}: {}\n".format(*LOCKED_WITH_PROJECT) not in text for text in locks):
        folder = os.path.relpath(target.constraints, cwd)
        why = f"The project's needs are left out, as the locks in {folder} lack them. Delete those to take them."
        return replace(target, left_out=why)
    return replace(target, takes_project=True)


def _scenario(folder: Path, owner: Project, spelling: str) -> Target:
    path = folder / "scenario.toml"
    settings = manifest.parse(read_toml(path), str(path), folder)
    return Scenario(folder.name, folder, spelling, settings, owner)


def _warn_of_headers(folder: Path) -> None:
    tests = (file for file in source_files(folder) if file.suffix == ".py" and "test" in file.name)
    if file := next((file for file in tests if _OPENS_HEADER.search(read_text(file, "replace"))), None):
        say(f"pinproof: ignoring the header of {file}. It counts only where that file is itself the target.")


def _warn_of_settings_above(root: Path) -> None:
    with contextlib.suppress(InputError, OSError):
        if found := pytest_settings.find(root.parent, Path(root.anchor)):
            say(f"pinproof: ignoring {found}, which plain pytest would read. It lies outside the project, {root}.")


def _header(path: Path) -> Manifest | None:
    """A file's PEP 723 block."""
    # A script may declare another encoding.
    text = notebook_code(path) if path.suffix == ".ipynb" else read_text(path, errors="replace")
    blocks = re.findall(r"(?m)^# /// script[ \t]*\n((?:#(?: .*)?\n)*)# ///[ \t]*$", text)
    if len(_OPENS_HEADER.findall(text)) != len(blocks) or len(blocks) > 1:
        raise InputError(f"{path}: a file has one `# /// script` block, of comment lines only, closed by `# ///`.")
    if not blocks:
        return None
    source = f"{path} header"
    header = convert(load_toml(re.sub(r"(?m)^# ?", "", blocks[0]), source), _ScriptHeader, source)
    table = project.own_table(ProjectFiles(path.parent, {"tool": header.tool}, source))
    settings = manifest.parse({} if table is None else table, f"{source} [tool.pinproof]", path.parent)
    declared = manifest.dependencies(header.dependencies, f"{source}: dependencies", path.parent)
    return replace(
        settings,
        dependencies=declared + settings.dependencies,
        uv=convert(header.tool.get("uv", {}), dict[str, object], f"{source} [tool.uv]"),
        requires_python=str(requirements.specifier(header.requires_python, f"{source}: requires-python")),
    )


def _check_names(target: Target) -> None:
    """Refuse a known issue or a corner that names no check. Names come from the source text, as nothing is imported."""
    patterns = {f"known_issues[{n}].check": issue.checks for n, issue in enumerate(target.manifest.known_issues)}
    patterns["corners"] = target.manifest.corners
    if not any(patterns.values()):
        return
    names = target.possible_checks()
    if target.manifest is target.project.defaults:  # Its issues may be about any test of the project.
        names |= {"script", "notebook"} | names_of_tests(target.project.root)
    for key, named in patterns.items():
        for pattern in named:
            last = re.split("::|/", pattern.partition("[")[0])[-1]
            if not any(names_check(last, name) for name in names | {SESSION}):
                raise InputError(
                    f"{target.manifest.source}: {key}: {target.name} has no check {pattern!r}. {suggest(last, names)}"
                )
