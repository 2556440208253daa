"""`bisect --follow`: the release at which a difference appears, and what to install in its place."""

from dataclasses import dataclass, field
from functools import partial

from pinproof.plan.cells import Cell
from pinproof.search.algorithms.boundary import Verdict, boundary
from pinproof.search.algorithms.delta_debugging import Pins
from pinproof.search.algorithms.isolate import Isolation, releases_between
from pinproof.search.bisect.bisection import Direction, direction_of
from pinproof.search.bisect.forbidden import only_allowed
from pinproof.search.bisect.ways_out import WayOut, Ways
from pinproof.search.diff.comparison import Comparison
from pinproof.search.diff.model import Difference, Kind
from pinproof.search.diff.recorded import RecordedKey
from pinproof.search.diff.states import States
from pinproof.search.diff.tolerance import Tolerance
from pinproof.search.diff.trail import Trail
from pinproof.search.isolator import Isolator, announce_line
from pinproof.search.releases import history, why_yanked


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


def follow(states: States, kind: Kind, tolerance: Tolerance) -> Followed:
    comparison = states.compare([kind], tolerance)
    outcome = Followed(comparison, direction_of(*states.ends, states.changes), states.notes)
    if not (comparison.differences and states.changes):
        return outcome
    # By recording a value, the user has said that this is the one that matters.
    keys = sorted(comparison.findings[kind].differences, key=lambda key: not isinstance(key, RecordedKey))
    trail = Trail(states.prober, comparison, kind, keys[0], states.named)
    good, bad = _adjacent_eras(states, trail)
    isolator = Isolator(states.prober, states.cell_between(good, bad), trail.judge)
    found = isolator.isolate(good, bad)
    outcome.probes = [(states.pins(cell) or {**cell.held, **cell.pins}, verdict) for cell, verdict in trail.probes]
    sides = {"good": isolator.cell(found.good), "bad": isolator.cell(found.bad)}
    at_edge = trail if (found.good, found.bad) == (states.base, states.head) else trail.across(*sides.values())
    if at_edge is None:
        return outcome
    # At the boundary the difference may be only a later one, and is then shown as the ends showed it.
    shown = at_edge if (kind, trail.key) in at_edge.comparison.differences else trail
    shown.blame(found)
    outcome.comparison, outcome.difference, outcome.trail = shown.comparison, shown.difference, shown
    outcome.found, outcome.sides, outcome.direction = found, sides, direction_of(*states.ends, found.culprits)
    releases = [(c.package, version) for c in found.culprits for version in (c.good, c.bad) if version]
    reasons = {" ".join(release): why_yanked(states.index, *release) for release in releases}
    outcome.yanked = {release: reason for release, reason in reasons.items() if reason is not None}
    if found.adjacent:
        ways = _Ways(isolator, found, states.suspect.package if states.suspect else None)
        states.prober.engine.announce("looking for a way out", 2)
        is_broken = outcome.direction == "broke"
        with only_allowed(states.prober, states.cells[0], isolator.cell(states.head)):
            outcome.ways_out = ways.good_side(
                "rollback" if is_broken else "upgrade", states.base, states.head, whole=True
            )
            outcome.ways_out += ways.upgrade(states.head, states.installs_all) if is_broken else []
    return outcome


def _adjacent_eras(states: States, trail: Trail) -> tuple[Pins, Pins]:
    """If the ends name one package, try each of its releases with the dependencies of that release's time."""
    if not (change := states.suspect):
        return states.base, states.head
    prober, candidate = states.prober, partial(states.in_era, change.package)
    releases = partial(history, states.index)
    versions = releases_between(releases, change.package, change.good or "", change.bad or "")
    announce_line(prober, change.package, versions)
    good, bad = boundary(versions, lambda v: trail.judge(candidate(v)), lambda v: prober.is_cheap(candidate(v)))
    return states.pins(candidate(good)), states.pins(candidate(bad))
