"""`bisect --follow`: the release at which a difference appears, and what to install in its place."""

from dataclasses import dataclass, field
from functools import partial

from pinproof.plan.cells import Cell
from pinproof.search.algorithms.boundary import Verdict, boundary
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.algorithms.isolate import Isolation
from pinproof.search.bisect.span import Direction, Span
from pinproof.search.bisect.ways_out import WayOut, Ways
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.ends import compare_ends
from pinproof.search.diff.model import Difference, Kind
from pinproof.search.diff.recorded import RecordedKey
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import Trail
from pinproof.search.isolator import Isolator
from pinproof.search.releases import why_yanked


@dataclass
class Followed:
    # That of the boundary's two sides, or else that of the ends.
    comparison: Comparison
    direction: Direction
    notes: list[str]
    # These are set only if the boundary held up.
    found: Isolation | None = None
    difference: Difference | None = None
    trail: Trail | None = None
    sides: dict[str, Cell] = field(default_factory=dict)
    ways_out: list[WayOut] = field(default_factory=list)
    yanked: dict[str, str] = field(default_factory=dict)
    probes: list[tuple[Pins, Verdict]] = field(default_factory=list)


class _Ways(Ways):
    def works(self, cell: Cell, whole: bool) -> bool:
        """A probe runs every check, and is good only if each ends as it does at the two ends."""
        return self.isolator.judge(cell) == "good"


def follow(span: Span, kind: Kind, tolerance: Tolerance) -> Followed:
    comparison = compare_ends(span, [kind], tolerance)
    outcome = Followed(comparison, span.direction(span.pair.changes), span.notes)
    if not (comparison.differences and span.pair.changes):
        return outcome
    # By recording a value, the user has said that this is the one that matters.
    keys = sorted(comparison.findings[kind].differences, key=lambda key: not isinstance(key, RecordedKey))
    trail = Trail(span.prober, comparison, kind, keys[0], span.ends[1].versions)
    good, bad = span.edge(
        lambda line, cell: boundary(line, lambda v: trail.judge(cell(v)), lambda v: span.prober.is_cheap(cell(v)))
    )
    isolator = Isolator(span.prober, partial(span.pair.between, around=(good, bad)), trail.judge)
    found = isolator.isolate(good, bad)
    outcome.probes = [
        (span.pins(cell) or {**cell.request.held, **cell.pins}, verdict) for cell, verdict in trail.probes
    ]
    sides = {"good": isolator.cell(found.good), "bad": isolator.cell(found.bad)}
    at_edge = trail if (found.good, found.bad) == (span.good, span.bad) else trail.across(*sides.values())
    if at_edge is None:
        return outcome
    # At the boundary the difference may be only a later one, and is then shown as the ends showed it.
    shown = at_edge if (kind, trail.key) in at_edge.comparison.differences else trail
    shown.blame(found)
    outcome.comparison, outcome.difference, outcome.trail = shown.comparison, shown.difference, shown
    outcome.found, outcome.sides, outcome.direction = found, sides, span.direction(found.culprits)
    releases = [(c.package, version) for c in found.culprits for version in (c.good, c.bad) if version]
    reasons = {" ".join(release): why_yanked(span.index, *release) for release in releases}
    outcome.yanked = {release: reason for release, reason in reasons.items() if reason is not None}
    if found.adjacent:
        ways = _Ways(span.allowed(isolator), found, span.suspect)
        span.prober.pipeline.announce("looking for a way out", 2)
        is_broken = outcome.direction == "broke"
        outcome.ways_out = ways.good_side("rollback" if is_broken else "upgrade", span.good, span.bad, whole=True)
        outcome.ways_out += ways.upgrade(span.bad, span.pair.installs_all) if is_broken else []
    return outcome
