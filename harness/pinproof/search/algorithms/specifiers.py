"""Turns the combinations that passed into specifiers that admit those and no others."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from pinproof.base.requirements import satisfies

# One version of each axis.
Combination = tuple[str, ...]


@dataclass(frozen=True)
class Bound:
    """Wherever all of `when` holds, the package must meet the specifier."""

    when: dict[str, str]
    package: str
    specifier: str

    def __str__(self) -> str:
        condition = " and ".join(f"{name} {specifier.removeprefix('==')}" for name, specifier in self.when.items())
        return (f"with {condition}: " if condition else "") + f"{self.package} {self.specifier}"


def specifier(admitted: Collection[str], releases: Collection[str]) -> str:
    """Admit these releases and none of the others. Both ends are closed, since releases beyond them never ran."""
    wanted = sorted(set(map(Version, admitted)))
    low, high = wanted[0], wanted[-1]
    if low == high:
        return f"=={low}"
    holes = sorted({version for version in map(Version, releases) if low < version < high} - set(wanted))
    clauses = [f">={low}", f"<={high}"]
    while holes:
        # The widest series, such as 2.* or 2.4.*, that takes in several holes and nothing that passed.
        epoch = f"{holes[0].epoch}!" if holes[0].epoch else ""
        series = (epoch + ".".join(map(str, holes[0].release[:depth])) + ".*" for depth in (1, 2))
        useful = (each for each in series if not _within(wanted, each) and len(_within(holes, each)) > 1)
        excluded = next(useful, str(holes[0]))
        clauses.append(f"!={excluded}")
        holes = sorted(set(holes) - {holes[0], *_within(holes, excluded)})
    return ",".join(clauses)


def _within(versions: Sequence[Version], series: str) -> list[Version]:
    return [version for version in versions if satisfies(str(version), f"=={series}")]


def bounds(
    axes: Sequence[str], passing: Collection[Combination], releases: Mapping[str, Collection[str]]
) -> list[Bound]:
    """A combination of releases meets all of these bounds if and only if it passed. Empty if none passed.

    A package's bound is conditional on earlier axes alone, and only on those that make a difference to it.
    """
    found = []
    for position, package in enumerate(axes if passing else ()):
        allowed: dict[Combination, set[str]] = defaultdict(set)
        for point in passing:
            allowed[point[:position]].add(point[position])
        names, table = list(axes[:position]), {key: frozenset(versions) for key, versions in allowed.items()}
        for drop in reversed(range(position)):
            without = {(key[:drop] + key[drop + 1 :], versions) for key, versions in table.items()}
            if len(dict(without)) == len(without):
                names, table = names[:drop] + names[drop + 1 :], dict(without)
        for condition, versions in _merged(table):
            when = {name: specifier(group, releases[name]) for name, group in zip(names, condition, strict=True)}
            found.append(Bound(when, package, specifier(versions, releases[package])))
    return found


def _merged(table: Mapping[Combination, frozenset[str]]) -> Iterator[tuple[list[list[str]], frozenset[str]]]:
    """Releases of the first axis that allow the same share one condition, and so on for each axis."""
    if () in table:
        yield [], table[()]
        return
    groups: dict[Hashable, tuple[list[str], dict[Combination, frozenset[str]]]] = {}
    for version in sorted({key[0] for key in table}, key=Version):
        rest = {key[1:]: versions for key, versions in table.items() if key[0] == version}
        groups.setdefault(frozenset(rest.items()), ([], rest))[0].append(version)
    for group, rest in groups.values():
        yield from (([group, *condition], versions) for condition, versions in _merged(rest))
