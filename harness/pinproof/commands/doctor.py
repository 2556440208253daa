"""`pinproof doctor`. It uses no network, and imports nothing from the environment that it reads."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.base.errors import Exit, InputError
from pinproof.base.terminal import for_terminal, say
from pinproof.commands import options
from pinproof.judge.doctor import Diagnosis, MatchedIssue, diagnose, pins_of
from pinproof.model import results
from pinproof.model.results import SCHEMA, Result
from pinproof.pinfiles.environment import active_python, read_environment
from pinproof.pinfiles.model import PinFile
from pinproof.pinfiles.reader import read_for_its_python
from pinproof.plan import project
from pinproof.plan.targets import Target, load_targets


def main(arguments: argparse.Namespace) -> Exit:
    if arguments.env is not None and arguments.lock is not None:
        raise InputError("`pinproof doctor` reads --env or --lock, not both.")
    if arguments.lock is not None:
        file = read_for_its_python(arguments.lock)
        if not file.entries and not file.unindexed:
            raise InputError(f"{file.source} names no package, so there is nothing to look up.")
    else:
        file = read_environment(active_python() if arguments.env is None else arguments.env)
    targets = _targets()
    baselines = {owner: _baseline(owner) for owner in {target.project.reports for target in targets}}
    python = file.nearest_python
    found = (diagnose(target, file.versions, python, baselines[target.project.reports]) for target in targets)
    diagnoses = [diagnosis for diagnosis in found if diagnosis]
    for note in file.notes:
        say(note)
    if arguments.json:
        options.print_json(_document(diagnoses))
    else:
        print(for_terminal("\n".join(_lines(file, diagnoses))))
    return Exit.FINDING if any(each.findings or each.unexplained for each in diagnoses) else Exit.OK


def _targets() -> list[Target]:
    """List every scenario and the project's other targets. A project's target replaces a built-in namesake."""
    here = project.current()
    scenarios = load_targets(sorted({*project.built_in().scenario_folders(), *here.scenario_folders()}))
    others = load_targets([]) if here.targets or (here.defaults and here.defaults.known_issues) else []
    return list({target.name: target for target in (*scenarios, *others)}.values())


def _baseline(reports: Path) -> Sequence[Result]:
    path = reports / "baseline/results.json"
    return results.load(path).results if path.is_file() else []


def _document(diagnoses: Sequence[Diagnosis]) -> dict[str, object]:
    issues = [
        {
            "target": each.target.name,
            "url": finding.issue.url,
            "signature": finding.signature,
            "device": finding.issue.device,
            "writer": finding.issue.writer or None,
            "nearest": pins_of(finding.nearest, each.target) if finding.nearest else {},
        }
        for each in diagnoses
        for finding in each.findings
    ]
    covered = [{"target": d.target.name, "packages": d.versions, "status": _status(d)} for d in diagnoses]
    return {"schema": SCHEMA, "issues": issues, "targets": covered}


def _status(diagnosis: Diagnosis) -> str:
    if diagnosis.findings or diagnosis.unexplained:
        return "failing"
    return "passed" if any(result.outcome == "pass" for result in diagnosis.seen) else "untested"


def _lines(file: PinFile, diagnoses: Sequence[Diagnosis]) -> Iterator[str]:
    count = sum(len(each.findings) for each in diagnoses)
    issues = f"{count or 'no'} known issue{'s apply' if count > 1 else ' applies'}"
    yield f"{file.source} (Python {file.nearest_python}, {len(file.versions)} packages): {issues}."
    for each in sorted(diagnoses, key=lambda each: ("failing", "untested", "passed").index(_status(each))):
        yield ""
        versions = ", ".join(f"{name} {version or '(no version)'}" for name, version in each.versions.items())
        yield f"{each.target.name}: {_status(each)} with {versions}{_devices(each)}"
        for finding in each.findings:
            yield from _finding(each, finding, file.nearest_python)
        yield from (f"  seen to fail, with no known issue: {signature}" for signature in each.unexplained)
    if not diagnoses:
        yield "No scenario is about these packages, so they are untested."
    elif any(_status(each) == "untested" for each in diagnoses):
        yield "\nUntested does not mean fine. `pinproof check TARGET --head FILE` runs a target under a file's pins."


def _devices(diagnosis: Diagnosis) -> str:
    if _status(diagnosis) != "passed":
        return ""
    names = {"cpu": "the CPU", "cuda": "CUDA", "simulated": "simulated CUDA"}
    return ", on " + " and ".join(sorted({names[r.device] for r in diagnosis.seen if r.outcome == "pass"}))


def _finding(diagnosis: Diagnosis, finding: MatchedIssue, python: str) -> Iterator[str]:
    issue, nearest = finding.issue, finding.nearest
    yield f"  {finding.signature}" + {None: "", "cpu": " (on the CPU only)", "cuda": " (on CUDA only)"}[issue.device]
    if issue.writer:
        yield f"    Only with files written under {', '.join(name + wanted for name, wanted in issue.writer.items())}."
    yield from (f"    {text}" for text in (issue.note, issue.url) if text)
    if nearest is None:
        yield "    No pins were seen to pass this check."
        return
    pins = " ".join(f"{name}=={version}" for name, version in pins_of(nearest, diagnosis.target).items())
    remarks = [f"Python {nearest.python}"] * (nearest.python != python)
    remarks += ["on simulated CUDA"] * (nearest.device == "simulated")
    remarks += ["other checks fail there"] * (nearest.outcome != "pass")
    yield f"    Nearest pins seen to pass: {pins}" + (f" ({'; '.join(remarks)})" if remarks else "")
