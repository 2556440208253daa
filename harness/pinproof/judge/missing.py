"""Names the `--with` that supplies a module or a pytest plugin which a cell lacked. No verdict depends on this."""

import re
import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from pinproof.base.import_names import package_of

# How each of pytest's common plugins is missed: by its options, its settings or its fixtures.
_PLUGINS = {
    "pytest-asyncio": r"--asyncio-\S+|asyncio\w*|event_loop",
    "pytest-benchmark": r"--benchmark\S*|benchmark",
    "pytest-cov": r"--(no-)?cov(-\S+)?",
    "pytest-django": r"--(ds|dc|reuse-db|create-db|no-?migrations)|DJANGO_SETTINGS_MODULE|django\w*|db",
    "pytest-doctestplus": r"--doctest-(plus|rst)|doctest_plus",
    "pytest-env": "env",
    "pytest-html": "--html",
    "pytest-httpx": "httpx_mock",
    "pytest-mock": "mocker",
    "pytest-randomly": r"--randomly\S*",
    "pytest-rerunfailures": r"--reruns\S*",
    "pytest-socket": r"--(disable-socket|allow-hosts|allow-unix-socket)",
    "pytest-timeout": "--timeout|timeout",
    "pytest-xdist": r"-n(auto|logical|\d+)?|--numprocesses|--dist",
    "pyfakefs": "fs",
    "requests-mock": "requests_mock",
    "syrupy": "snapshot",
}
_COMPLAINTS = re.compile(
    r"unrecognized arguments: (.+)|Unknown config option: (\w+)|fixture '(\w+)' not found"
    r"|'(\w+)' not found in `markers`|Unknown pytest\.mark\.(asyncio)\b"
)


def hints(said: str, installed: Collection[str], root: Path) -> Iterator[str]:
    """`said` is what a cell that did not pass has printed or raised."""
    words = {word.partition("=")[0] for found in _COMPLAINTS.findall(said) for word in " ".join(found).split()}
    plugins = {name for name, pattern in _PLUGINS.items() if any(re.fullmatch(pattern, word) for word in words)}
    required = re.findall(r"Missing required plugins: (.+)", said)
    plugins |= {re.split(r"[<>=!~]", name)[0] for names in required for name in names.split(", ")}
    for name in sorted(plugins - {*installed}):
        yield f"The pytest plugin {name} is not installed. Add --with {shlex.quote(name)}."
    # Python leaves out the quotes after `python -m`.
    for module in dict.fromkeys(re.findall(r"No module named '?(\w+)(?![\w.])", said)):
        package = package_of(module)
        if (root / module).is_dir() or (root / f"{module}.py").is_file():
            yield f"{module} is in the project's root, which is not on the import path. `python -m` puts it there."
        elif package not in installed and module not in sys.stdlib_module_names:
            yield f"The module {module} is missing. If its package is {package}, add --with {shlex.quote(package)}."
    # These are the words of bash and of dash. An exception may end in "not found" too.
    programs = re.findall(r"(?m)([\w.-]+): command not found$|: \d+: ([\w.-]+): not found$", said)
    for program in dict.fromkeys(map("".join, programs)):
        yield f"The program {program} is not installed. Add its package with --with."
