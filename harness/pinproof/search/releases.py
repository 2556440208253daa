"""The releases that a pin may be moved to."""

from __future__ import annotations

from datetime import datetime

from packaging.version import Version

from pinproof.plan.cells import AsOf
from pinproof.system.index import Index
from pinproof.system.index_pages import Release


def later_releases(index: Index, name: str, version: str, as_of: AsOf) -> list[Release]:
    """Oldest first. None is yanked, a pre-release or a labelled build."""

    def counts(release: Release) -> bool:
        parsed = Version(release.version)
        is_out = not isinstance(as_of, datetime) or bool(release.uploaded and release.uploaded <= as_of)
        is_final = release.yanked is None and not parsed.is_prerelease and not parsed.local
        return parsed > Version(version) and is_out and is_final

    return list(filter(counts, index.releases(name)))


def is_yanked(index: Index, name: str, version: str) -> bool:
    release = index.release(name, version)
    return release is not None and release.yanked is not None
