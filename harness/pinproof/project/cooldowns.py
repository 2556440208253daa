"""The cooldowns that hold in a project, as uv, pip, Poetry, PDM and pipenv each state theirs."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs
from packaging.utils import canonicalize_name

from pinproof.base.cooldown import Cooldown, Limit, parse_limit
from pinproof.project import pip_settings, uv_layers
from pinproof.project.files import ProjectFiles
from pinproof.project.tables import convert, read_toml
from pinproof.project.uv_layers import UvLayers
from pinproof.project.uv_settings import UvSettings


def find(own: ProjectFiles | None, uv: UvLayers) -> tuple[Cooldown, ...]:
    """uv and pip may install any project. The other tools count only in one that uses them. A release must pass all."""
    found = [of_uv(uv.layers, is_for_pip=True), of_uv(uv.layers, uv.is_for_pip)]
    pip = pip_settings.read(own.folder if own else Path.cwd()).get("uploaded-prior-to")
    found.append(of_pip(pip, "pip's settings"))
    if own:
        found += [*_of_pip_tools(own), *_of_poetry(own), *of_pdm(own), *_of_pipenv(own.folder)]
    return tuple(each for number, each in enumerate(found) if each.limits and each not in found[:number])


def of_uv(layers: Sequence[UvSettings], is_for_pip: bool) -> Cooldown:
    table = uv_layers.merged(layers, is_for_pip)
    places = (each.where.removesuffix(" [tool.uv]") for each in layers if _has_cooldown(each.raw))
    where = f"exclude-newer in {os.path.basename(next(places, 'uv'))}"
    limit = partial(parse_limit, where=where, whole_day=True)
    indexes = [each for layer in reversed(layers) for each in layer.raw.get("index", ()) if "exclude-newer" in each]
    return Cooldown(
        where,
        limit(table.get("exclude-newer")),
        {name: limit(value) for name, value in table.get("exclude-newer-package", {}).items()},
        {each["url"]: limit(each["exclude-newer"]) for each in indexes},
    )


def of_pip(value: object, place: str) -> Cooldown:
    where = f"uploaded-prior-to in {place}"
    return Cooldown(where, parse_limit(value, where))


def _has_cooldown(table: Mapping[str, Any]) -> bool:
    parts = (table, table.get("pip", {}), *table.get("index", ()))
    return any(key.startswith("exclude-newer") for part in parts for key in part)


def _of_pip_tools(own: ProjectFiles) -> Iterator[Cooldown]:
    for name in (".pip-tools.toml", "pyproject.toml"):
        for table in (("tool", "pip-tools"), ("tool", "pip-tools", "compile")):
            for key in ("uploaded-prior-to", "uploaded_prior_to"):
                yield of_pip(_first([own.folder / name], *table, key)[0], name)


def _of_poetry(own: ProjectFiles) -> Iterator[Cooldown]:
    if own.tool("poetry") is None and not _has(own.folder, "poetry.lock", "poetry.toml"):
        return
    folder = Path(os.environ.get("POETRY_CONFIG_DIR") or platformdirs.user_config_path("pypoetry"))

    def setting(key: str) -> tuple[Any, str]:
        name = f"POETRY_SOLVER_{key.upper().replace('-', '_')}"
        files = [own.folder / "poetry.toml", folder / "config.toml"]
        return (os.environ[name], name) if name in os.environ else _first(files, "solver", key)

    def listed(key: str) -> list[str]:
        value, place = setting(key)
        return re.findall(r"[^,\s]+", value) if isinstance(value, str) else convert(value or [], list[str], place)

    days, place = setting("min-release-age")
    where = f"min-release-age in {place}"
    urls = {"pypi": "", **{each.name.lower(): each.url for each in own.poetry.source}} if days else {}
    spared = (urls.get(each.lower(), each) for each in listed("min-release-age-exclude-source"))
    yield Cooldown(
        where,
        parse_limit(f"{days or 0}d", where),
        dict.fromkeys(map(canonicalize_name, listed("min-release-age-exclude"))),
        dict.fromkeys(spared),
        admits_undated=True,
    )


def of_pdm(own: ProjectFiles) -> Iterator[Cooldown]:
    if own.tool("pdm") is None and not _has(own.folder, "pdm.lock", "pdm.toml"):
        return
    users = Path(os.environ.get("PDM_CONFIG_FILE") or platformdirs.user_config_path("pdm") / "config.toml")
    files = [own.folder / "pdm.toml", users, platformdirs.site_config_path("pdm") / "config.toml"]
    stated = partial(_first, [own.folder / "pyproject.toml"], "tool", "pdm", "resolution")
    value, place = stated("exclude-newer") if stated("exclude-newer")[0] else _first(files, "strategy", "exclude-newer")
    where = f"exclude-newer in {place or 'pyproject.toml'}"
    overrides = convert(stated("exclude-newer-override")[0] or {}, dict[str, Any], f"{own.where} [tool.pdm.resolution]")
    packages: dict[str, Limit] = {
        canonicalize_name(name): parse_limit(each, where, zone=UTC) for name, each in overrides.items()
    }
    yield Cooldown(where, parse_limit(value, where, zone=UTC), packages)


def _of_pipenv(folder: Path) -> Iterator[Cooldown]:
    where = "cool-down-period in Pipfile"
    yield Cooldown(where, parse_limit(_first([folder / "Pipfile"], "pipenv", "cool-down-period")[0], where))


def _has(folder: Path, *names: str) -> bool:
    return any((folder / name).is_file() for name in names)


def _first(files: Sequence[Path], *keys: str) -> tuple[Any, str]:
    """A setting's value in the first TOML file that has it, and the name of that file."""
    for file in filter(os.path.isfile, files):
        value: Any = read_toml(file)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value, file.name
    return None, ""
