"""Reads the index settings in a uv.toml, or in a `[tool.uv]` table."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
from packaging.utils import canonicalize_name

from pinproof.base.sources import IndexSource, parse_index
from pinproof.plan import manifest


class _IndexTable(msgspec.Struct, rename="kebab"):
    url: str
    name: str = ""
    explicit: bool = False
    default: bool = False
    format: Literal["simple", "flat"] = "simple"
    authenticate: Literal["auto", "always", "never"] = "auto"
    ignore_error_codes: tuple[int, ...] = ()


class SourceTable(msgspec.Struct):
    """An entry of `[tool.uv.sources]`. It names no index if the package comes from git or from a folder."""

    index: str = ""
    marker: str = ""
    extra: str = ""
    group: str = ""


class _Table(msgspec.Struct, rename="kebab"):
    index: list[_IndexTable] = []
    index_url: str = ""
    extra_index_url: list[str] = []
    find_links: list[str] = []
    no_index: bool = False
    sources: dict[str, SourceTable | list[SourceTable]] = {}
    index_strategy: str = ""
    keyring_provider: str = ""
    allow_insecure_host: list[str] = []
    native_tls: bool = False
    system_certs: bool = False


@dataclass(frozen=True)
class UvSettings:
    where: str = ""
    indexes: tuple[IndexSource, ...] = ()
    no_index: bool = False
    sources: dict[str, list[SourceTable]] = field(default_factory=dict)
    # The settings that uv also takes as variables, under the names of those.
    variables: dict[str, str] = field(default_factory=dict)


def parse(table: Any, where: str, folder: Path) -> UvSettings:
    """`folder` is where relative paths start. The `pip` table counts as well, and outranks the top level."""
    top = manifest.convert(table, dict[str, Any], where)
    raw = manifest.convert(top | manifest.convert(top.get("pip", {}), dict[str, Any], f"{where}: pip"), _Table, where)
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
    sources = {str(canonicalize_name(name)): v if isinstance(v, list) else [v] for name, v in raw.sources.items()}
    given = {name: value for name, value in variables.items() if value}
    return UvSettings(where, tuple(indexes), raw.no_index, sources, given)
