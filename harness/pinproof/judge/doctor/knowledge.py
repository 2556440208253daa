"""Collects all that the manifests, the baselines and further results say."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pinproof.judge.doctor.subjects import Subject
from pinproof.model import results
from pinproof.model.sightings import Requires, SightingSeries, series_of, unpack
from pinproof.plan import project
from pinproof.plan.loading import built_in_scenarios, load_targets
from pinproof.plan.targets import Target

# `nox -s grids` and `nox -s ends` write these beside the built-in baseline.
_PACKED = ("grids.json", "ends.json")
# Every report asks for the knowledge, and what is built in does not change while pinproof runs.
_unpacked, _built_in_scenarios = cache(unpack), cache(built_in_scenarios)


def knowledge(others: Sequence[str]) -> tuple[Sequence[Subject], Requires]:
    """`others` are the paths of further results files."""
    targets, built_in = _targets(), project.built_in()
    owners = {target.name: target.project.reports for target in targets}
    series: list[SightingSeries] = []
    for reports in sorted(set(owners.values())):
        measured = _built_in_baseline() if reports == built_in.reports else _baseline(reports)
        series += (each for each in measured if owners.get(each.target) == reports)
    requires: Requires = {}
    for name in _PACKED:
        packed, declared = _unpacked(built_in.reports / "baseline" / name)
        # A project's target of the same name is another workflow, of which these runs say nothing.
        series += (each for each in packed if owners.get(each.target, built_in.reports) == built_in.reports)
        requires = {**requires, **declared}
    shared = {name for name, reports in owners.items() if reports == built_in.reports}
    series += _foreign(others, shared)
    subjects = {target.name: Subject(target.name, target.manifest.title, target.manifest) for target in targets}
    for each in series:  # Series of one name are taken to be of one target.
        subject = subjects.setdefault(each.target, Subject(each.target, each.title))
        subject.sightings += each.sightings
        subject.varied.update(each.varied)
    return list(subjects.values()), requires


def _baseline(reports: Path) -> list[SightingSeries]:
    path = reports / "baseline/results.json"
    return series_of(results.load(path).results) if path.is_file() else []


@cache
def _built_in_baseline() -> list[SightingSeries]:
    return _baseline(project.built_in().reports)


def _foreign(files: Sequence[str], shared: Collection[str]) -> Iterator[SightingSeries]:
    """Only a built-in scenario is the same for everyone. Another team's `tests` are not the user's."""
    for file in files:
        for each in series_of(results.load(Path(file)).results):
            yield each if each.target in shared else replace(each, target=f"{each.target} in {file}")


def _targets() -> list[Target]:
    """List every scenario and the project's other targets. A project's target replaces a built-in namesake."""
    here = project.current()
    own = load_targets([*names]) if (names := here.scenario_folders()) else []
    scenarios = sorted([*_built_in_scenarios(), *own], key=lambda target: target.name)
    others = load_targets([]) if here.targets or (here.defaults and here.defaults.known_issues) else []
    return list({target.name: target for target in (*scenarios, *others)}.values())
