"""Finds where the values of two sides first part. A value counts only if it is the same in every run of a side."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pinproof.search.diff.journal import SiteKey, WatchedRun, decode_parts
from pinproof.search.diff.model import Difference, Finding, Findings
from pinproof.search.diff.tolerance import Tolerance, gap, has_same_form
from pinproof_cell._trace._fingerprint import Part

# These return an address, or memory that was never written. Either can be the same in every run of one side.
_ARBITRARY = re.compile(r"builtins\.id|numpy\.ndarray|.*\.(new_)?empty(_like|_strided)?")
# A result may be off by this many times its inputs' rounding error, as when two close numbers are subtracted.
_GROWTH = 10


class _BothSamples(NamedTuple):
    site: SiteKey
    visit: int
    step: int
    base: bytes
    head: bytes


class Values:
    def __init__(
        self, base: Sequence[WatchedRun], head: Sequence[WatchedRun], checks: Collection[str], tolerance: Tolerance
    ) -> None:
        self._base, self._head, self._tolerance = base, head, tolerance
        self._sites = head[-1].sites | base[-1].sites
        # For each site, the parts that vary between runs of one side. What varies once is trusted nowhere.
        self._noisy: dict[SiteKey, set[str]] = defaultdict(set)
        self._noisy_numbers: set[SiteKey] = set()
        self._reached: set[SiteKey] = set()
        self.findings = Findings()
        # For each check with a difference, the step of the first.
        self.steps: dict[str, int] = {}
        for side in (base, head):
            self._measure_noise(side)
        for check in [check for check in base[-1].samples if check in checks]:
            self._compare(check)
        # Variables are not listed, since the place that made the noisy value already is.
        listed = (key for key in sorted(self._noisy) if not self._sites[key].source.isidentifier())
        self.findings.noisy = list(map(self._finding, listed))

    @property
    def is_mostly_noise(self) -> bool:
        results = [key for key in self._reached if self._sites[key].kind in ("call", "operator")]
        return bool(results) and sum(key in self._noisy for key in results) >= 0.8 * len(results)

    def _measure_noise(self, side: Sequence[WatchedRun]) -> None:
        *others, last = side
        for other in others:
            for check, samples in other.samples.items():
                for key, sample in samples.items():
                    twin = last.samples.get(check, {}).get(key)
                    if twin and twin.parts != sample.parts:
                        for path, one, two in _common(sample.parts, twin.parts):
                            if not self._tolerance.agree(one, two):
                                self._distrust(key[0], path, one)

    def _distrust(self, site: SiteKey, path: str, part: Part) -> None:
        self._noisy[site].add(path)
        if _is_one_number(path, part):
            self._noisy_numbers.add(site)

    def _pairs(self, check: str) -> Iterator[_BothSamples]:
        """The samples that every run has. Once runs have taken a closer look, only those runs need to have them."""
        runs = [*self._base, *self._head]
        needed = [run.samples.get(check, {}) for run in [run for run in runs if run.is_close_look] or runs]
        head = self._head[-1].samples.get(check, {})
        for key, sample in self._base[-1].samples[check].items():
            if key in head and all(key in samples for samples in needed):
                yield _BothSamples(*key, sample.step, sample.parts, head[key].parts)

    def _compare(self, check: str) -> None:
        first: tuple[_BothSamples, Difference] | None = None
        later = 0
        # How far apart each site's last values were, and the first site at which they were only rounded differently.
        gaps: dict[SiteKey, float] = {}
        rounded: SiteKey | None = None
        # Values that differ by noise (True) or by rounding (False). A variable that holds one is not reported.
        explained: dict[tuple[str, str], bool] = {}
        for pair in self._pairs(check):
            self._reached.add(pair.site)
            self.findings.compared += pair.site not in self._noisy
            gaps.pop(pair.site, None)
            for path, base, head in _common(pair.base, pair.head) if pair.base != pair.head else ():
                shown = base.shown, head.shown
                was_noise = explained.get(shown) if self._sites[pair.site].kind == "read" else None
                if path in self._noisy.get(pair.site, ()):
                    explained[shown] = True
                elif base == head:
                    continue
                elif was_noise is False or self._is_rounding(pair.site, base, head, gaps):
                    gaps[pair.site], explained[shown] = max(gaps.get(pair.site, 0), gap(base, head)), False
                    rounded = rounded or pair.site
                elif was_noise or self._follows_from_noise(pair.site, path, base):
                    self._distrust(pair.site, path, base)
                    explained[shown] = True
                else:
                    self.findings.unlisted.add(pair.site)
                    later += bool(first)
                    first = first or (pair, self._difference(check, pair, path, base, head, gaps, rounded))
                    break
        if first:
            self._list(check, *first, later)

    def _list(self, check: str, pair: _BothSamples, difference: Difference, later: int) -> None:
        listed = self.findings.differences
        self.steps[check] = pair.step
        if earlier := listed.get(pair.site):
            listed[pair.site] = replace(earlier, other_checks=earlier.other_checks + 1)
        else:
            series = list(self._series(check, pair.site, difference.part or ""))
            listed[pair.site] = replace(difference, later=later, series=series if series[1:] else [])

    def _inputs(self, key: SiteKey) -> list[SiteKey]:
        site = self._sites[key]
        return [(site.file, number) for number in range(site.first_input, site.number)]

    def _called(self, key: SiteKey) -> str | None:
        callee = self._sites.get((key[0], key[1] - 1))
        return callee.source if callee and self._sites[key].kind == "call" else None

    def _is_rounding(self, site: SiteKey, base: Part, head: Part, gaps: dict[SiteKey, float]) -> bool:
        if self._tolerance.agree(base, head):
            return True
        inherited = max((gaps.get(each, 0) for each in self._inputs(site)), default=0)
        return has_same_form(base, head) and gap(base, head) <= _GROWTH * inherited

    def _follows_from_noise(self, site: SiteKey, path: str, part: Part) -> bool:
        """What is made from a noisy number, such as `elapsed > 1`, has so few values that it can repeat by chance."""
        is_derived = _is_one_number(path, part) and not self._noisy_numbers.isdisjoint(self._inputs(site))
        return is_derived or bool(_ARBITRARY.fullmatch(self._called(site) or ""))

    def _finding(self, key: SiteKey) -> Finding:
        site = self._sites[key]
        return Finding(kind="value", file=site.file, cell=site.cell, line=site.line, expression=site.source)

    def _difference(
        self,
        check: str,
        pair: _BothSamples,
        path: str,
        base: Part,
        head: Part,
        gaps: dict[SiteKey, float],
        rounded: SiteKey | None,
    ) -> Difference:
        site, inputs = self._sites[pair.site], self._inputs(pair.site)
        if site.kind in ("branch", "tally"):
            summary = "the program goes another way"
        elif site.kind == "read":
            summary = "it differs when it is read"
        elif any(each in self._noisy for each in inputs):
            summary = "different result, from inputs that could not all be compared"
        elif any(each in gaps for each in inputs):
            summary = "different result, from inputs that differ within the tolerance"
        else:
            summary = "same inputs, different result"
        if rounded:
            summary += f" (rounding has differed since {self._finding(rounded).place})"
        return Difference(
            **{**msgspec.structs.asdict(self._finding(pair.site)), "check": check or None},
            base=f"{base.label} {base.shown}".strip(),
            head=f"{head.label} {head.shown}".strip(),
            summary=summary
            + "; it differs past what is shown" * ((base.label, base.shown) == (head.label, head.shown)),
            visit=pair.visit,
            part=path or None,
            called=self._called(pair.site),
        )

    def _series(self, check: str, site: SiteKey, path: str) -> Iterator[tuple[int, float, float]]:
        for pair in (pair for pair in self._pairs(check) if pair.site == site):
            base, head = (decode_parts(parts).get(path) for parts in (pair.base, pair.head))
            if base and head and base.numbers and head.numbers:
                # An array's second number is its mean.
                yield pair.visit, base.numbers[:2][-1], head.numbers[:2][-1]


def _common(one: bytes, other: bytes) -> Iterator[tuple[str, Part, Part]]:
    """A part that one side lacks is an attribute that was renamed, or an item of a container that itself differs."""
    others = decode_parts(other)
    return ((path, part, others[path]) for path, part in decode_parts(one).items() if path in others)


def _is_one_number(path: str, part: Part) -> bool:
    """A truth value and a branch count as numbers."""
    return not path and not part.numbers[1:] and part.label != "str" and not part.label.startswith(("dict", "seq"))
