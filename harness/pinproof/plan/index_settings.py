"""Which package index the user's own settings name."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pinproof.base.errors import InputError
from pinproof.base.files import read_text
from pinproof.base.terminal import say
from pinproof.plan import manifest, project


def configured_url(given: str | None) -> str | None:
    """Return --index-url, else uv's own setting, else None. Settings in folders above the project are ignored."""
    choices = [given, os.environ.get("UV_DEFAULT_INDEX"), os.environ.get("UV_INDEX_URL")]
    for _, settings in _uv_settings():
        choices += [*(each.get("url") for each in settings["index"] if each.get("default")), settings.get("index-url")]
    url = next((str(choice) for choice in choices if choice), None)
    if unused := ", ".join(_unused_sources(url)):
        say(f"pinproof: ignoring {unused}. Every package comes from one index, which --index-url names.")
    if url is None:
        return None
    url = re.sub(r"^[\w.-]+=", "", url)  # uv allows NAME=URL.
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url) or "@" in parts.path or parts.query or parts.fragment:
        # The URL stays out of the message: in a malformed one, the password could be anywhere.
        raise InputError(
            "The index URL (--index-url, or uv's setting) is malformed. Write it like "
            "https://user:password@host/simple, with special characters percent-encoded."
        )
    return url.rstrip("/")


def _user_settings() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_settings() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each of uv's settings files, with its [pip] table merged over the top level."""
    root = project.current().root
    for path in (root / "uv.toml", root / "pyproject.toml", _user_settings() / "uv/uv.toml", Path("/etc/uv/uv.toml")):
        if path.is_file():
            settings = manifest.load_toml(read_text(path), path)
            if path.name == "pyproject.toml":
                settings = project.tool_table(settings, "uv") or {}
            settings = manifest.convert(settings, dict[str, Any], str(path))
            pip = manifest.convert(settings.get("pip", {}), dict[str, Any], f"{path}: pip")
            indexes = manifest.convert(settings.get("index", []), list[dict[str, Any]], f"{path}: index")
            yield path, {**settings, **pip, "index": indexes}


def _unused_sources(url: str | None) -> Iterator[str]:
    """Name the settings under which the user's own installer may find other packages than a cell gets."""
    yield from filter(os.environ.get, ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"))
    for path, settings in _uv_settings():
        extra = any(not entry.get("default") for entry in settings["index"])
        if extra or settings.get("extra-index-url") or settings.get("find-links"):
            yield f"the other sources in {path}"
    if url:  # Someone who named an index expects it to be used in place of pip's.
        return
    yield from filter(os.environ.get, ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"))
    for path in (_user_settings() / "pip/pip.conf", Path.home() / ".pip/pip.conf", Path("/etc/pip.conf")):
        with contextlib.suppress(OSError):
            if re.search(rb"(?m)^(extra.)?index.url", path.read_bytes()):
                yield f"the index in {path}"
