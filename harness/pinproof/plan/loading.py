"""Turns the words on the command line into targets, and checks their manifests."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pinproof.base import requirements
from pinproof.base.errors import InputError, did_you_mean, require_text, suggest
from pinproof.base.files import read_text
from pinproof.base.listing import source_files
from pinproof.base.terminal import say
from pinproof.model.check_names import PROGRAMS
from pinproof.plan import habits, manifest, project, pytest_settings
from pinproof.plan.commands import Command, ScenarioCommand, masked, name_of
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
from pinproof.project.runners.asking import ask
from pinproof.project.runners.setups import Setup, suites
from pinproof.project.tables import convert, load_toml, read_toml
from pinproof_cell._events import SESSION
from pinproof_cell._names import names_check

_T = TypeVar("_T", bound=Target)
# Matches the first line of a PEP 723 header, and common mistypings of it, so that those can be reported.
_OPENS_HEADER = re.compile(r"(?im)^#[ \t]*///[ \t]*script[ \t]*$")


class NoTests(InputError):
    """No target was named, and the project has none."""


class _ScriptHeader(manifest.Table, rename="kebab"):
    dependencies: list[str] = []
    requires_python: str = ""
    tool: dict[str, object] = {}


def load_targets(
    words: Sequence[str], arguments: Sequence[str] = (), cwd: Path | None = None, commands: Sequence[str] = ()
) -> list[Target]:
    """The targets that the words and commands name. With none, the project's own, or else the built-in ones.

    They are read as by someone who stands in `cwd`, which is the current folder unless it is given.
    """
    require_text((*words, *arguments, *commands), "A target or an argument")
    cwd = (cwd or Path.cwd()).resolve()
    here = project.around(cwd)
    named = [
        *(_load(word, here, cwd, tuple(arguments)) for word in words),
        *(_command(text, here, cwd, cwd) for text in commands),
    ]
    found = named or _default_targets(here, cwd, tuple(arguments))
    loaded = {(target.path, target.own_words and (target.name, target.own_words)): target for target in found}
    names: dict[str, Target] = {}
    for target in loaded.values():
        if (other := names.setdefault(target.name, target)) is not target:
            raise InputError(
                f"{other.spelling} and {target.spelling} are both called {target.name!r}, so their cells would "
                "share ids. Rename one, run the folder that holds both, or run one at a time."
            )
        _check_names(target)
    return _with_arguments(list(loaded.values()), tuple(arguments))


def built_in_scenarios() -> list[Target]:
    owner = project.built_in()
    return [_scenario(folder, owner, spelling=name) for name, folder in owner.scenario_folders().items()]


def _with_arguments(targets: list[Target], arguments: tuple[str, ...]) -> list[Target]:
    """The words after `--` are pytest's if there is any suite, since a script would not understand those."""
    takers = [each for each in targets if each.is_suite]
    takers = takers or [each for each in targets if each.takes_arguments]
    if arguments and not takers:
        raise InputError("A notebook takes no arguments, so nothing can follow `--`. --env passes it a variable.")
    if arguments and len(takers) < len(targets):
        say(f"pinproof: the arguments after -- go only to {', '.join(each.spelling for each in takers)}.")
    return [replace(each, arguments=arguments) if each in takers else each for each in targets]


def _default_targets(here: Project, cwd: Path, arguments: tuple[str, ...]) -> list[Target]:
    commands = here.defaults.commands if here.defaults else ()
    words = (
        _configured_words(here, cwd, bool(commands))
        if project.is_inside_one(cwd)
        else project.built_in().scenario_folders()
    )
    own = (replace(_command(text, here, here.root, cwd), is_implied=True) for text in commands)
    return [*(_load(word, here, cwd, arguments) for word in words), *own] or _habitual(here, cwd, arguments)


def _configured_words(here: Project, cwd: Path, has_commands: bool) -> list[str]:
    if here.targets or has_commands:
        paths = {word: here.root / word for word in here.targets}
        return [os.path.relpath(path, cwd) if path.exists() else word for word, path in paths.items()]
    if scenarios := here.scenario_folders():
        return list(scenarios)
    # The cell ids, locks and known issues of a project that has set these up belong to its `tests` folder.
    table = here.defaults or Manifest()
    is_set_up = here.declares_needs or table.known_issues or table.matrix != Manifest().matrix
    if (here.root / "tests").is_dir() and (is_set_up or (here.constraints / "tests").is_dir()):
        return [os.path.relpath(here.root / "tests", cwd)]
    return []


def _habitual(here: Project, cwd: Path, arguments: tuple[str, ...]) -> list[Target]:
    """The project's own way of running its tests."""
    if (here.constraints / BARE).is_dir():  # Committed locks keep their target.
        return [replace(_habitual_pytest(here, cwd), is_implied=True)]
    if of_a_tool := _of_a_tool(here, cwd, arguments):
        return [*of_a_tool.values()]
    answer = ask(cwd, arguments)
    target: Target
    if script := habits.own_script(cwd, here.root):
        target = _command(script[0], here, script[1], cwd)
    elif discovery := habits.unittest_discovery(cwd, here.root):
        target = _command(discovery, here, cwd, cwd)
    elif habits.has_pytest_tests(cwd, here.root):
        target = _habitual_pytest(here, cwd)
    else:
        raise NoTests(
            f"There is nothing to run, since {cwd} has no tests. {' '.join([*answer.notes, ''])}"
            "Name a script or a notebook, or give your own command, as in: pinproof run --command 'python train.py'"
        )
    return [replace(target, is_implied=True, notes=answer.notes)]


