"""`pinproof bisect`."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
from packaging.version import Version

from pinproof.base.errors import Exit, InputError
from pinproof.base.files import short_name
from pinproof.commands import options
from pinproof.commands.context import Context
from pinproof.engine.session import Session
from pinproof.lock import lockfile
from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import Result
from pinproof.plan.cells import Cell
from pinproof.plan.targets import load_targets
from pinproof.report.answers import bisect as report
from pinproof.run.job import Job
from pinproof.search import cells
from pinproof.search.algorithms.delta_debugging import difference
from pinproof.search.algorithms.isolate import releases_between
from pinproof.search.bisect import ends
from pinproof.search.bisect.bisection import Bisection, bisect
from pinproof.search.bisect.coupled import cause_among
from pinproof.search.probes import Probed, ProbeRunner
from pinproof.search.symptom import Symptom
from pinproof.search.ways_out import ways_out
from pinproof.system.index import Index

# With more culprits than this, as when torch brings its CUDA libraries, the rest get no release line.
_MOST_LINES = 4


def main(arguments: argparse.Namespace) -> Exit:
    context = Context(arguments, ["bisect.json", "report.html"], [arguments.good, arguments.bad])
    overrides = context.overrides
    good, bad = ends.parse(arguments.good, "--good"), ends.parse(arguments.bad, "--bad")
    try:
        re.compile(arguments.match or "")
    except re.error as error:
        raise InputError(f"--match: {arguments.match!r} is not a regular expression ({error}).") from None
    base = cells.template(load_targets([arguments.target])[0], overrides)
    if not overrides.pythons:
        base = replace(base, python=ends.python_of([good, bad], base.python))
    fixed = {name: base.pins[name] for name in overrides.pins}
    with context.session() as session:
        runner = ProbeRunner(session)
        bisection = bisect(runner, base, fixed, good, bad, arguments.match)
        answer = _answer(bisection, runner, _Locks(session, context.out, overrides.typed), context.created)
    report.write(answer, context.out)
    if arguments.json:
        options.print_json(answer.document)
    else:
        report.show(answer, context.out.path)
    return Exit.OK if answer.culprits else Exit.COULD_NOT_TELL


@dataclass(frozen=True)
class _Locks:
    """Writes locks into the report's folder. No `run` command plans a probe again, so its lock stands for it."""

    session: Session
    folder: ReportFolder
    # The --with values as they were typed.
    typed: Sequence[str]

    def write(self, cell: Cell, name: str) -> str:
        job = self.session.lock(cell)
        assert isinstance(job, Job)
        return str(self.folder.path / self.folder.add(name, lockfile.render(job.lock, {"cell": cell.id})))

    def command(self, cell: Cell, result: Result, lock: str) -> str:
        words = shlex.split(result.reproduce)
        settings = words[words.index("--cell") + 2 :]
        settings = settings[2:] if settings[:1] == ["--as-of"] else settings
        words = ["pinproof", "check", cell.target.spelling, "--head", lock, "--python", cell.python]
        words += [word for text in self.typed for word in ("--with", text)]
        return shlex.join([*words, *(["--device", cell.device] if cell.device != "cpu" else []), *settings])

    def reproducible(self, probed: Probed) -> Result:
        if probed.forced or not probed.result.packages:
            return msgspec.structs.replace(probed.result, reproduce="")
        lock = self.write(probed.cell, f"locks/{short_name(probed.cell.id)}.txt")
        return msgspec.structs.replace(probed.result, reproduce=self.command(probed.cell, probed.result, lock))


def _answer(bisection: Bisection, runner: ProbeRunner, written: _Locks, created: str) -> report.Answer:
    prober, found = bisection.prober, bisection.found
    cause = cause_among(prober, found) if prober and found and bisection.culprits else None
    names = [name for name in (cause and cause.package, bisection.suspect) if name]
    names = list(dict.fromkeys(names + [change.package for change in (found.culprits if found else ())]))
    symptom = prober.symptom if prober else Symptom("")
    steps = [_step(n, probed, bisection, names, symptom, written) for n, probed in enumerate(runner.log, 1)]
    lines = {name: line for name in names[:_MOST_LINES] if (line := _line(runner.session.index, name, steps))}
    yanked = {
        f"{name} {version}": release.yanked
        for name, line in lines.items()
        for version in line
        if (release := runner.session.index.release(name, version)) and release.yanked is not None
    }
    answer = report.Answer(bisection.direction, bisection.culprits, bisection.doubt, steps, lines, yanked, created)
    if not (prober and found and prober.confirms(found)):
        return answer

    good, bad = prober.result(found.good), prober.result(found.bad)
    sides = {"good": found.good, "bad": found.bad}
    paths = {side: written.write(prober.cell(pins), f"{side}.txt") for side, pins in sides.items()}
    failure = symptom.shown(bad)[0]
    return replace(
        answer,
        cause=cause,
        difference=difference(good.packages, bad.packages),
        span=[] if found.adjacent else found.culprits,
        signature=failure.signature,
        issue=failure.issue,
        locks=paths,
        reproduce=written.command(prober.cell(found.bad), bad, paths["bad"]),
        ways_out=[
            report.Way(w.kind, w.pins, written.write(w.cell, f"{w.kind}.txt"), w.without) for w in ways_out(bisection)
        ],
    )


def _step(
    number: int, probed: Probed, bisection: Bisection, names: Sequence[str], symptom: Symptom, written: _Locks
) -> report.Step:
    cell, result = probed.cell, probed.result
    # What a conflict asked for is all that is known of it.
    versions = result.packages or {**cell.held, **cell.pins}
    others = [c for c in difference(bisection.good_end, versions) if c.package not in names and c.good and c.bad]
    # A lone change that made a probe untestable has to be named.
    shown = [*names, *(change.package for change in others if len(others) == 1)]
    verdict = symptom.verdict(result)
    return report.Step(
        number=number,
        pins={name: versions[name] for name in shown if name in versions},
        others=len(others) if len(others) > 1 else 0,
        verdict=verdict,
        reason=symptom.obstacle(result) if verdict == "untestable" else None,
        confirming=probed.confirming and bool(result.checks),
        forced=probed.forced,
        result=written.reproducible(probed),
    )


def _line(index: Index, name: str, steps: Sequence[report.Step]) -> list[str]:
    probed = sorted({step.pins[name] for step in steps if name in step.pins}, key=Version)
    if len(probed) < 2:
        return probed
    return sorted({*probed, *releases_between(index.releases, name, probed[0], probed[-1])}, key=Version)
