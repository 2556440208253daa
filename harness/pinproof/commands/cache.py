"""`pinproof cache`."""

import argparse
import math

from pinproof.base import limits
from pinproof.base.errors import Exit
from pinproof.commands import options
from pinproof.install.eviction import evict
from pinproof.install.inventory import Inventory
from pinproof.model.results import SCHEMA
from pinproof.system.cache import Cache, readable_size


def main(arguments: argparse.Namespace) -> Exit:
    cache = Cache()
    inventory = Inventory(cache)
    size = before = inventory.size()
    if arguments.action == "prune":
        cache.sweep()
        evict(inventory.entries(), math.inf)
        size = inventory.size()
    facts = {
        "path": str(cache.root),
        "bytes": size,
        "freed_bytes": before - size,
        "budget_bytes": limits.DISK_BYTES.value(),
        "packages": sum((path / "package.json").exists() for path in cache.entries(cache.packages)),
        "results": len(inventory.results()),
    }
    if arguments.json:
        options.print_json({"schema": SCHEMA, **facts})
        return Exit.OK
    if arguments.action:
        print(f"Freed {readable_size(before - size)}. Stored results were kept.")
    print(f"{cache.root}: {facts['packages']} packages and {facts['results']} results")
    print(f"{readable_size(size)} used; the budget is {readable_size(limits.DISK_BYTES.value())}")
    return Exit.OK
