"""`pinproof cache`."""

import argparse

from pinproof.base import limits
from pinproof.base.errors import Exit
from pinproof.base.files import remove_tree
from pinproof.commands import options
from pinproof.install import eviction
from pinproof.model.results import SCHEMA
from pinproof.run.archives import Archives
from pinproof.system.cache import Cache, disk_usage, readable_size


def main(arguments: argparse.Namespace) -> Exit:
    cache = Cache()
    archives = Archives(cache.written)
    written = [archives.path(digest) for digest in archives.digests()]
    made = [path for folder in (cache.metadata, cache.wheels) for path in cache.entries(folder)]
    installed = [path for folder in (cache.packages, cache.downloads, cache.runs) for path in cache.entries(folder)]
    results = list(cache.results.glob(f"??/{'?' * 32}.json"))
    everything = [
        *made,
        *installed,
        *written,
        *cache.results.glob(f"??/{'?' * 32}.*"),
        *cache.resolutions.glob(f"{'?' * 32}.json"),
    ]
    size = before = disk_usage(*everything)
    if arguments.action == "prune" and before:
        cache.sweep()
        eviction.evict(cache, needed=0, keep=0)
        with cache.claim("runs", wait=False) as idle:
            for path in [*made, *written] if idle else ():
                remove_tree(path) if path.is_dir() else path.unlink()
        size = disk_usage(*everything)
    facts = {
        "path": str(cache.root),
        "bytes": size,
        "freed_bytes": before - size,
        "budget_bytes": limits.DISK_BYTES.value(),
        "packages": sum((path / "package.json").exists() for path in cache.entries(cache.packages)),
        "results": len(results),
    }
    if arguments.json:
        options.print_json({"schema": SCHEMA, **facts})
        return Exit.OK
    if arguments.action:
        print(f"Freed {readable_size(before - size)}. Stored results were kept.")
    print(f"{cache.root}: {facts['packages']} packages and {facts['results']} results")
    print(f"{readable_size(size)} used; the budget is {readable_size(limits.DISK_BYTES.value())}")
    return Exit.OK
