"""The command in the header of a generated file.

Anyone can edit a header, so it is read as data. It chooses among three known commands, and only options that are
listed here are taken from it. None of those names a program to run or another file to write.
"""

import re
import shlex
from dataclasses import dataclass

from pinproof.base.errors import InputError

UV_COMPILE, UV_EXPORT, PIP_COMPILE = "uv pip compile", "uv export", "pip-compile"
_HEADER = re.compile(r"(?m)^#.*\b(?:the following command|To update, run):[ \t]*\n(?:#[ \t]*\n)*#[ \t]+(\S.*)")
# uv does not quote what it puts in a header, so an age such as `7 days` is several words there.
_AGE = re.compile(r"(--exclude-newer(?:-package)?[ =])((?:[\w.-]+=)?\d+ ?[a-z]+(?:,? \d+ ?[a-z]+)*)(?!\S)")

# An option that takes a value ends in `=`.
UV_RESOLVING = """
    --index= --default-index= --index-url= --extra-index-url= --find-links= --no-index --index-strategy=
    --keyring-provider= --resolution= --prerelease= --prerelease-package= --fork-strategy= --exclude-newer=
    --exclude-newer-package= --no-sources --no-sources-package= --no-build-isolation --no-build-isolation-package=
    --no-build --no-build-package= --no-binary-package= --python= --managed-python --no-managed-python
    --no-python-downloads --system-certs --native-tls --allow-insecure-host= --project= --config-file= --no-config
"""
_UV_WRITING = """
    --format= --extra= --all-extras --group= --no-annotate --no-emit-package= --emit-index-url --emit-find-links
    --output-file=
"""
_KEPT = {
    UV_COMPILE: f"""{UV_RESOLVING} {_UV_WRITING}
        --constraints= --constraint= --overrides= --override= --excludes= --build-constraints= --build-constraint=
        --cert= --no-deps --strip-extras --no-strip-extras --no-strip-markers --annotation-style= --system
        --generate-hashes --no-binary= --only-binary= --python-version= --python-platform= --universal
        --unsafe-package= --emit-build-options --emit-index-annotation --emit-marker-expression --torch-backend=
        --allow-unsafe --no-emit-index-url --no-emit-find-links --resolver=""",
    UV_EXPORT: f"""{UV_RESOLVING} {_UV_WRITING}
        --all-packages --package= --prune= --no-extra= --dev --no-dev --only-dev --no-group= --no-default-groups
        --only-group= --all-groups --no-editable --no-editable-package= --hashes --no-hashes --no-emit-project
        --no-emit-workspace --no-emit-local --locked --frozen --no-binary""",
    PIP_COMPILE: """
        --output-file= --pre --extra= --all-extras --find-links= --index-url= --no-index --extra-index-url= --cert=
        --client-cert= --trusted-host= --uploaded-prior-to= --no-emit-trusted-host --no-annotate --annotation-style=
        --newline= --allow-unsafe --no-allow-unsafe --strip-extras --no-strip-extras --generate-hashes
        --no-reuse-hashes --max-rounds= --no-build-isolation --no-emit-find-links --resolver= --no-emit-index-url
        --no-emit-options --unsafe-package= --config= --no-config --constraint= --build-deps-for= --all-build-deps
        --only-build-deps""",
}
# These were about that one run, and do not shape the file.
_DROPPED = """
    --upgrade --upgrade-package= --upgrade-group= --refresh --refresh-package= --rebuild --quiet --verbose --color=
    --no-color --no-progress --no-cache --cache-dir= --offline --link-mode=
"""
_SHORT = {
    "-o": "--output-file",
    "-c": "--constraint",
    "-b": "--build-constraint",
    "-i": "--index-url",
    "-f": "--find-links",
    "-p": "--python",
    "-P": "--upgrade-package",
    "-U": "--upgrade",
    "-q": "--quiet",
    "-v": "--verbose",
    "-n": "--no-cache",
}


@dataclass(frozen=True)
class Header:
    command: str
    # The files that it reads, and each option with its value, which is None for a flag.
    inputs: tuple[str, ...]
    options: tuple[tuple[str, str | None], ...]

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names and value is not None]


def option_names(table: str) -> set[str]:
    return {word.removesuffix("=") for word in table.split()}


def command_in(text: str) -> str | None:
    found = _HEADER.search(preamble(text))
    return found[1].strip() if found else None


def values_in(line: str, option: str) -> list[str]:
    """The values of one option in a header's command, whichever tool that is for."""
    found = re.findall(rf"""{option}[ =](?:['"](.*?)['"]|(\S+))""", _AGE.sub(r"\1'\2'", line))
    return list(map("".join, found))


def preamble(text: str) -> str:
    """The comments and the installer options that precede a file's first package, or its first TOML key."""
    found = re.match(r"(?:[ \t]*(?:#.*|(?!-e|--editable)-.*)?\n)*", text)
    assert found
    return found[0]


def parse(line: str, where: str) -> Header:
    line = line.replace("\N{NO-BREAK SPACE}", " ")
    line = _AGE.sub(r"\1'\2'", line)
    command = next((each for each in _KEPT if line.split()[: len(each.split())] == each.split()), None)
    if command is None:
        raise InputError(f"{where} was made by `{line}`, and pinproof runs only {', '.join(_KEPT)} from a header.")
    try:
        # uv does not quote what it puts in a header, so a backslash there is from a path on Windows.
        words = shlex.split(line if command == PIP_COMPILE else line.replace("\\", "/"))[len(command.split()) :]
    except ValueError:
        raise InputError(f"{where}: a quotation mark in its header is never closed.") from None
    known = {*_KEPT[command].split(), *_DROPPED.split()}
    inputs: list[str] = []
    options: list[tuple[str, str | None]] = []
    while words:
        word = words.pop(0)
        if not word.startswith("-"):
            inputs.append(word.replace("\\", "/"))
            continue
        name, equals, value = word.partition("=")
        name = _SHORT.get(name, name)
        if f"{name}=" in known and (equals or words):
            options.append((name, value if equals else words.pop(0)))
        elif name in known and not equals:
            options.append((name, None))
        else:
            raise InputError(f"{where}: its header gives {command} `{name}`, which pinproof does not pass on.")
    return Header(command, tuple(inputs), tuple(each for each in options if each[0] not in option_names(_DROPPED)))
