"""Keeps the store within its disk budget, and a download within the disk."""

import shutil

from pinproof.base import limits
from pinproof.base.errors import CouldNotTell
from pinproof.install.record import read_record, remove
from pinproof.system.cache import Cache, disk_usage, readable_size


class NoRoom(CouldNotTell):
    pass


def make_room(cache: Cache, needed: int, *, within_budget: bool) -> None:
    budget = limits.DISK_BYTES.value()
    held = sum(size for _, _, size in _entries(cache))
    # This is checked first, so that nothing is evicted for a download that could never fit.
    _require_free(cache, needed, evictable=min(held, max(0, held + needed - budget)))
    if evict(cache, needed, budget) > 0 and within_budget:
        raise NoRoom("the disk budget is used up")
    _require_free(cache, needed, evictable=0)


def evict(cache: Cache, needed: int, keep: int) -> int:
    """Remove the packages unused for longest until `needed` more bytes fit in `keep`. Returns the bytes over."""
    entries = _entries(cache)
    over = sum(size for _, _, size in entries) + needed - keep
    for _, key, size in sorted(entries):
        if over <= 0 and keep:
            break
        with cache.claim(key, wait=False) as idle:
            if idle:
                remove(cache, key)
                over -= size
    return over


def _entries(cache: Cache) -> list[tuple[float, str, int]]:
    """When each package was last used, its key and its size."""
    entries = []
    for key in {path.name for folder in (cache.packages, cache.downloads) for path in cache.entries(folder)}:
        record = read_record(cache, key)
        try:
            used = (cache.packages / key / "package.json").stat().st_mtime if record else 0.0
        except OSError:
            continue
        entries.append((used, key, record.size if record else disk_usage(cache.packages / key, cache.downloads / key)))
    return entries


def _require_free(cache: Cache, needed: int, evictable: int) -> None:
    free = shutil.disk_usage(cache.root).free
    if needed > free + evictable:
        raise NoRoom(
            f"this cell needs about {readable_size(needed)} of disk, and {readable_size(free)} is free. "
            "Run `pinproof cache prune`, or set PINPROOF_CACHE_DIR to a larger disk."
        )