def _habitual_pytest(here: Project, cwd: Path) -> Suite:
    return _bare_pytest(here, cwd, as_module=cwd == here.root and habits.runs_pytest_as_module(cwd))


def _of_a_tool(here: Project, cwd: Path, arguments: tuple[str, ...]) -> dict[str, Target]:
    """The tests of tox or Hatch, by the names of their targets."""
    choices = ask(cwd, arguments).setups
    python = requirements.nearest_python(ProjectFiles.read(here.root).requires_python)
    found = suites(choices, python) if choices else {}
    return {name: replace(_command(name, here, cwd, cwd), choices=own, is_implied=True) for name, own in found.items()}


def _command(text: str, here: Project, start: Path, cwd: Path) -> Command:
    if not text.strip() or "\0" in text:
        raise InputError("A command is empty, or holds a null character. Write it like 'python -m train'.")
    settings, choices = here.defaults or Manifest(source="--command"), (Setup(commands=(text,)),)
    command = Command(name_of(spelling := masked(text)), start, spelling, settings, here, choices=choices)
    return _with_project(_placed(command, start), cwd)


def _bare_pytest(here: Project, cwd: Path, as_module: bool = False) -> Suite:
    settings = here.defaults or Manifest(source=BARE)
    return _with_project(_placed(Suite(BARE, cwd, BARE, settings, here, is_bare=True, as_module=as_module), cwd), cwd)


def _load(word: str, here: Project, cwd: Path, arguments: tuple[str, ...]) -> Target:
    owners = (project.built_in(), here)
    named = {name: (folder, owner) for owner in owners for name, folder in owner.scenario_folders().items()}
    path = Path(os.path.realpath(cwd / word))
    if word in named and not (path / "scenario.toml").is_file():
        return _scenario(*named[word], spelling=word)
    if word == BARE and not path.exists():
        return _bare_pytest(here, cwd)
    if re.fullmatch("(tox|hatch)(-.+)?", word) and not path.exists():
        if word not in (of_a_tool := _of_a_tool(here, cwd, arguments)):
            raise InputError(f"{cwd} has no tests of tox's or Hatch's called {word!r}. {suggest(word, of_a_tool)}")
        return of_a_tool[word]
    if not (word and os.path.exists(os.path.join(cwd, word))):
        nearby = [str(Path(word).parent / entry.name) for entry in path.parent.glob("*.py")]
        hint = did_you_mean(word, [*named, *nearby]) or "A command goes after --command, in quotes."
        # A word of this form was most likely meant for a scenario.
        scenarios = f" The scenarios are {', '.join(named)}." if re.fullmatch(r"[a-z]+(_[a-z]+)+", word) else ""
        raise InputError(f"{word!r} is neither a scenario nor a path. {hint}{scenarios}")
    if path.name == "scenario.toml":
        path = path.parent
    folder = path if path.is_dir() else path.parent
    owner = project.at(project.find_root(folder) or (cwd if path.is_relative_to(cwd) else folder))
    spelling = f"./{word}" if word.startswith("-") else word
    if (path / "scenario.toml").is_file():
        return _scenario(path, owner, spelling)
    if not path.is_dir() and path.suffix not in (".py", ".ipynb"):
        raise InputError(
            f"{word} is not a Python file. A target is a scenario, a pytest file or folder, a script or a notebook. "
            f"To run it as a command, give --command {shlex.quote(os.path.join('.', word.removeprefix('./')))}."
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


def _placed(target: _T, cwd: Path) -> _T:
    """Start a target where the user stands. In a monorepo, widen its root to hold that folder and pytest's settings."""
    own = target.project.root
    roots = [own, *project.enclosing(own)]
    start = cwd if cwd.is_relative_to(roots[-1]) else own
    settings = pytest_settings.find(target.folder, roots[-1]) if "pytest" in target.tools else None
    if isinstance(target, Suite) and not settings:
        _warn_of_settings_above(roots[-1])
    root = next(each for each in roots if start.is_relative_to(each) and (settings or own).is_relative_to(each))
    placed = replace(target, start=start, enclosing=None if root == own else root)
    if placed.has_view:
        return placed
    if target.path == root:
        raise InputError(f"{root} is the whole file system. Name the tests, or run pinproof in their folder.")
    say(f"pinproof: {target.spelling} starts in an empty folder, since no private view can be made of {root}.")
    return replace(placed, start=None)


def _with_project(target: _T, cwd: Path) -> _T:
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
    if len(settings.commands) > 1:
        raise InputError(f"{path}: command: a scenario has one command. Join them with &&.")
    if settings.commands:
        choices = (Setup(commands=settings.commands),)
        return ScenarioCommand(folder.name, folder, spelling, settings, owner, start=folder, choices=choices)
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
    if settings.commands:
        raise InputError(f"{source} [tool.pinproof]: command: this file is itself what runs. Use --command.")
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
        names |= {*PROGRAMS} | names_of_tests(target.project.root)
    for key, named in patterns.items():
        for pattern in named:
            last = re.split("::|/", pattern.partition("[")[0])[-1]
            if not any(names_check(last, name) for name in names | {SESSION}):
                raise InputError(
                    f"{target.manifest.source}: {key}: {target.name} has no check {pattern!r}. {suggest(last, names)}"
                )
