"""Answers the questions of the search for newer pins, from the index, the resolver and the cells."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.version import Version

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.pinfiles.rewrite import Editable
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.algorithms.specifiers import specifier
from pinproof.search.releases import releases
from pinproof.search.update.comparison import UpdateComparison, UpdateRun


class BumpOracle:
    def __init__(self, comparison: UpdateComparison, file: Editable, fixed: Collection[str]) -> None:
        self._comparison, self._index = comparison, comparison.prober.engine.index
        pythons = [comparison.prober.engine.python(each.template.python) for each in comparison.environments]
        self._attempts: dict[frozenset[tuple[str, str]], UpdateRun] = {}
        self._first = comparison.environments[0]
        self.choices: dict[str, dict[str, datetime | None]] = {}
        # Why each pin that has no choices is left as it is.
        self.left: dict[str, str] = {}
        for name, version in self._first.head.exact.items():
            if obstacle := "--pin holds it" if name in fixed else file.obstacle(name) or self._obstacle(name):
                self.left[name] = obstacle
            else:
                later = releases(self._index, name, after=version, as_of=self._first.template.as_of, pythons=pythons)
                self.choices[name] = {version: None} | {each: later[each] for each in later if file.allows(name, each)}

    def attempt(self, pins: Pins) -> UpdateRun:
        key = frozenset(pins.items())
        if key not in self._attempts:
            self._attempts[key] = self._comparison.with_versions(pins)
        return self._attempts[key]

    def troubles(self, pins: Pins) -> Sequence[Hashable]:
        attempt = self.attempt(pins)
        remarks = [*attempt.of_kind("regression"), *attempt.of_kind("doubt")]
        return [] if attempt.verdict == "safe" else [remark.failure_key for remark in remarks] or ["no check passed"]

    def newest(self, options: Mapping[str, Sequence[str]], keep: Collection[str] = ()) -> Pins | None:
        """Resolve for the first target only. What another one forbids shows as a conflict when the pins are tried."""
        old = self._comparison.old[self._first]
        assert old
        entries = [entry for entry in old.file.entries if entry.wanted or entry.name in old.lock]
        lines = [FromIndex(entry.name, entry.specifier, entry.extras) for entry in entries]
        lines += [FromIndex(name, self._specifier(name, versions)) for name, versions in options.items()]
        # Holding a package overrides the target's own `==` on it, just as the file's pin does.
        held = {**old.file.exact, **{name: versions[0] for name, versions in options.items()}}
        moving = {name for name, versions in options.items() if len(versions) > 1}
        cell = replace(
            old.template,
            requirements=(*unpinned(old.template.requirements, moving), *lines),
            held={name: version for name, version in held.items() if name not in moving},
            preferred={name: options[name][0 if name in keep else -1] for name in moving},
            as_of="today",
        )
        if (lock := self._comparison.prober.pins(cell)) is None:
            return None
        spelled = {name: {Version(version): version for version in versions} for name, versions in options.items()}
        return {name: spelled[name].get(Version(lock[name]), options[name][0]) for name in options}

    def _specifier(self, name: str, versions: Sequence[str]) -> str:
        if len(versions) == 1:
            return ""
        listed = releases(self._index, name, also=("yanked", "prerelease"))
        return specifier([Version(version).public for version in versions], listed)

    def _obstacle(self, name: str) -> str | None:
        if len({environment.head.exact.get(name) for environment in self._comparison.environments}) > 1:
            return "its pin differs between the Pythons; give one --python"
        if not any(old and (old.refusal or name in old.lock) for old in self._comparison.old.values()):
            return "no target installs it from the index, so nothing would verify it"
        return None
