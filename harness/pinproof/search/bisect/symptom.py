"""The failure that a search follows, and whether a result shows it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from pinproof.model.results import FAILURES, Check, Result, account, failures
from pinproof.search.algorithms.boundary import Verdict

# A timeout or a flaky check may be the machine's doing, so neither ever convicts a release.
_CONVICTING = FAILURES - {"timeout", "flaky"}


@dataclass(frozen=True)
class Symptom:
    # A regular expression that is searched for in signatures.
    pattern: str
    # The checks that showed it. The failure is gone only if these checks pass.
    checks: frozenset[str] = frozenset()

    @classmethod
    def of(cls, bad: Result, *, pattern: str | None = None) -> Symptom | None:
        """The bad end's worst failure, or those that match a pattern. None if it has none to follow."""
        symptom = cls(pattern or "")
        if not (shown := symptom.shown(bad)):
            return None
        if pattern is None:
            symptom = replace(symptom, pattern=rf"\A{re.escape(shown[0].signature or '')}\Z")
        return replace(symptom, checks=frozenset(check.name for check in symptom.shown(bad)))

    def shown(self, result: Result) -> list[Check]:
        """The checks that fail in this way."""
        return [c for c in failures(result) if c.outcome in _CONVICTING and re.search(self.pattern, c.signature or "")]

    def verdict(self, result: Result) -> Verdict:
        return "bad" if self.shown(result) else "untestable" if self.obstacle(result) else "good"

    def obstacle(self, result: Result) -> str | None:
        """Why a result without the symptom is still not good."""
        if other := failures(result):
            kind = "a different failure" if other[0].outcome in _CONVICTING else other[0].outcome
            return f"{kind}: {other[0].signature}"
        if not result.checks or any(check.outcome == "error" for check in result.checks):
            return account(result)
        ran = {c.name for c in result.checks if c.outcome == "pass"}
        listed = {check.name: check for check in result.checks}
        for name in sorted(self.checks - ran):
            # A file or the session is listed as a check only when it fails or is skipped.
            if name in listed or "::" in name:
                reason = listed[name].reason or listed[name].signature if name in listed else result.reason
                return f"{name} gave no verdict" + (f": {reason}" if reason else "")
        return None if ran else account(result)


# Labels the probes when the two ends show no failure to follow.
ANY_FAILURE = Symptom(pattern="")
