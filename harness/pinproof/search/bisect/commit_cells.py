"""The cells of a search among commits. Each has one commit of the culprit, and all have the same companions."""

from dataclasses import replace

from pinproof.base.dependencies import FromIndex, FromUrl
from pinproof.base.direct_url import DirectUrl
from pinproof.base.origin import Origin
from pinproof.base.terminal import saying_once
from pinproof.plan.cells import Cell
from pinproof.search.algorithms.delta_debugging import mix
from pinproof.search.cells import cell_for
from pinproof.search.prober import Prober


class CommitCells:
    def __init__(self, prober: Prober, package: str, url: DirectUrl, side: Cell, other_side: Cell) -> None:
        """The companions are those of `side`. A commit that needs a further package gets that of `other_side`."""
        self.package, self._url = package, url
        self.companions, others = (mix(prober.pins(each) or {}, {}, [package]) for each in (side, other_side))
        cell = cell_for(side, self.companions, install=True, fallback=others)
        needed = (*cell.request.requirements, FromIndex(package))
        # A commit between two releases often has a version or a requirement that the other packages do not allow.
        self._template = cell.asking(pins=mix(cell.pins, {}, [package]), requirements=needed, allow_conflicts=True)
        self._say = saying_once()

    def cell(self, commit: str) -> Cell:
        self._say(f"pinproof: trying {self.package} at {commit[:12]}")
        source = FromUrl(self.package, replace(self._url, revision=commit), origin=Origin("--repo"), is_probe=True)
        cell = self._template.asking(held_urls={**self._template.request.held_urls, self.package: source})
        return replace(cell, variant=f"{cell.variant}-{self.package}_{commit[:12]}")
