"""`pinproof bounds`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from pinproof.base import limits, requirements
from pinproof.base.errors import Exit, InputError
from pinproof.base.requirements import AxisValue, Range
from pinproof.base.terminal import say
from pinproof.commands import dry_run, floors
from pinproof.commands.context import Context
from pinproof.commands.searching import run_search
from pinproof.engine.planning import announce
from pinproof.engine.session import Interrupted
from pinproof.model.not_run import NotRun
from pinproof.model.report_folder import RUN_REPORTS
from pinproof.model.results import SCHEMA, Result, Run
from pinproof.plan.cells import Cell, CellOptions
from pinproof.plan.targets import Target
from pinproof.report.answers import bot_rules
from pinproof.report.answers.answer import Answer
from pinproof.report.answers.bounds import BoundsReport
from pinproof.run.job import Job
from pinproof.search import cells
from pinproof.search.bounds.forbidden import forbidden_cells
from pinproof.search.bounds.grid import DeclaredRanges, MeasuredGrid, dependents_first
from pinproof.search.bounds.set_aside import Repeats, counted, examine
from pinproof.search.pipeline import Pipeline
from pinproof.search.prober import Prober
from pinproof.search.releases import releases


def main(arguments: argparse.Namespace) -> Exit:
    if arguments.floors and (arguments.vary or arguments.emit):
        other = "--vary" if arguments.vary else "--emit"
        raise InputError(f"--floors takes its packages from your project and runs no grid, so drop {other}.")
    if not (arguments.floors or arguments.vary):
        raise InputError("Give --vary with a package to try, or --floors. See `pinproof bounds --help`.")
    if arguments.dry_run:
        return _dry_run(arguments)
    return run_search(floors.search if arguments.floors else _search, arguments, [*RUN_REPORTS, "bounds.json"])


def _dry_run(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, (), is_search=True)
    with context.session() as session:
        pipeline = Pipeline(session)
        if arguments.floors:
            return dry_run.show(session, floors.first_cells(pipeline, context, arguments), arguments.json)
        _, planned, axes = _plan(pipeline, context, arguments)
        return dry_run.show(session, planned, arguments.json, _forbidden(pipeline, planned, axes))


def _plan(
    pipeline: Pipeline, context: Context, arguments: argparse.Namespace
) -> tuple[list[Target], list[Cell], list[str]]:
    overrides, axes = _with_axes(context.overrides, arguments.vary)
    targets = context.targets(arguments.targets)
    planned = [cell for target in targets for cell in cells.grid(target, overrides, pipeline.index, "--vary")]
    limits.CELLS.enforce(len(planned), f"A run of {len(planned)} cells")
    announce(planned)
    return targets, planned, axes


def _forbidden(pipeline: Pipeline, planned: Sequence[Cell], axes: Sequence[str]) -> dict[str, NotRun]:
    return forbidden_cells(
        Prober(pipeline), planned, max(axes, key=lambda name: len({cell.pins[name] for cell in planned}))
    )


def _search(prober: Prober, context: Context, arguments: argparse.Namespace) -> Answer:
    pipeline = prober.pipeline
    targets, planned, axes = _plan(pipeline, context, arguments)
    try:
        finished, repeats, partial = *_measure(pipeline, planned, axes), False
    except KeyboardInterrupt as interruption:
        finished = interruption.results if isinstance(interruption, Interrupted) else []
        repeats, partial = Repeats(), True
    metadata = {} if partial else _declared(pipeline, planned, finished)
    listed = {name: _releases(pipeline, name, planned) for name in axes}
    ids = [cell.id for cell in planned]
    run = Run(schema=SCHEMA, results=finished, created=context.created, partial=partial, planned=ids)
    # An interrupted run may have finished only some of a combination's cells, so it gives no bounds.
    grid = MeasuredGrid(dependents_first(axes, metadata), [] if partial else finished, listed)
    rules = None
    if arguments.emit:
        excluded = bot_rules.exclusions(grid)
        roots = [Path.cwd(), *(target.root for target in targets)]
        rules = bot_rules.renovate(excluded) if arguments.emit == "renovate" else bot_rules.dependabot(excluded, roots)
        for note in excluded.notes:
            say(note)
    return BoundsReport(run, grid, grid.bounds(), list(grid.audit(metadata)), repeats).answer(rules)


def _measure(pipeline: Pipeline, planned: Sequence[Cell], axes: Sequence[str]) -> tuple[list[Result], Repeats]:
    forbidden = _forbidden(pipeline, planned, axes)
    allowed = [cell for cell in planned if cell.id not in forbidden]
    prober = Prober(pipeline)
    finished = pipeline.run(pipeline.in_parallel(prober.locked, allowed))
    try:
        repeats = examine(prober, finished)
    except KeyboardInterrupt:
        raise Interrupted(finished) from None
    if any(each.notes.readers for each in finished):
        say("Checks that read another cell's files were left out. `pinproof run` crosses writers with readers.")
    ran = iter(finished)
    results = [(pipeline.refused(c, forbidden[c.id]) if c.id in forbidden else next(ran)).result for c in planned]
    return [counted(result, repeats, prober.noise) for result in results], repeats


def _with_axes(overrides: CellOptions, vary: Sequence[str]) -> tuple[CellOptions, list[str]]:
    """A --pin of several releases becomes an axis too, so that each bound says which of them it holds for."""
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


def _releases(pipeline: Pipeline, name: str, planned: Sequence[Cell]) -> set[str]:
    """All releases that a specifier could admit. Installers skip pre-releases unless the specifier names one."""
    asked = {cell.pins[name] for cell in planned}
    early = pipeline.index.admits_prereleases or any(Version(version).is_prerelease for version in asked)
    listed = releases(
        pipeline.index.within(planned[0].request.needs.sources), name, also=("yanked", "labelled", "prerelease")
    )
    return asked | {version for version in listed if early or not Version(version).is_prerelease}


def _declared(pipeline: Pipeline, planned: Sequence[Cell], finished: Sequence[Result]) -> DeclaredRanges:
    """The declared dependencies of the pinned releases and of the user's own packages."""
    found: dict[tuple[str, str], dict[str, str]] = {}
    for cell, result in zip(planned, finished, strict=True):
        if result.checks and isinstance(job := pipeline.lock(cell), Job):
            chosen = {*job.needs.exact, *(package.name for package in job.needs.local)}
            for wanted in job.wanted:
                if wanted.name in chosen and (wanted.name, wanted.version) not in found:
                    found[wanted.name, wanted.version] = pipeline.requires(wanted)
    return found
