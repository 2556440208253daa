"""Where a cell's packages must come from, in the addresses that locks record."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from pinproof.base.dependencies import FromIndex
from pinproof.base.errors import CouldNotTell
from pinproof.base.secrets import untagged, without_path_tokens
from pinproof.lock.lockfile import Lock, Pin
from pinproof.plan.cells import Cell
from pinproof.system.index import Index, index_at


@dataclass(frozen=True)
class Provenance:
    """The default index has the empty address."""

    # The further indexes that --index and the cell's files name, in order.
    declared: tuple[str, ...] = ()
    assigned: Mapping[str, str] = field(default_factory=dict)
    # Every index that is asked for a package that is assigned to none.
    searched: tuple[str, ...] = ("",)

    @classmethod
    def of(cls, index: Index) -> "Provenance":
        assigned = {name: index.recorded(each) for name, each in sorted(index.sources.assigned.items())}
        return cls(tuple(index.declared), assigned, tuple(map(index.recorded, index.searched)))

    def respelt(self, text: str) -> str:
        """Put today's addresses into a lock's text, whose own may hold an unmasked token or someone else's."""
        known = {key(each): each for key in (untagged, str) for each in (*self.searched, *self.assigned.values())}

        def address(url: re.Match[str]) -> str:
            return known.get(masked := without_path_tokens(url[0])) or known.get(untagged(masked), url[0])

        return re.sub(r"https?://\S+", address, text)

    def allows(self, pin: Pin) -> bool:
        return pin.index == self.assigned[pin.name] if pin.name in self.assigned else pin.index in self.searched

    def is_met_by(self, lock: Lock, declared: str) -> bool:
        """Whether a committed lock may be used. It may name further indexes than are named now, but no fewer."""
        pins = lock.pins + lock.test_tools
        is_obeyed = all(self.assigned.get(pin.name, pin.index) == pin.index for pin in pins)
        return is_obeyed and [each for each in declared.split() if each in self.declared] == list(self.declared)

    def would_give(self, lock: Lock, declared: str) -> bool:
        """Whether a committed lock names only the indexes that resolving it again would ask."""
        pins = (pin for pin in lock.pins + lock.test_tools if pin.index)
        return tuple(declared.split()) == self.declared and all(map(self.allows, pins))


def require_right_sources(pins: Iterable[Pin], index: Index) -> None:
    """Refuse a solution in which uv has taken a package from an index that it may not come from."""
    provenance = Provenance.of(index)
    for pin in pins:
        if not provenance.allows(pin):
            allowed = " or ".join(index_at(index.recorded(each)) for each in index.sources_of(pin.name))
            taken = pin.index or "the default one"
            raise CouldNotTell(f"{pin.name} must come from {allowed}, and uv took it from {taken}")
        if index.searches_all:  # uv then passes over an index that refuses it, without a word.
            index.releases(pin.name)


def without_stray_labels(cell: Cell, index: Index) -> Cell:
    """`pip freeze` writes `torch==2.1.0+cu121` and not where that came from. With no index for it, take the release."""
    needs = cell.request.needs
    labelled = {name: version for name, version in needs.locked.items() if "+" in version}
    plain = {name: Version(version).public for name, version in labelled.items() if not index.has_further_source(name)}
    if not plain:
        return cell
    requirements = tuple(
        replace(each, specifier=f"=={plain[each.name]}")
        if isinstance(each, FromIndex)
        and not each.origin.is_named
        and each.name in plain
        and each.exact == labelled[each.name]
        else each
        for each in cell.request.requirements
    )
    notes = tuple(
        f"{name} {labelled[name]} is read as {plain[name]}, since no index is named for it." for name in plain
    )
    needs = replace(needs, locked={**needs.locked, **plain}, notes=needs.notes + notes)
    return cell.asking(requirements=requirements, needs=needs)
