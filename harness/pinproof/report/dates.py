"""Says as of when the packages were chosen that no file or pin decided."""

from collections.abc import Iterable, Iterator


def said(cutoffs: Iterable[str | None]) -> Iterator[str]:
    days = sorted({cutoff[:10] for cutoff in cutoffs if cutoff})
    if 0 < len(days) <= 2:
        yield f"Unpinned packages were resolved as of {' and '.join(days)}."
    elif days:
        yield f"Unpinned packages were resolved as of {days[0]} to {days[-1]}. The report has each cell's date."
