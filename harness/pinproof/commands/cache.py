"""`pinproof cache`."""

from __future__ import annotations

import argparse

from pinproof.base import limits
from pinproof.base.errors import Exit
from pinproof.base.files import remove_tree
from pinproof.commands import options
from pinproof.install import eviction
from pinproof.model.results import SCHEMA
from pinproof.system.cache import Cache, disk_usage, readable_size


def main(arguments: argparse.Namespace) -> Exit:
    cache = Cache()
    folders = (
        cache.packages,
        cache.downloads,
        cache.metadata,
        cache.resolutions,
        cache.wheels,
        cache.bytecode,
        cache.written,
    )
    size = before = disk_usage(*folders, cache.results, cache.runs)
    if arguments.action == "prune" and before:
        cache.sweep()
        eviction.evict(cache, needed=0, keep=0)
        with cache.claim("runs", wait=False) as idle:
            for folder in (cache.metadata, cache.wheels, cache.bytecode, cache.written) if idle else ():
                remove_tree(folder)
        size = disk_usage(*folders, cache.results, cache.runs)
    facts = {
        "path": str(cache.root),
        "bytes": size,
        "freed_bytes": before - size,
        "budget_bytes": limits.DISK_BYTES.value(),
        "packages": len(list(cache.packages.glob("*/package.json"))),
        "results": len(list(cache.results.glob("*/*.json"))),
    }
    if arguments.json:
        options.print_json({"schema": SCHEMA, **facts})
        return Exit.OK
    if arguments.action:
        print(f"Freed {readable_size(before - size)}. Stored results were kept.")
    print(f"{cache.root}: {facts['packages']} packages and {facts['results']} results")
    print(f"{readable_size(size)} used; the budget is {readable_size(limits.DISK_BYTES.value())}")
    return Exit.OK
