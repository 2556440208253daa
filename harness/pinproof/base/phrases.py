"""Numbers and lists as they stand in a sentence."""

from collections.abc import Collection


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Collection[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join([*items][:most]) + more
