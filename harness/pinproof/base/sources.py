"""Where packages come from."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class IndexSource:
    """A package index, as a user's file or setting names it."""

    # The address may hold a password, so it stays out of tracebacks and logs.
    url: str = field(repr=False)
    name: str = ""
    # Only the packages that are assigned to this index may come from it.
    explicit: bool = False
    # It takes the place of the public index, and is asked last.
    default: bool = False
    # It is one page or one folder of files, as `--find-links` takes.
    flat: bool = False
