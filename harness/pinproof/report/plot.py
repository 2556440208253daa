"""Lays out the step plot of a recorded value, and the curves of a value on two sides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pinproof.model.axes import PYTHON, values_by_axis
from pinproof.model.results import Drift, DriftPoint


@dataclass(frozen=True)
class Level:
    point: DriftPoint
    # From 0 for the lowest value to 100 for the highest; None where there is no number to draw.
    height: float | None
    label: str
    # Whether the point disagrees with the one before it. Two arrays can disagree and still have the same mean.
    stepped: bool


@dataclass(frozen=True)
class Curves:
    # Each visit to a place, with the value in the base and in the head.
    series: Sequence[tuple[int, float, float]]
    # The visit at which the two first differ.
    parting: int

    @property
    def lines(self) -> list[str]:
        """The points of the two lines, in a box of 100 by 100."""
        visits, *sides = zip(*self.series, strict=True)
        low, high = min(map(min, sides)), max(map(max, sides))
        points = (zip(visits, side, strict=True) for side in sides)
        return [" ".join(f"{self.across(x):.2f},{100 - _percent(y, low, high):.2f}" for x, y in it) for it in points]

    def across(self, visit: int) -> float:
        return _percent(visit, self.series[0][0], self.series[-1][0])


def _percent(value: float, low: float, high: float) -> float:
    return (value - low) / (high - low) * 100 if high > low else 50


def varying_axes(record: Drift) -> dict[str, list[str]]:
    """Each point's place on the axes that tell the points apart."""
    places = [{**point.pins, PYTHON: point.python} for point in record.points]
    rows = {axis: [place.get(axis, "unpinned") for place in places] for axis in values_by_axis(places)}
    return {axis: row for axis, row in rows.items() if len(set(row)) > 1}


def levels(record: Drift) -> list[Level]:
    # A group is drawn at one height, so that noise within the tolerance does not look like drift.
    values: dict[int, float] = {}
    for point in record.points:
        if point.value is not None and math.isfinite(point.value):
            # Halve the values, so that subtracting one huge value from another cannot overflow.
            values.setdefault(point.group, point.value / 2)
    low, high = min(values.values(), default=0), max(values.values(), default=0)
    heights = {group: _percent(value, low, high) for group, value in values.items()}
    # Enough digits to tell the groups apart.
    distinct = set(values.values())
    digits = next(n for n in range(4, 18) if len({f"{2 * v:.{n}g}" for v in distinct}) == len(distinct))
    return [
        Level(
            point,
            heights.get(point.group),
            "no number" if point.value is None else f"{point.value:.{digits}g}",
            stepped=bool(record.steps) and index > 0 and point.group != record.points[index - 1].group,
        )
        for index, point in enumerate(record.points)
    ]
