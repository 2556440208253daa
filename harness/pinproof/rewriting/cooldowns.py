"""The cooldowns that a pin file is under. They hold for `bump` whatever the target is, a built-in scenario included."""

import re
from pathlib import Path
from typing import Any

from pinproof.base.cooldown import Cooldown
from pinproof.plan import project
from pinproof.project import cooldowns, uv_settings
from pinproof.project.files import ProjectFiles
from pinproof.project.tables import convert, load_toml
from pinproof.project.uv_layers import UvLayers, merged
from pinproof.rewriting.header import command_in, values_in
from pinproof.rewriting.saved import SavedFile


def of_file(file: SavedFile, lock: Path | None) -> tuple[Cooldown, ...]:
    """Those of its project, and those that the file or the `lock` that it comes from was made under."""
    own = ProjectFiles.read(project.around(file.path.parent).root)
    uv, header = UvLayers(own), command_in(file.plain_text) or ""
    typed: dict[str, Any] = {"exclude-newer": given[-1]} if (given := values_in(header, "--exclude-newer")) else {}
    named = (each.partition("=") for each in values_in(header, "--exclude-newer-package"))
    typed |= {"exclude-newer-package": packages} if (packages := {name: value for name, _, value in named}) else {}
    made_from = SavedFile.read(lock) if lock else file
    stronger, weaker = (
        uv_settings.parse(table, each.path.name, own.folder)
        for table, each in ((typed, file), (_recorded(made_from), made_from))
    )
    found = [cooldowns.of_uv([stronger, *uv.layers, weaker], uv.is_for_pip)]
    found += [cooldowns.of_pip(value, file.path.name) for value in values_in(header, "--uploaded-prior-to")]
    usual = cooldowns.find(own, uv)
    return *usual, *(each for each in found if each.limits and each not in usual)


def options_to_keep(root: Path) -> list[str]:
    """Options for `uv lock` that keep the cooldown which its lock has, and no setting states."""
    recorded = _recorded(SavedFile.read(root / "uv.lock"))
    stated = merged(UvLayers(ProjectFiles.read(root)).layers, is_for_pip=False)
    options = [f"--exclude-newer={recorded['exclude-newer']}"] if "exclude-newer" in recorded.keys() - stated else []
    return options + [
        f"--exclude-newer-package={name}={value or 'false'}"
        for name, value in recorded.get("exclude-newer-package", {}).items()
        if name not in stated.get("exclude-newer-package", {})
    ]


def _recorded(file: SavedFile) -> dict[str, Any]:
    """The cooldown in a uv.lock, as uv's settings. Beside an age, the lock has a time that does not count."""
    if not re.search(r"(?m)^\[options[.\]]", file.plain_text):
        return {}
    where = f"{file.path}, key options"
    options = convert(load_toml(file.plain_text, file.path).get("options", {}), dict[str, Any], where)
    packages = {
        name: value.get("span") or value.get("timestamp") if isinstance(value, dict) else value
        for name, value in convert(options.get("exclude-newer-package", {}), dict[str, Any], where).items()
    }
    general = options.get("exclude-newer-span") or options.get("exclude-newer")
    return {key: value for key, value in (("exclude-newer", general), ("exclude-newer-package", packages)) if value}
