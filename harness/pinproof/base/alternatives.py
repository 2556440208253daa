"""One specifier for what any of several admits. Poetry writes that as `A || B`, and the standard has no "or"."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from packaging.version import Version

from pinproof.base import requirements

_Series = tuple[int, ...]
# A specifier excludes one series at a time, such as 1.5.*, so a gap from 1.5 to 2 is closed for this many of them.
_SERIES_IN_A_GAP = 100


@cache
def any_version_of(ranges: tuple[str, ...], where: str) -> str:
    """The span of all the ranges, less the gaps between them: `>=1,<2` and `>=3,<4` give `>=1,<4,!=2.*`."""
    matchers = [requirements.specifier(each, where) for each in ranges]
    if len(ranges) == 1:
        return ranges[0]
    named = {Version(part.version.removesuffix(".*")) for each in matchers for part in each if part.operator != "==="}

    def admits(version: object) -> bool:
        return any(each.contains(str(version), prereleases=True) for each in matchers)

    ends = {(*version.release, 0, 0)[: max(3, len(version.release))] for version in named}
    series = list(_series((), ends, lambda release: admits(_text(release))))
    inside = [place for place, (_, is_admitted) in enumerate(series) if is_admitted]
    if not inside:  # Only pre-releases or the like are admitted, which no series stands for.
        return ranges[-1]
    low = min([Version(_text(series[inside[0]][0])), *filter(admits, named)])
    clauses = [f">={low}"] if low > Version("0") else []
    clauses += [f"<{_text(release)}" for release, _ in series[inside[-1] + 1 :][:1]]
    for release, is_admitted in series[inside[0] : inside[-1]]:
        if not is_admitted:
            is_one_version = release in ends and admits(_text((*release, 1)))
            clauses.append(f"!={_text(release)}" + ("" if is_one_version else ".*"))
    return ",".join(clauses)


def _series(
    prefix: _Series, ends: Collection[_Series], admits: Callable[[_Series], bool]
) -> Iterator[tuple[_Series, bool]]:
    """Split a series, in order, into the widest ones that are admitted or refused as a whole."""
    within = [end for end in ends if end[: len(prefix)] == prefix and end != prefix]
    starts = {0, *(end[len(prefix)] for end in within)} if within else set()
    numbers = sorted({start + step for start in starts for step in range(_SERIES_IN_A_GAP + 1)})
    parts = [part for number in numbers for part in _series((*prefix, number), within, admits)]
    if len({is_admitted for _, is_admitted in parts}) > 1:
        yield from parts
    else:
        yield prefix or (0,), admits(prefix or (0,))


def _text(release: _Series) -> str:
    return ".".join(map(str, release))


def any_python_of(ranges: Sequence[str], where: str) -> str:
    """As `any_version_of`, for the minor versions of Python 3 alone."""
    valid = [str(requirements.specifier(each, where)) for each in ranges]
    if len(valid) < 2:
        return "".join(valid)
    minors = range(40)
    admitted = [minor for minor in minors if any(requirements.admits_python(each, f"3.{minor}") for each in valid)]
    if not admitted:
        return valid[0]
    gaps = [f"!=3.{minor}.*" for minor in range(admitted[0], admitted[-1]) if minor not in admitted]
    return ",".join([f">=3.{admitted[0]}", *gaps, "<4" if admitted[-1] == minors[-1] else f"<3.{admitted[-1] + 1}"])
