"""`pinproof bounds`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

import msgspec
from packaging.version import Version

from pinproof.base import limits, requirements
from pinproof.base.errors import Exit, InputError
from pinproof.base.requirements import AxisValue, Range
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.engine.session import Interrupted, Session
from pinproof.model import results
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA, Result, Run
from pinproof.plan.cells import Cell, Overrides
from pinproof.plan.targets import Target, load_targets
from pinproof.report.answers import bot_rules
from pinproof.report.answers import bounds as report
from pinproof.run.job import Job
from pinproof.search import cells, declared
from pinproof.search.bounds import grid as measured
from pinproof.search.bounds.forbidden import forbidden_cells
from pinproof.search.bounds.grid import Declared, Measured


def main(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, [*RUN_REPORTS, "bounds.json"])
    overrides, axes = _with_axes(context.overrides, arguments.vary)
    targets = load_targets(arguments.targets)
    with context.session() as session:

        def expand(target: Target, name: str, wanted: Range) -> Sequence[str]:
            return session.expand(target, name, wanted, "--vary")

        planned = [cell for target in targets for cell in cells.grid(target, overrides, expand)]
        limits.CELLS.enforce(len(planned), f"A run of {len(planned)} cells")
        try:
            finished, partial = _measure(session, planned, axes), False
        except Interrupted as interruption:
            finished, partial = interruption.results, True
        metadata = {} if partial else _declared(session, planned, finished)
        releases = {name: _releases(session, name, planned) for name in axes}
    run = Run(
        schema=SCHEMA, results=finished, created=context.created, partial=partial, planned=[cell.id for cell in planned]
    )
    # An interrupted run may have finished only some of a combination's cells.
    grid = Measured(measured.dependents_first(axes, metadata), [] if partial else finished, releases)
    answer = report.Answer(run, grid, grid.bounds(), list(grid.audit(metadata)))
    document = {**msgspec.structs.asdict(run), "bounds": answer.bounds, "audit": answer.audit}
    if arguments.emit:
        excluded = bot_rules.exclusions(grid)
        document["rules"] = emitted = (bot_rules.renovate if arguments.emit == "renovate" else bot_rules.dependabot)(
            excluded
        )
        for note in excluded.notes:
            say(note)

    timed_out = any(result.outcome == "timeout" for result in finished)
    code = Exit.OK if results.is_conclusive(run) and not timed_out else Exit.COULD_NOT_TELL
    try:
        report.write(answer, context.out)
        context.out.write("bounds.json", results.encode(document))
    except OSError as error:
        say(f"pinproof: the reports could not be written to {context.out.path}: {error.strerror}.")
        code = Exit.COULD_NOT_TELL
    if arguments.json:
        options.print_json(document)
    elif arguments.emit:
        say(answer.headline)
        sys.stdout.buffer.write(emitted.encode())
    else:
        report.show(answer, context.out.path)
    return code


def _measure(session: Session, planned: Sequence[Cell], axes: Sequence[str]) -> list[Result]:
    longest = max(axes, key=lambda name: len({cell.pins[name] for cell in planned}))
    say(f"resolving {len(planned):,} cells")
    forbidden = forbidden_cells(session, planned, longest)
    finished = session.finish_cells([cell for cell in planned if cell.id not in forbidden])
    if any(each.notes.readers for each in finished):
        say("Checks that read another cell's files were left out. `pinproof run` crosses writers with readers.")
    ran = iter(finished)
    return [
        (session.describer.unrun(cell, None, forbidden[cell.id]) if cell.id in forbidden else next(ran)).result
        for cell in planned
    ]


def _with_axes(overrides: Overrides, vary: Sequence[str]) -> tuple[Overrides, list[str]]:
    """A --pin of several releases is an axis too, or a bound would hide which of them it holds for."""
    varied: dict[str, tuple[AxisValue, ...]] = {}
    for text in vary:
        name, value = requirements.pin(text, "--vary")
        if name == "python":
            raise InputError("--vary: Python is not a package. Give --python once for each version.")
        if name in overrides.pins:
            raise InputError(f"{name} has both --vary and --pin. Drop one of the two.")
        varied[name] = (*varied.get(name, ()), value)
    several = [name for name, values in overrides.pins.items() if len(values) > 1 or isinstance(values[0], Range)]
    return replace(overrides, pins={**overrides.pins, **varied}), [*several, *varied]


def _releases(session: Session, name: str, planned: Sequence[Cell]) -> set[str]:
    """Those that a specifier could be taken to vouch for. Installers pass over pre-releases unless one is named."""
    asked = {cell.pins[name] for cell in planned}
    early = any(Version(version).is_prerelease for version in asked)
    listed = (release.version for release in session.index.releases(name))
    return asked | {version for version in listed if early or not Version(version).is_prerelease}


def _declared(session: Session, planned: Sequence[Cell], finished: Sequence[Result]) -> Declared:
    """Of the releases that the user chose: the pinned ones, and their own packages."""
    found: dict[tuple[str, str], dict[str, str]] = {}
    for cell, result in zip(planned, finished, strict=True):
        if result.checks and isinstance(job := session.lock(cell), Job):
            chosen = {*job.needs.exact, *(package.name for package in job.needs.local)}
            for wanted in job.wanted:
                if wanted.name in chosen and (wanted.name, wanted.version) not in found:
                    found[wanted.name, wanted.version] = declared.dependencies(session, wanted)
    return found
