"""What `check` says of an update, in terms of the versions that the update itself has."""

from collections.abc import Iterator, Sequence

from pinproof.base.phrases import count, listing
from pinproof.base.requirements import spelled
from pinproof.judge.update import Remark
from pinproof.search.algorithms.delta_debugging import VersionChange
from pinproof.search.isolator import LARGEST_GROUP_SPLIT
from pinproof.search.update.blame import Blame
from pinproof.search.update.comparison import UpdateRun


class UpdateWording:
    def __init__(self, update: UpdateRun, blamed: Blame) -> None:
        self._update, self._blamed = update, blamed
        # The culprits come first, and then the packages that the others have moved for.
        names = [change.package for change in blamed.culprits]
        ordered = update.foremost_first(update.changes)
        self.changes = sorted(ordered, key=lambda change: [*names, change.package].index(change.package))

    @property
    def gist(self) -> str:
        update = self._update
        if self._blamed.culprits:
            return f"Caused by {self._listed(self._blamed.culprits)}."
        if regressions := update.of_kind("regression"):
            conflicts = all(remark.outcome == "conflict" for remark in regressions)
            return "The new pins conflict." if conflicts else f"{count(len(regressions), 'failure')}."
        if update.verdict == "inconclusive":
            return "Not every check could be judged." if update.of_kind("doubt") else "No check passed."
        results = {result.id: result for pair in update.pairs for result in pair.after.results}.values()
        passed = sum(check.outcome == "pass" for result in results for check in result.checks)
        said = f"{count(passed, 'check')} passed" + (", and none got worse." if update.pairs[0].old else ".")
        old = len(update.of_kind("preexisting"))
        return said + (f" {old:,} {'fails' if old == 1 else 'fail'} on both sides." if old else "")

    def culprit_of(self, remark: Remark) -> str:
        return self._listed(self._blamed.causes.get(remark.failure_key, ()))

    def way_out(self) -> Iterator[str]:
        blamed = self._blamed
        if blamed.rest:
            held = [change for change in self.changes if change.package in blamed.held]
            kept = [spelled(c.package, c.good) if c.good else f"{c.package} out" for c in held]
            yield f"Keep {listing(kept, 2 * LARGEST_GROUP_SPLIT)}."
            rest = [*map(str, self._update.foremost_first(blamed.rest.changes))]
            said = f"The rest was run and is safe: {listing(rest, 8)}."
            yield said if rest else "Nothing else is left to take."
        if cure := blamed.cure:
            yield f"With {cure.package}=={cure.bad}, the whole update was run and is safe."
        elif blamed.culprits:
            yield "A later release, or one that comes with it, may have the fix: pinproof bump looks for such pins."

    def _listed(self, culprits: Sequence[VersionChange]) -> str:
        return listing([*map(self._as_in_the_update, culprits)], LARGEST_GROUP_SPLIT)

    def _as_in_the_update(self, culprit: VersionChange) -> str:
        """The search names two adjacent releases, of which the update may have neither."""
        own = next((change for change in self.changes if change.package == culprit.package), culprit)
        return str(own) + (f" (first bad: {culprit.bad})" if own != culprit and culprit.bad else "")
