"""pip's settings, from the files and variables that `pip install` reads."""

import os
import sys
from pathlib import Path

import platformdirs

from pinproof.project.tables import read_ini


def read(root: Path) -> dict[str, str]:
    """Each setting by its name in pip.conf. `root` is the project, whose environment may have a file of its own."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for parser in map(read_ini, _files(root)):
        for name, section in sections.items():
            section |= {_key(key): value for key, value in (parser.items(name) if name in parser else ())}
    variables = {_key(name[4:]): value for name, value in os.environ.items() if name.startswith("PIP_")}
    return {key: value for each in (*sections.values(), variables) for key, value in each.items() if value}


def _key(text: str) -> str:
    return text.lower().replace("_", "-").removeprefix("--")


def _files(root: Path) -> list[Path]:
    """In the order in which pip reads them, so that a later one outranks an earlier one."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    folders = [*platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep), "/etc"]
    if not os.path.exists(chosen):
        home = Path.home()
        # On macOS, pip reads the usual place for Linux unless its own folder exists.
        own = platformdirs.user_config_path("pip")
        folders += [str(home / ".pip"), str(own if own.is_dir() or sys.platform != "darwin" else home / ".config/pip")]
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    folders.append(active or (str(root / ".venv") if (root / ".venv").is_dir() else sys.prefix))
    return [*(Path(folder, "pip.conf") for folder in folders), *([Path(chosen)] if chosen else [])]
