"""A cooldown: a setting that keeps out the releases that came after a date, or that are younger than some age."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from pinproof.base.errors import InputError

# A date, an age, or None if nothing is kept out.
Limit = datetime | timedelta | None

_UNITS = {
    "weeks": r"w|wks?|weeks?",
    "days": r"d|days?",
    "hours": r"h|hrs?|hours?",
    "minutes": r"m|mins?|minutes?",
    "seconds": r"s|secs?|seconds?",
}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*([a-z]+)[\s,]*"


@dataclass(frozen=True)
class Cooldown:
    """One tool's setting. The limit for a package outranks the one for its index, which outranks the general one."""

    # The setting and its place, for messages.
    where: str
    general: Limit = None
    packages: Mapping[str, Limit] = field(default_factory=dict)
    # By the index's URL, which may hold a password. Empty stands for the public index.
    indexes: Mapping[str, Limit] = field(default_factory=dict, repr=False)
    # Poetry takes a file without an upload time for an old one. The other tools refuse it.
    admits_undated: bool = False

    @property
    def limits(self) -> list[datetime | timedelta]:
        return [each for each in (self.general, *self.packages.values(), *self.indexes.values()) if each is not None]


def earliest(limits: Iterable[Limit]) -> datetime | None:
    """The last moment at which a release may have come out, if it is to pass all of these limits now."""
    now = datetime.now(UTC)
    return min(
        (now - each if isinstance(each, timedelta) else each for each in limits if each is not None), default=None
    )


def described(limit: datetime | timedelta) -> str:
    """Words that follow "releases"."""
    if isinstance(limit, datetime):
        return f"from after {limit.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"younger than {str(limit).removesuffix(', 0:00:00')}"


def parse_limit(value: object, where: str, *, whole_day: bool = False, zone: tzinfo | None = None) -> Limit:
    """Read a time, a date, `P7D`, `7 days`, `7d` or false. A bare date is its start in `zone`, or else in local time.

    uv counts the `whole_day` in.
    """
    text = str(value).strip()
    if value is None or text.lower() == "false":
        return None
    with contextlib.suppress(ValueError, OverflowError):
        if (age := _age(text.lower())) is not None:
            return age if earliest([age]) and age else None
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            return datetime.combine(date.fromisoformat(text) + timedelta(whole_day), time(), zone).astimezone(UTC)
        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    raise InputError(f"{where}: {text!r} is neither a date, such as 2025-03-31, nor an age, such as P7D.")


def _age(text: str) -> timedelta | None:
    text = text.lstrip("+-").removesuffix(" ago")
    if text.startswith("p"):  # In ISO 8601, an M before the T stands for months, which have no fixed length.
        days, _, clock = text[1:].partition("t")
        text = days.replace("m", "months") + clock
    if not re.fullmatch(f"(?:{_AMOUNT})+", text) or re.match(r"\d{8}t", text):
        return None
    total = timedelta()
    for number, word in re.findall(_AMOUNT, text):
        if (unit := next((name for name, words in _UNITS.items() if re.fullmatch(words, word)), None)) is None:
            return None
        total += timedelta(**{unit: float(number)})
    return total
