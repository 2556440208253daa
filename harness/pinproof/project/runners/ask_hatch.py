"""A program that writes what Hatch makes of a project's settings, as a list of `Setup`s. It creates none.

Its arguments are a scratch folder, the file to write, and then the user's arguments for the tests. `hatch env show`
would do, but it first installs the project's plugins beside Hatch, which is beside pinproof.
"""

import json
import shlex
import sys
from typing import Any

from hatch.cli.application import Application
from hatch.project.core import Project
from hatch.utils.fs import Path

_INTERNAL = "hatch-test"
_SCRIPTS = ("test", "tests", "no-cov", "run", "pytest", "cov", "test-cov")


def main(scratch: Path, answer: Path, arguments: list[str]) -> None:
    app: Any = Application(sys.exit, verbosity=-2, enable_color=False, interactive=False)  # type: ignore[no-untyped-call]
    app.config_file.path = scratch / "config.toml"
    app.config_file.restore()
    app.data_dir = app.cache_dir = scratch
    app.project = project = Project(Path.cwd())
    project.set_app(app)
    # Hatch has `hatch-test` in every project, and it counts only if the project has set it up.
    is_set_up = _INTERNAL in project.config.config.get("envs", {})
    internal = [name for name in project.config.internal_envs if is_set_up and name.startswith(_INTERNAL)]
    names = [*internal, *project.config.envs]
    for_tests = [name for name in names if "test" in name.partition(".")[0]]
    found = []
    for name in names:
        try:
            described = _described(project.get_environment(name), arguments, is_for_tests=name in for_tests)
        except (Exception, SystemExit) as error:  # Other environments may still be sound.
            described = {"problem": str(error) if isinstance(error, Exception) else "it needs a plugin"}
        found.append({"name": name, "is_listed": name in (internal or for_tests or names), **described})
    answer.write_text(json.dumps(found))


def _described(environment: Any, arguments: list[str], is_for_tests: bool) -> dict[str, object]:
    config, requirements = environment.config, list(environment.environment_dependencies)
    script = next((name for name in _SCRIPTS if name in environment.scripts and (is_for_tests or name != "run")), None)
    if environment.name.partition(".")[0] == _INTERNAL:
        # `hatch test` adds these arguments to the script, and turns this plugin off.
        requirements = [each for each in requirements if config.get("randomize") or "pytest-randomly" not in each]
        arguments = [*config.get("extra-args", []), *(arguments or config.get("default-args", ["tests"]))]
        script = "run"
    commands = environment.resolve_commands([shlex.join([script, *arguments])]) if script else ()
    return {
        "python": config.get("python", ""),
        "commands": [command.removeprefix("- ") for command in commands],
        "preparations": [*environment.pre_install_commands, *environment.post_install_commands],
        "variables": dict(environment.env_vars),
        "requirements": requirements,
        "extras": list(environment.features),
        "groups": list(environment.dependency_groups),
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
