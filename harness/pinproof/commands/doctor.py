"""`pinproof doctor`. It uses no network, and imports nothing from the environment that it reads."""

import argparse
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pinproof.base.errors import Exit, InputError
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.judge.doctor.diagnosis import Diagnosis
from pinproof.judge.doctor.subjects import Subject, gather
from pinproof.model import results
from pinproof.model.sightings import Requires, Series, series_of, unpack
from pinproof.plan import project
from pinproof.plan.loading import load_targets
from pinproof.plan.targets import Target
from pinproof.project.pins.environment import active_python, read_environment
from pinproof.project.pins.model import PinFile
from pinproof.project.pins.reader import read_for_its_python
from pinproof.report import terminal
from pinproof.report.answers import doctor

# The nox sessions of these names write them beside the built-in baseline.
_PACKED = ("grids.json", "ends.json")


def main(arguments: argparse.Namespace) -> Exit:
    file, installed = _read(arguments)
    subjects, shipped = _knowledge(arguments.results or [])
    diagnosis = Diagnosis(subjects, {**shipped, **installed}, file.versions, file.nearest_python, file.overrides)
    for note in file.notes:
        say(note)
    if arguments.json:
        options.print_json(doctor.document(file, diagnosis))
    else:
        terminal.print_blocks([*doctor.blocks(file, diagnosis)])
    return Exit.FINDING if diagnosis.problems or diagnosis.conflicts else Exit.OK


def _read(arguments: argparse.Namespace) -> tuple[PinFile, Requires]:
    if arguments.lock is None:
        return read_environment(active_python() if arguments.env is None else arguments.env)
    if arguments.env is not None:
        raise InputError("`pinproof doctor` reads --env or --lock, not both.")
    file = read_for_its_python(arguments.lock)
    if not file.entries and not file.unindexed:
        raise InputError(f"{file.source} names no package, so there is nothing to look up.")
    return file, {}


def _knowledge(others: Sequence[str]) -> tuple[Sequence[Subject], Requires]:
    """All that the manifests, the baselines and the results files in `others` say."""
    targets, built_in = _targets(), project.built_in()
    owners = {target.name: target.project.reports for target in targets}
    series: list[Series] = []
    for reports in sorted(set(owners.values())):
        if (path := reports / "baseline/results.json").is_file():
            series += (each for each in series_of(results.load(path).results) if owners.get(each.target) == reports)
    requires: Requires = {}
    for name in _PACKED:
        packed, declared = unpack(built_in.reports / "baseline" / name)
        # A project's target of the same name is another workflow, of which these runs say nothing.
        series += (each for each in packed if owners.get(each.target, built_in.reports) == built_in.reports)
        requires = {**requires, **declared}
    shared = {name for name, reports in owners.items() if reports == built_in.reports}
    series += _foreign(others, shared)
    return gather({target.name: target.manifest for target in targets}, series), requires


def _foreign(files: Sequence[str], shared: Collection[str]) -> Iterator[Series]:
    """Only a built-in scenario is the same for everyone. Another team's `tests` are not the user's."""
    for file in files:
        for each in series_of(results.load(Path(file)).results):
            yield each if each.target in shared else replace(each, target=f"{each.target} in {file}")


def _targets() -> list[Target]:
    """List every scenario and the project's other targets. A project's target replaces a built-in namesake."""
    here = project.current()
    scenarios = load_targets(sorted({*project.built_in().scenario_folders(), *here.scenario_folders()}))
    others = load_targets([]) if here.targets or (here.defaults and here.defaults.known_issues) else []
    return list({target.name: target for target in (*scenarios, *others)}.values())
