"""uv's settings, in a uv.toml or in a `[tool.uv]` table."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base import direct_url
from pinproof.base.overrides import OverrideSettings
from pinproof.base.sources import IndexSource, parse_index
from pinproof.project.tables import convert


class _IndexTable(msgspec.Struct, rename="kebab"):
    url: str
    name: str = ""
    explicit: bool = False
    default: bool = False
    format: Literal["simple", "flat"] = "simple"
    authenticate: Literal["auto", "always", "never"] = "auto"
    ignore_error_codes: tuple[int, ...] = ()


class DirectSource(msgspec.Struct):
    """The keys with which both uv and Poetry take a package from elsewhere than an index."""

    path: str = ""
    git: str = ""
    branch: str = ""
    tag: str = ""
    rev: str = ""
    url: str = ""
    subdirectory: str = ""

    def address(self, folder: Path) -> Path | str:
        """A path or a URL. It is empty for a package from an index."""
        if self.git:
            return direct_url.of_git(self.git, self.rev or self.tag or self.branch, self.subdirectory)
        return (folder / self.path).resolve() if self.path else direct_url.within(self.url, self.subdirectory)


class _UvSource(DirectSource):
    index: str = ""
    marker: str = ""
    extra: str = ""
    group: str = ""


class _Members(msgspec.Struct):
    members: list[str] = []
    exclude: list[str] = []


class UvTable(OverrideSettings, rename="kebab"):
    package: bool | None = None
    workspace: _Members | None = None
    dev_dependencies: list[str] = []
    default_groups: list[str] | str | None = None
    constraint_dependencies: list[str] = []
    index: list[_IndexTable] = []
    index_url: str = ""
    extra_index_url: list[str] = []
    find_links: list[str] = []
    no_index: bool = False
    sources: dict[str, _UvSource | list[_UvSource]] = {}
    index_strategy: str = ""
    keyring_provider: str = ""
    allow_insecure_host: list[str] = []
    native_tls: bool = False
    system_certs: bool = False

    @property
    def sources_by_name(self) -> dict[str, list[_UvSource]]:
        return {canonicalize_name(name): v if isinstance(v, list) else [v] for name, v in self.sources.items()}


@dataclass(frozen=True)
class UvSettings:
    """One file of settings, with what it says of indexes."""

    where: str
    table: UvTable
    indexes: tuple[IndexSource, ...]
    # The settings that uv also takes as variables, under the names of those.
    variables: dict[str, str]
    # The whole table, as it was written.
    raw: dict[str, Any] = field(repr=False)


def default_groups(stated: list[str] | str | None, groups: Iterable[str]) -> list[str]:
    """What a `default-groups` key stands for. The only word that it may hold in place of a list is "all"."""
    names = groups if isinstance(stated, str) else ["dev"] if stated is None else stated
    return [canonicalize_name(name) for name in names]


def parse(table: Any, where: str, folder: Path) -> UvSettings:
    """`folder` is where relative paths start. The `pip` table counts as well, and outranks the top level."""
    top = convert(table, dict[str, Any], where)
    raw = convert(top | convert(top.get("pip", {}), dict[str, Any], f"{where}: pip"), UvTable, where)
    indexes = [
        replace(
            parse_index(each.url, where, folder),
            name=each.name,
            explicit=each.explicit,
            default=each.default,
            flat=each.format == "flat",
            authenticate=each.authenticate,
            ignored_codes=each.ignore_error_codes,
        )
        for each in raw.index
    ]
    indexes += [parse_index(url, where, folder) for url in raw.extra_index_url]
    indexes += [replace(parse_index(url, where, folder), flat=True, merged=True) for url in raw.find_links]
    indexes += [replace(parse_index(raw.index_url, where, folder), default=True)] if raw.index_url else []
    variables = {
        "UV_INDEX_STRATEGY": raw.index_strategy,
        "UV_KEYRING_PROVIDER": raw.keyring_provider,
        "UV_INSECURE_HOST": " ".join(raw.allow_insecure_host),
        "UV_SYSTEM_CERTS": "true" if raw.system_certs or raw.native_tls else "",
    }
    return UvSettings(where, raw, tuple(indexes), {name: value for name, value in variables.items() if value}, top)
