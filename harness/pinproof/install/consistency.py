"""Whether installed packages allow one another. uv installs a lock without asking, and locks get edited."""

from collections.abc import Mapping, Sequence
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement

from pinproof.base import requirements
from pinproof.install.record import Package


def first_conflict(needs: Sequence[str], packages: Sequence[Package], markers: Mapping[str, str]) -> str | None:
    """Describe the first requirement, of the target or of a package, that the installed packages do not meet."""
    installed = {package.name: package for package in packages}
    platform = tuple(markers.items())
    pending = [("the target", text, "") for text in needs]
    pending += [(f"{p.name} {p.version}", text, "") for p in packages for text in p.requires]
    followed: set[tuple[str, str]] = set()
    while pending:
        asker, text, extra = pending.pop()
        if (wanted := _active(text, extra, platform)) is None:
            continue
        package = installed.get(wanted.name)
        if package is None or not wanted.specifier.contains(package.version, prereleases=True):
            found = f"{package.name} {package.version}" if package else f"no {wanted.name}"
            return f"{asker} requires {wanted.name}{wanted.specifier}, and the lock has {found}"
        for more in wanted.extras:
            if (package.name, more) not in followed:
                followed.add((package.name, more))
                pending += [(f"{package.name} {package.version}", text, more) for text in package.requires]
    return None


@cache
def _active(text: str, extra: str, platform: tuple[tuple[str, str], ...]) -> Requirement | None:
    try:
        wanted = requirements.parsed(text)
    except InvalidRequirement:  # Old metadata that uv repairs and packaging refuses.
        return None
    return wanted if not wanted.marker or wanted.marker.evaluate({**dict(platform), "extra": extra}) else None
