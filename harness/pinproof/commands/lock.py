"""`pinproof lock`: bring constraints/ in line with the manifests, or say where it is not."""

import argparse
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pinproof.base.errors import CouldNotTell, Exit, InputError
from pinproof.base.files import read_text, write_atomically
from pinproof.base.requirements import Range
from pinproof.base.sources import Sources
from pinproof.base.terminal import terminal_line
from pinproof.commands import dry_run, options
from pinproof.engine import project_needs
from pinproof.engine.session import Session, open_session
from pinproof.lock import committed
from pinproof.model import results
from pinproof.model.not_run import NotRun
from pinproof.plan import cells as plan
from pinproof.plan.cells import Cell
from pinproof.plan.loading import load_targets
from pinproof.plan.targets import Target


@dataclass(frozen=True)
class _LockStatus:
    path: Path
    # One of current, missing, stale and orphaned. A cell that has no solution is conflict, unsupported or error.
    state: str
    content: str | None = None
    reason: str | None = None
    is_finding: bool = False


def main(arguments: argparse.Namespace) -> Exit:
    targets = load_targets(arguments.targets)
    if not arguments.check and (built_in := next((t for t in targets if t.project.read_only), None)):
        raise InputError(f"{built_in.name} is built in, so its locks are read-only. Name a target of your own.")
    ranges: dict[Path, dict[str, Sequence[str]]] = {committed.ranges_path(target): {} for target in targets}
    with open_session(options.settings(arguments)) as session:

        def expand(target: Target, sources: Sources, name: str, wanted: Range) -> Sequence[str]:
            versions = session.expand(target, sources, name, wanted)
            ranges[committed.ranges_path(target)][committed.range_key(name, wanted)] = versions
            return versions

        overrides = replace(options.overrides(arguments), profile=None)
        targets = [project_needs.settle(session, target, overrides, has_other_needs=False) for target in targets]
        cells = plan.plan(targets, overrides, expand)
        dry_run.announce(cells)
        with session.threads(2 * session.settings.jobs) as pool:
            entries = list(pool.map(functools.partial(_examine, session, arguments.check), cells))
    entries += [entry for path, found in ranges.items() for entry in _examine_ranges(path, found)]
    kept = {entry.path for entry in entries if entry.state not in ("conflict", "unsupported")}
    entries += [_LockStatus(path, "orphaned") for path in _orphans(targets, kept, everywhere=not arguments.targets)]

    outdated = [entry for entry in entries if entry.state in ("missing", "stale", "orphaned")]
    foreign = [entry.path for entry in outdated if entry.state == "stale" and not committed.may_replace(entry.path)]
    if foreign and not arguments.check:
        raise InputError(f"{foreign[0]} is where a lock belongs, and was not written by pinproof. Move or delete it.")
    for entry in () if arguments.check else outdated:
        if entry.content is None:
            entry.path.unlink()
        else:
            write_atomically(entry.path, entry.content)
    _show(entries, arguments)
    if (arguments.check and outdated) or any(entry.is_finding for entry in entries):
        return Exit.FINDING
    return Exit.COULD_NOT_TELL if any(entry.state == "error" for entry in entries) else Exit.OK


def _examine(session: Session, only_checking: bool, cell: Cell) -> _LockStatus:
    path = committed.lock_path(cell)
    state = "stale" if path.exists() else "missing"
    try:
        needs = session.needs(cell)
        if path.exists() and committed.is_current(path, needs):
            return _LockStatus(path, "current")
        if only_checking and (path.exists() or cell.origin == "explicit"):
            return _LockStatus(path, state)
        lock = session.resolver.resolve(cell, needs, portable=True)
    except CouldNotTell as problem:
        lock = NotRun("error", str(problem))
    if isinstance(lock, NotRun):
        return _LockStatus(path, lock.outcome, None, lock.reason, lock.outcome != "error" and cell.origin == "explicit")
    return _LockStatus(path, state, committed.render(cell, needs, lock))


def _examine_ranges(path: Path, found: dict[str, Sequence[str]]) -> Iterator[_LockStatus]:
    content = results.encode(dict(sorted(found.items()))).decode()
    if not path.exists():
        yield from [_LockStatus(path, "missing", content)] if found else []
    elif not found:
        yield from [_LockStatus(path, "orphaned")] if committed.may_replace(path) else []
    elif read_text(path) != content:
        yield _LockStatus(path, "stale", content)


def _orphans(targets: Sequence[Target], kept: set[Path], everywhere: bool) -> Iterator[Path]:
    """Find the locks that pinproof wrote for a cell that is no longer planned, or for a target that is gone."""
    folders = {target.constraints for target in targets}
    for project in {target.project.root: target.project for target in targets}.values():
        for path in sorted(project.constraints.glob("*/*.txt")):
            locked = path not in kept and committed.locked_target(path)
            if locked and (path.parent in folders or (everywhere and not (project.root / locked).exists())):
                yield path


def _show(entries: Sequence[_LockStatus], arguments: argparse.Namespace) -> None:
    if arguments.json:
        listed = [{"path": os.path.relpath(e.path), "state": e.state, "reason": e.reason} for e in entries]
        options.print_json({"schema": results.SCHEMA, "locks": listed})
        return
    done = {} if arguments.check else {"missing": "wrote", "stale": "rewrote", "orphaned": "removed"}
    for entry in entries:
        if entry.state != "current":
            line = f"{done.get(entry.state, entry.state):12}{os.path.relpath(entry.path)}"
            print(terminal_line(line + (f": {entry.reason}" if entry.reason else "")))
    print(f"{sum(entry.state == 'current' for entry in entries)} locks were current.")
