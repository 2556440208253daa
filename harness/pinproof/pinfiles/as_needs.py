"""A requirements file or a lock, as the needs of a target."""

import re
from dataclasses import replace
from pathlib import Path

from pinproof.base import direct_url
from pinproof.base.dependencies import Dependency, FromIndex, FromPath, FromUrl
from pinproof.base.sources import is_public
from pinproof.pinfiles.markers import for_python
from pinproof.pinfiles.model import Unindexed
from pinproof.pinfiles.reader import read_pins
from pinproof.plan.needs.model import Needs


def from_url(item: Unindexed) -> FromUrl:
    url = direct_url.parse(item.url, item.where)
    hashes = frozenset() if url.is_git else url.hashes or item.hashes
    return FromUrl(item.name, replace(url, hashes=hashes), item.extras, origin=item.where)


def read_needs(path: Path, python: str, start: Path, selected: frozenset[str]) -> Needs:
    file = read_pins(str(path), for_python(python), start, selected)
    wanted: list[Dependency] = [
        FromIndex(entry.name, f"=={file.exact[entry.name]}" if entry.version else entry.specifier, entry.extras)
        for entry in file.entries
        if entry.wanted
    ]
    for item in (item for item in file.unindexed if item.wanted):
        if item.path:
            extras = re.search(r"(\[[\w ,.-]*\])?\Z", item.path)
            assert extras
            wanted.append(FromPath(Path(item.path[: extras.start()]).resolve(), extras[0]))
        else:
            wanted.append(from_url(item))
    # These are needs, and not a set of pins under test. So --index may supply another release of a public package.
    assigned = {name: index for name, index in file.sources.assigned.items() if not is_public(index)}
    return Needs(
        requirements=tuple(wanted),
        locked=file.exact,
        constraints=tuple(
            entry.name + entry.specifier for entry in file.entries if entry.specifier and not entry.wanted
        ),
        elsewhere={item.name: from_url(item) for item in file.unindexed if item.name and item.url},
        overrides=file.overrides,
        sources=replace(file.sources, assigned=assigned),
        notes=file.ignored,
    )
