"""Decides from the two ordinary runs of an update whether to look for differences in behaviour, and in which tests."""

from pinproof.run.glimpse import Glimpse

# These are a little below what a comparison reports, since one run of each side is a rough measure.
_RATIO, _RATIO_OF_A_TEST, _SECONDS, _BYTES = 1.2, 1.8, 0.4, 40e6


def suspects(old: Glimpse, new: Glimpse) -> frozenset[str] | None:
    """The tests that seem to behave differently. The empty set stands for the whole run, and None for no hint."""
    tests = old.seconds.keys() & new.seconds.keys()
    differing = frozenset(name for name in ("", *tests) if old.heard.get(name) != new.heard.get(name))
    if "" in differing or new.warned - old.warned or new.peak_bytes - old.peak_bytes > _BYTES or _is_slower(old, new):
        return frozenset()
    return differing or None


def _is_slower(old: Glimpse, new: Glimpse) -> bool:
    """A busy machine adds only to the clock, and compiling a new release adds only to the time outside the tests."""

    def rose(before: float, after: float, ratio: float) -> bool:
        return after > max(before * ratio, before + _SECONDS)

    if not (tests := old.seconds.keys() & new.seconds.keys()):
        return rose(old.cpu_seconds, new.cpu_seconds, _RATIO)
    in_all = rose(sum(old.seconds[test] for test in tests), sum(new.seconds[test] for test in tests), _RATIO)
    in_one = any(rose(old.seconds[test], new.seconds[test], _RATIO_OF_A_TEST) for test in tests)
    return (in_all or in_one) and rose(old.cpu_seconds, new.cpu_seconds, 1)
