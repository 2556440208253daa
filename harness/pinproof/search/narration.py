"""Says in the progress lines what a search is doing, since a probe's id tells nobody which versions it has."""

from collections.abc import Mapping, Sequence

from pinproof.base.direct_url import brief
from pinproof.base.phrases import count, listing
from pinproof.engine.assemble import Finished
from pinproof.run.job import Job
from pinproof.run.progress import Captions

_MOST_VERSIONS = 3


class Narrator:
    def __init__(self) -> None:
        self._phase = ""
        self._left: int | None = None
        # For each target, the versions of its first probe, and the packages in which the latest ones differed from it.
        self._first: dict[str, Mapping[str, str]] = {}
        self._varied: dict[str, list[str]] = {}

    def announce(self, phase: str, probes: int | None = None) -> None:
        """Name what the next runs are for, and about how many are left until the answer."""
        self._phase, self._left = phase, probes

    def captions(self, work: Sequence[Job | Finished], confirming: bool) -> Captions | None:
        """None until a phase is announced, so that the cells of a plain grid keep their ids."""
        if not self._phase:
            return None
        heading = "confirming" if confirming else self._phase
        if self._left is not None:
            left = max(self._left, len(work))
            heading += f", about {count(left, 'probe')} left"
            self._left = left - len(work)
        # In a batch of two ends, only the second shows which packages tell them apart.
        for each in work:
            self._moved(each)
        return Captions(heading, {_id(each): self._name(each) for each in work})

    def _moved(self, work: Job | Finished) -> list[str]:
        target, versions = work.cell.target.name, _versions(work)
        first = self._first.setdefault(target, versions)
        if moved := [name for name in versions if versions[name] != first.get(name)]:
            # A package that the first probe lacked only came along with one that moved.
            self._varied[target] = sorted(moved, key=lambda name: (name not in work.cell.pins, name not in first))
        return self._varied.get(target, [])

    def _name(self, work: Job | Finished) -> str:
        versions = _versions(work)
        shown = [f"{name} {versions[name]}" for name in self._moved(work) or work.cell.pins if name in versions]
        return work.cell.target.name + (f" with {listing(shown, _MOST_VERSIONS)}" if shown else "")


def _id(work: Job | Finished) -> str:
    return work.id if isinstance(work, Job) else work.result.id


def _versions(work: Job | Finished) -> dict[str, str]:
    """A cell without a lock has only the versions that it asked for."""
    if isinstance(work, Job):
        packages = {**work.packages, **{name: brief(url).rpartition("/")[2] for name, url in work.needs.urls.items()}}
    else:
        packages = work.result.packages or {**work.cell.request.held, **work.cell.pins}
    return {**packages, "Python": work.cell.python}
