"""Names, versions and requirements as users write them.

Everything is parsed here and written out again, so that uv never mistakes a user's text for an option.
"""

import re
import sys
from dataclasses import dataclass
from functools import cache
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from pinproof.base.direct_url import UrlPin, is_url
from pinproof.base.errors import InputError

# A cell can use Python 3.7 and newer.
OLDEST_MINOR = 7


@dataclass(frozen=True)
class Range:
    """Every release that a specifier matches, or the newest of each minor."""

    specifier: str
    take: Literal["all", "minor"] = "all"


# An explicit version, or a range.
AxisValue = str | Range


def package_name(text: str, where: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except InvalidName:
        raise InputError(f"{where}: {text!r} is not a package name.") from None


def specifier(text: str, where: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        raise InputError(
            f"{where}: {text!r} is not a version specifier. Write it like '==1.2.0' or '>=1.2,<2'."
        ) from None


def axis_value(text: str, where: str) -> AxisValue:
    try:
        return str(Version(text))
    except InvalidVersion:
        matcher = specifier("" if text == "*" else text, where)
        return exact_version(matcher) or Range(str(matcher))


def exact_version(matcher: SpecifierSet) -> str | None:
    exact = [part.version for part in matcher if part.operator == "==" and not part.version.endswith("*")]
    return str(Version(exact[0])) if len(matcher) == len(exact) == 1 else None


def requirement(text: str, where: str) -> Requirement:
    if is_url(text):
        # The address stays out of the message: it may hold a password.
        raise InputError(f"{where} takes a release, and not a URL. Give that with --with 'NAME @ URL'.")
    try:
        parsed = Requirement(text)
    except InvalidRequirement as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{where}: {text!r} is not a requirement ({cause}). Write it like 'numpy>=1.26,<2'.") from None
    if parsed.url or re.search(r"[\x00-\x1f]", text):
        raise InputError(f"{where}: {text!r} is not a requirement. Write it like 'numpy>=1.26,<2'.")
    parsed.name = canonicalize_name(parsed.name)
    return parsed


def with_url(text: str, where: str) -> Requirement:
    """Parse `NAME @ URL`. The message does not show the text, which may hold a password."""
    try:
        result = Requirement(text)
    except InvalidRequirement:
        result = None
    if result is None or not result.url:
        raise InputError(f"{where}: write a package from a URL like 'NAME @ git+https://example.org/repo@v1.0'.")
    result.name = canonicalize_name(result.name)
    return result


def pin(text: str, where: str) -> tuple[str, AxisValue]:
    """`NAME==VERSION` or `NAME RANGE`, as --pin takes it."""
    parsed = requirement(text, where)
    if parsed.extras or parsed.marker:
        raise InputError(f"{where}: {text!r} has extras or a marker. Pin the bare name, and add the rest with --with.")
    return parsed.name, axis_value(str(parsed.specifier), where)


def spelled(name: str, version: str) -> str:
    """The requirement for a pin, which may have a URL in the place of a version."""
    return f"{name} @ {version}" if isinstance(version, UrlPin) else f"{name}=={version}"


def is_path(text: str) -> bool:
    """Whether a requirement names a local project or wheel."""
    return not is_url(text) and (text.startswith((".", "/", "~")) or text.partition("[")[0].endswith(".whl"))


@cache
def parsed(text: str) -> Requirement:
    """Parse a requirement that is known to be valid. Callers share the result, so they must not change it."""
    result = Requirement(text)
    result.name = canonicalize_name(result.name)
    return result


def satisfies(version: str, matcher: str | SpecifierSet) -> bool:
    return SpecifierSet(str(matcher)).contains(version, prereleases=True)


def admits_python(matcher: str, python: str) -> bool:
    """Whether any patch release of a minor version, such as 3.11, meets a requires-python."""
    return not matcher or any(satisfies(f"{python}.{patch}", matcher) for patch in range(40))


def nearest_python(matcher: str, oldest_minor: int = OLDEST_MINOR) -> str:
    """The Python that runs pinproof, if a requires-python admits it, or else the nearest version that it admits."""
    host = sys.version_info.minor
    pythons = [f"3.{minor}" for minor in sorted(range(oldest_minor, host + 8), key=lambda minor: abs(minor - host))]
    return next((python for python in pythons if admits_python(matcher, python)), pythons[0])


def python_version(text: str, where: str) -> str:
    if not re.fullmatch(r"3\.\d+", text) or Version(text).minor < OLDEST_MINOR:
        raise InputError(
            f"{where}: {text!r} is not a Python that a cell can use. Give 3.{OLDEST_MINOR} or newer, like '3.11'."
        )
    return text
