"""What to install for each target and device, and what those pins were seen not to do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pinproof.base.phrases import listing
from pinproof.model.axes import DEVICES, values_by_axis, version_order
from pinproof.model.check_names import split_last
from pinproof.model.results import FAILURES, Check, Result, failed_corners, works
from pinproof.report.marks import share

_MOST_NAMES = 4


@dataclass(frozen=True)
class Caveat:
    text: str
    # The cell that shows it.
    result: Result


@dataclass(frozen=True)
class Advice:
    device: str
    # What was seen, and in which cell.
    verdict: Caveat
    # The pins to copy. They are None if no cell works, and empty if nothing is pinned.
    pins: str | None
    caveats: Sequence[Caveat] = ()


class Adviser:
    def __init__(self, results: Sequence[Result]) -> None:
        self._failing = [result for result in results if result.outcome in FAILURES]
        # The advice names every package that any cell pins, even where the chosen cell left it to the resolver.
        self._watched = {name for result in results for name in result.pins}

    def on(self, results: Sequence[Result]) -> list[Advice]:
        """`results` must all belong to one target."""
        cells = _newest_first(results)
        by_device = ([result for result in cells if result.device == device] for device in DEVICES)
        return [self._advice(group) for group in by_device if group]

    def _advice(self, cells: Sequence[Result]) -> Advice:
        best = next((result for result in cells if result.outcome == "pass" or works(result)), None)
        device = DEVICES[cells[0].device]
        if best is None:
            return Advice(device, _closest(cells), None)
        pins = best.pins | {name: best.packages[name] for name in self._watched & best.packages.keys()}
        verdict = f"Passes on Python {best.python}."
        if corners := failed_corners(best):
            verdict = f"Works on Python {best.python}, except {_names(corners)}."
        if skipped := [check for check in best.checks if check.outcome == "unsupported"]:
            verdict += f" Skipped, and so not known to work: {_names(skipped)}."
        copyable = " ".join(f"{name}=={version}" for name, version in sorted(pins.items()))
        return Advice(device, Caveat(verdict, best), copyable, list(self._failures_elsewhere(best, pins)))

    def _failures_elsewhere(self, best: Result, pins: Mapping[str, str]) -> Iterator[Caveat]:
        """The other cells that have these very versions, and fail a check that the best one does not."""
        known = {check.name for check in best.checks if check.outcome in FAILURES}
        found: dict[str, list[Result]] = defaultdict(list)
        for other in self._failing:
            is_own = other.target == best.target
            # Another target's failure applies only if the advice names every package that it pins.
            is_covered = is_own or (other.pins and other.pins.keys() <= pins.keys() and other.device == best.device)
            agrees = is_covered and all(other.packages.get(name, version) == version for name, version in pins.items())
            is_told = is_own and other.checks and not _failed(other, known)
            if agrees and other is not best and not is_told:
                found[_circumstances(other, best, pins)].append(other)
        for circumstances, cells in found.items():
            checks = [c for cell in cells for c in _failed(cell, known if cell.target == best.target else set())]
            yield Caveat(f"Fails {circumstances}" + (f": {_names(checks)}." if checks else "."), cells[0])


def _failed(result: Result, known: set[str]) -> list[Check]:
    return [check for check in result.checks if check.outcome in FAILURES and check.name not in known]


def _circumstances(other: Result, best: Result, pins: Mapping[str, str]) -> str:
    further = [f"{name} {version}" for name, version in other.pins.items() if name not in pins]
    parts = [
        other.target != best.target and f"in {other.target}",
        further and f"with {', '.join(further)} installed too",
        other.python != best.python and f"on Python {other.python}",
        other.device != best.device and f"on {DEVICES[other.device]}",
        other.writer is not None and "on saved files of some versions",
    ]
    return " ".join(part for part in parts if isinstance(part, str)) or "with other versions of what is not pinned"


def _closest(cells: Sequence[Result]) -> Caveat:
    if not (partly := list(filter(share, cells))):
        return Caveat("No cell passes.", cells[0])
    closest = min(partly, key=lambda result: sum(check.outcome in FAILURES for check in result.checks))
    pins = ", ".join(f"{name} {version}" for name, version in sorted(closest.pins.items()))
    said = f"No cell passes every check. The closest passes {share(closest)}"
    return Caveat(said + (f": {pins}." if pins else "."), closest)


def _names(checks: Sequence[Check]) -> str:
    return listing(list(dict.fromkeys(split_last(check.name)[1] for check in checks)), _MOST_NAMES)


def _newest_first(results: Sequence[Result]) -> list[Result]:
    """Sort by the package with the most tested versions first. Cells that read saved files are left out."""
    cells = [result for result in results if result.writer is None]
    values = values_by_axis(result.pins for result in cells)
    packages = sorted(values, key=lambda name: -len(values[name]))

    def recency(result: Result) -> tuple[object, ...]:
        versions = [version_order(result.pins.get(name) or result.packages.get(name, "")) for name in packages]
        return versions, len(result.pins), version_order(result.python)

    return sorted(cells, key=recency, reverse=True)
