"""uv's overrides and exclusions: what a project puts in place of the requirements that packages declare."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from pinproof.base import requirements
from pinproof.base.dependencies import FromIndex
from pinproof.base.origin import Origin


@dataclass(frozen=True)
class UvOverride:
    # The requirement that takes the place of every other on its package. Its origin is the file that has it.
    wanted: FromIndex
    # Only the requirements of this package are replaced, and with a version only those of that release.
    owner: str = ""
    owner_version: str = ""
    # The requirements are dropped, and nothing takes their place.
    excludes: bool = False
    # The requirement for a package that pinproof has built, which then stands for `wanted`.
    local: str = ""

    def covers(self, owner: str, version: str, name: str) -> bool:
        """Whether this replaces what a release requires of the package `name`."""
        return (
            name == self.wanted.name
            and self.owner in ("", owner)
            and (not self.owner_version or requirements.satisfies(version, f"=={self.owner_version}"))
        )

    @property
    def note(self) -> str:
        name, owner = self.wanted.name, f"{self.owner} {self.owner_version}".strip() or "any package"
        if self.excludes:
            return f"{self.wanted.origin.place} excludes {name} from what {owner} requires."
        return f"{self.wanted.origin.place} overrides what {owner} requires of {name} with {self.wanted}."


def merged(earlier: Iterable[UvOverride], later: Sequence[UvOverride]) -> tuple[UvOverride, ...]:
    """Where both speak of a package, the later ones count."""
    restated = {each.wanted.name for each in later}
    return (*(each for each in earlier if each.wanted.name not in restated), *later)


class _Owner(msgspec.Struct, omit_defaults=True):
    name: str
    version: str = ""


class _Scoped(msgspec.Struct):
    package: _Owner
    dependencies: list[str]


class OverrideSettings(msgspec.Struct, rename="kebab", omit_defaults=True):
    """The two keys of [tool.uv]."""

    override_dependencies: list[str | _Scoped] = []
    exclude_dependencies: list[str | _Scoped] = []

    @property
    def texts(self) -> list[str]:
        """The overrides that hold for every package's requirements. Only these may have an address."""
        return [item for item in self.override_dependencies if isinstance(item, str)]

    def overrides(self, origin: str) -> Iterator[UvOverride]:
        for items, excludes in ((self.override_dependencies, False), (self.exclude_dependencies, True)):
            for item in items:
                owner, texts = (_Owner(""), [item]) if isinstance(item, str) else (item.package, item.dependencies)
                name = owner.name and requirements.package_name(owner.name, origin)
                requirements.specifier(owner.version and f"=={owner.version}", origin)
                for text in texts:
                    # Where an override has an address, that is the package's source, which is not decided here.
                    parsed = requirements.requirement(text.partition("@")[0], origin)
                    wanted = replace(FromIndex.of(parsed), origin=Origin(origin))
                    yield UvOverride(wanted, name, owner.version, excludes)


def as_uv_settings(overrides: Iterable[UvOverride]) -> dict[str, Any]:
    """The inverse of `OverrideSettings.overrides`."""
    settings = OverrideSettings()
    for each in overrides:
        text = each.local or str(each.wanted)
        items = settings.exclude_dependencies if each.excludes else settings.override_dependencies
        items.append(_Scoped(_Owner(each.owner, each.owner_version), [text]) if each.owner else text)
    return dict(msgspec.to_builtins(settings))
