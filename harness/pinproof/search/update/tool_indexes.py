"""Gives a locking tool the indexes that the pins were verified with, so that it asks no other for a private name."""

from collections.abc import Collection

from pinproof.base.sources import IndexSource
from pinproof.system.index import Index


def variables_for(index: Index, locked: Collection[IndexSource]) -> dict[str, str]:
    """Variables for uv and pip-compile. Poetry and PDM take their indexes from pyproject.toml alone.

    `locked` are the indexes that the file assigns its packages to. If it has any, no others are given, since a mirror
    would then be written into a lock that had none.
    """
    locked = [each for each in locked if not each.is_one_file]
    left_out = {index.described(each) for each in index.settings.fallbacks}
    *further, default = [each for each in index.searched if not (each.merged or each in left_out)] or index.searched
    addresses = {each.address for each in locked}
    # A lock may have been made with an index on its tool's command line, which no setting names.
    unnamed = [each for each in map(index.described, locked) if not each.name and each not in index.searched]

    def usable(*indexes: IndexSource) -> list[IndexSource]:
        found = (each for each in dict.fromkeys(indexes) if each.url and not each.flat)
        return [each for each in found if each.address in addresses or not locked]

    variables = {}
    for of_uv, of_pip, indexes in (
        ("UV_INDEX", "PIP_EXTRA_INDEX_URL", usable(*further, *unnamed)),
        ("UV_DEFAULT_INDEX", "PIP_INDEX_URL", usable(default)),
    ):
        if indexes:
            variables[of_uv] = " ".join(f"{each.name}={each.url}" if each.name else each.url for each in indexes)
            variables[of_pip] = " ".join(each.url for each in indexes)
    return variables
