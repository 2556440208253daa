"""The later releases that may cure a failure, in the order in which they are worth running."""

from collections.abc import Callable, Collection, Iterator

from pinproof.plan.cells import Cell
from pinproof.search.prober import Prober
from pinproof.search.releases import is_yanked, releases

# The resolver is asked about this many releases from each end of a package's history.
_MOST_RESOLVED = 12


def cures(
    prober: Prober, bad: Cell, culprits: Collection[str], failure: str, cell_with: Callable[[str, str], Cell]
) -> Iterator[tuple[str, str]]:
    """Names and versions for which `cell_with` has a lock and is cheap to run. None is later than `bad.as_of`.

    The fix is most often in a culprit's newest release, or in the next release of a package that uses a culprit.
    Both the newest and the next are offered, since the newest may fail in a new way while the next is the hotfix.
    """
    index, lock = prober.engine.index, prober.pins(bad) or {}
    guilty = [name for name in culprits if name in lock]
    users = [name for name, needs in prober.requirements(bad).items() if needs.keys() & guilty and name in lock]
    if any(is_yanked(index, name, lock[name]) for name in guilty):  # Moving a user would keep the yanked culprit.
        users = []
    # A package that the failure mentions is the likeliest to have the fix.
    users = sorted((name for name in users if name not in guilty), key=lambda n: n.replace("-", "_") not in failure)
    order = [(name, "newest") for name in guilty] + [(name, end) for name in users[:1] for end in ("next", "newest")]
    order += [(name, "next") for name in guilty] + [(name, end) for name in users[1:] for end in ("next", "newest")]
    offered = set()
    for name, end in order:
        later = list(releases(index, name, after=lock[name], as_of=bad.as_of))
        for version in (later if end == "next" else later[::-1])[:_MOST_RESOLVED]:
            if prober.pins(cell := cell_with(name, version)) and prober.is_cheap(cell):
                if (name, version) not in offered:
                    offered.add((name, version))
                    yield name, version
                break
