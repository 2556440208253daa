"""Lays out the step plot of a recorded value."""

import math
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
    heights = {group: (value - low) / (high - low) * 100 if high > low else 50 for group, value in values.items()}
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
