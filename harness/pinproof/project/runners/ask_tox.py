"""A program that writes what tox makes of a project's settings, as a list of `Setup`s. It creates none.

Its arguments are a scratch folder, the file to write, and then the user's arguments for the tests.
"""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from tox.config.loader.memory import MemoryLoader
from tox.plugin.manager import MANAGER
from tox.run import setup_state
from tox.session.env_select import CliEnv

# tox sets these in every environment, for its own installer and its own folders.
_OF_TOX = re.compile(r"PYTHONIOENCODING|VIRTUAL_ENV|TOX_WORK_DIR|TOX_ENV_DIR|(PIP|UV)_.*")
_PYTHONS = [f"py3{minor}" for minor in range(7, sys.version_info.minor + 8)]


def main(scratch: Path, answer: Path, arguments: list[str]) -> None:
    state = setup_state(["config", "--workdir", str(scratch), *(["--", *arguments] if arguments else [])])
    state.conf.options.hash_seed = None  # tox then draws none, so any that is left is the project's.
    MANAGER.tox_add_core_config(state.conf.core, state)
    listed = list(state.conf.core["env_list"])
    names = list(dict.fromkeys([*listed, *_PYTHONS, *(name for name in state.conf if "test" in name)]))
    state.conf.options.env = CliEnv(names)
    folders = {"env_dir": scratch / "env", "env_tmp_dir": scratch / "tmp", "env_log_dir": scratch / "tmp"}
    for name in names:
        state.conf.memory_seed_loaders[name].append(MemoryLoader(**folders))
    found = []
    for name in names:
        try:
            found.append({"name": name, "is_listed": name in listed, **_described(state.envs[name], scratch)})
        except Exception as error:  # Other environments may still be sound.
            found.append({"name": name, "is_listed": name in listed, "problem": str(error) or repr(error)})
    answer.write_text(json.dumps(found))


def _described(environment: Any, scratch: Path) -> dict[str, object]:
    conf, factor = environment.conf, re.search(r"(?:^|-)(?:py|cpython)?([23])\.?(\d+)(?:-|$)", environment.name)
    python = f"{factor[1]}.{factor[2]}" if factor else ""
    # tox would look for the environment's Python in order to answer these, and it need not be installed.
    constants = {"env_python": "env/bin/python", "env_bin_dir": "env/bin", "env_site_packages_dir": "site"}
    for key, path in constants.items():
        conf._defined[key].value = scratch / path
    conf._defined["py_dot_ver"].value = python or f"3.{sys.version_info.minor}"
    conf._defined["py_impl"].value = "cpython"

    def optional(key: str) -> list[str]:
        return sorted(conf[key]) if key in conf else []

    lines = conf["deps"].lines() if "deps" in conf else []
    constraints = conf["constraints"].lines() if "constraints" in conf else []
    return {
        "python": python,
        "commands": [shlex.join(each.args) for each in conf["commands"] if not each.invert_exit_code],
        "preparations": [shlex.join(each.args) for each in conf["commands_pre"]],
        "directory": str(conf["change_dir"]),
        "variables": {name: conf["set_env"].load(name) for name in conf["set_env"] if not _OF_TOX.fullmatch(name)},
        "kept_variables": conf["pass_env"],
        "requirements": [*lines, *(line for line in constraints if line.startswith("-c"))],
        "extras": optional("extras"),
        "groups": optional("dependency_groups") + optional("only_groups"),
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
