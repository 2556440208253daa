"""Groups the regressions of all dependents by what caused them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache

from pinproof.judge.failures import words_of
from pinproof.judge.update import Remark
from pinproof.search.downstream.candidate import Candidate, SourceLine
from pinproof.search.downstream.trials import Trial

# These say that a value was not the expected one, in words that two unrelated tests can share.
_OF_A_TEST = ("AssertionError", "Failed", "Mismatch", "SystemExit")


@dataclass(frozen=True, eq=False)
class Cause:
    # The maintainer's line that raised, if the exception came through their code.
    line: SourceLine | None
    # The regressions, by the name of the dependent.
    remarks: dict[str, list[Remark]] = field(default_factory=dict)

    @property
    def failures(self) -> int:
        return sum(map(len, self.remarks.values()))


def causes_of(trials: Sequence[Trial], candidate: Candidate) -> list[Cause]:
    """The cause that breaks the most dependents comes first."""
    causes: dict[Hashable, Cause] = {}
    line_among = cache(candidate.line_among)
    for trial in trials:
        for remark in trial.update.of_kind("regression"):
            line = line_among(tuple(remark.failed.raised_in)) if remark.failed else None
            cause = causes.setdefault(line or _symptom(trial, remark), Cause(line))
            cause.remarks.setdefault(trial.dependent.name, []).append(remark)
    return sorted(causes.values(), key=lambda cause: (-len(cause.remarks), -cause.failures))


def _symptom(trial: Trial, remark: Remark) -> Hashable:
    """A name that is gone raises in the dependent's own code, with the same words wherever it is used."""
    if (check := remark.failed) and check.exception and check.exception not in _OF_A_TEST and check.message:
        return check.exception, words_of(check)
    return trial.dependent.name, remark.outcome, check and check.exception
