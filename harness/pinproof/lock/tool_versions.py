"""Chooses the releases of the test tools that pinproof adds to a cell."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from packaging.version import Version

from pinproof.system.index import Index

# The oldest release of each tool that pinproof's code in a cell works with.
OLDEST = {"pytest": "6", "hypothesis": "6", "nbclient": "0.7", "ipykernel": "6"}
# For the tools that follow a cell's era, the first release that supports each minor version of Python 3.
_FIRST_FOR_PYTHON = {
    "pytest": {9: "6.2.5", 12: "7.3.2", 13: "8.2.1", 14: "8.4"},
    "hypothesis": {9: "6.56", 12: "6.88", 13: "6.112", 14: "6.140"},
}


def oldest_for(name: str, python: str) -> Version:
    minor = int(python.split(".")[1])
    steps = (version for since, version in _FIRST_FOR_PYTHON.get(name, {}).items() if since <= minor)
    return max(map(Version, (OLDEST[name], *steps)))


def of_era(
    names: Sequence[str], era: datetime, python: str, asked: Mapping[str, str], index: Index
) -> tuple[list[str], datetime] | None:
    """Requirements for the tools of an era, and the cutoff for their own dependencies. None if there are no dates.

    Where the era has no release that works, or none as new as the version `asked` for, the oldest such one is taken.
    """
    wanted, dates = [], []
    for name in (name for name in names if name in _FIRST_FOR_PYTHON):
        floor = max(oldest_for(name, python), Version(asked.get(name, "0")))
        usable = [
            (release.version, release.uploaded)
            for release in index.releases(name)
            if release.uploaded and release.yanked is None
            if Version(release.version) >= floor and not Version(release.version).is_prerelease
        ]
        if not usable:
            return None
        version, uploaded = next((each for each in reversed(usable) if each[1] <= era), usable[0])
        wanted.append(f"{name}>={floor},<={version}")
        dates.append(uploaded)
    # The cutoff follows the tools and not the era, so that the cells of a grid share few resolutions.
    return (wanted, max(dates) + timedelta(days=1)) if wanted else None
