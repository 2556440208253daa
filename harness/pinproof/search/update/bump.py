"""Where the search for newer pins meets the index, the resolver and the cells."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.version import Version

from pinproof.base.dependencies import FromIndex, unpinned
from pinproof.pinfiles.rewrite import Editable
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.releases import later_releases
from pinproof.search.update.blame import way
from pinproof.search.update.trial import Trial, UpdateRun


class Bench:
    def __init__(self, trial: Trial, file: Editable, fixed: Collection[str]) -> None:
        self._trial = trial
        self._attempts: dict[frozenset[tuple[str, str]], UpdateRun] = {}
        self._first = trial.setups[0]
        self.choices: dict[str, dict[str, datetime | None]] = {}
        # Why each pin that has no choices is left as it is.
        self.left: dict[str, str] = {}
        for name, version in self._first.head.exact.items():
            if obstacle := "--pin holds it" if name in fixed else file.obstacle(name) or self._obstacle(name):
                self.left[name] = obstacle
            else:
                later = {each: date for each, date in self._later(name, version) if file.allows(name, each)}
                self.choices[name] = {version: None, **later}

    def attempt(self, pins: Pins) -> UpdateRun:
        key = frozenset(pins.items())
        if key not in self._attempts:
            self._attempts[key] = self._trial.attempt(lambda setup: setup.head.with_versions(pins))
        return self._attempts[key]

    def troubles(self, pins: Pins) -> Sequence[Hashable]:
        attempt = self.attempt(pins)
        remarks = [*attempt.of_kind("regression"), *attempt.of_kind("doubt")]
        return [] if attempt.verdict == "safe" else [*map(way, remarks)] or ["no check passed"]

    def newest(self, options: Mapping[str, Sequence[str]], keep: Collection[str] = ()) -> Pins | None:
        """Asked for the first target. What another one forbids shows as a conflict when the pins are tried."""
        old = self._trial.old[self._first]
        assert old
        entries = [entry for entry in old.file.entries if entry.wanted or entry.name in old.lock]
        lines = [FromIndex(entry.name, entry.specifier, entry.extras) for entry in entries]
        lines += [FromIndex(name, self._specifier(name, versions)) for name, versions in options.items()]
        # Held, so that the target's own `==` gives way, as it does to the file's pin.
        held = {**old.file.exact, **{name: versions[0] for name, versions in options.items()}}
        moving = {name for name, versions in options.items() if len(versions) > 1}
        cell = replace(
            old.template,
            requirements=(*unpinned(old.template.requirements, moving), *lines),
            held={name: version for name, version in held.items() if name not in moving},
            preferred={name: options[name][0 if name in keep else -1] for name in moving},
            as_of="today",
        )
        if (lock := self._trial.runner.pins(cell)) is None:
            return None
        spelled = {name: {Version(version): version for version in versions} for name, versions in options.items()}
        return {name: spelled[name].get(Version(lock[name]), options[name][0]) for name in options}

    def _specifier(self, name: str, versions: Sequence[str]) -> str:
        if len(versions) == 1:
            return ""
        allowed = sorted(map(Version, versions))
        known = (Version(release.version) for release in self._trial.session.index.releases(name))
        gaps = [f"!={v}" for v in known if allowed[0] < v < allowed[-1] and v not in allowed and not v.local]
        return ",".join([f">={allowed[0].public}", f"<={allowed[-1]}", *gaps])

    def _obstacle(self, name: str) -> str | None:
        if len({setup.head.exact.get(name) for setup in self._trial.setups}) > 1:
            return "its pin differs between the Pythons; give one --python"
        if not any(old and (old.refusal or name in old.lock) for old in self._trial.old.values()):
            return "no target installs it from the index, so nothing would verify it"
        return None

    def _later(self, name: str, version: str) -> Iterator[tuple[str, datetime | None]]:
        session, as_of = self._trial.session, self._first.template.as_of
        pythons = [session.machine.python(setup.template.python) for setup in self._trial.setups]
        for release in later_releases(session.index, name, version, as_of):
            if all(release.file_for(python.tags) for python in pythons):
                yield release.version, release.uploaded
