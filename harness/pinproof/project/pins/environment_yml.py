"""conda's environment.yml: its pip part, its Python, and the Python packages that `conda env export` pins."""

import re
from collections.abc import Mapping
from dataclasses import replace

import yaml
from packaging.version import InvalidVersion, Version

from pinproof.base import limits
from pinproof.base.errors import InputError
from pinproof.base.phrases import listing
from pinproof.project.pins import conda
from pinproof.project.pins.location import Location
from pinproof.project.pins.model import IndexEntry, PinFile
from pinproof.project.pins.requirements_txt import Parser

# As in `conda-forge::numpy=1.26.4=py311h64a7726_0`, pixi's `six ==1.17.0 pyhe01879c_1`, `numpy >=1.20` or `numpy`.
_SPEC = re.compile(r"(?:\S*::)?(?P<name>[\w.-]+)\s*(?P<rest>(?:==?(?P<version>[^=\s]+)[= ](?P<build>\S+))?.*)")


def read(location: Location, text: str, markers: Mapping[str, str]) -> PinFile:
    # conda runs pip in the folder of the file.
    parser = Parser(markers, location.folder.absolute())
    pins, left_out, python = [], {}, ""
    for node in _items(_value(_compose(location, text), "dependencies"), location):
        where = f"{location}, line {node.start_mark.line + 1}"
        if isinstance(node, yaml.MappingNode):
            for line in _items(_value(node, "pip"), location):
                parser.read(location, _text(line, location), first_line=line.start_mark.line + 1)
        elif not (spec := _SPEC.fullmatch(_text(node, location).strip())):
            raise InputError(f"{where}: this is not a conda package.")
        elif (name := conda.index_name(spec["name"])) == "python":
            python = _python(spec["rest"])
        elif conda.is_on_the_index(name, spec["build"] or "") and (version := _version(spec["version"])):
            pins.append(IndexEntry(name, where, version))
        elif name != "pip":
            left_out[name] = spec["rest"]
    file = parser.pin_file(location, python)
    # pip runs last, so its version is the one that is installed.
    from_pip = {entry.name for entry in file.entries} | {item.name for item in file.unindexed}
    notes = [f"{location}: these come from conda, and were left out: {listing(left_out, 5)}."] if left_out else []
    return replace(
        file,
        entries=(*(pin for pin in pins if pin.name not in from_pip), *file.entries),
        ignored=(*file.ignored, *notes),
        from_conda={**file.from_conda, **left_out},
    )


def _compose(location: Location, text: str) -> yaml.Node | None:
    """Nodes keep their lines, and leave `3.10` as text. The pure loader is used, as the fast one crashes on depth."""
    limits.PINS.enforce(text.count("\n") + text.count(","), f"The number of items in {location}")
    try:
        node: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it is not UTF-8 text")
        raise InputError(f"{location}, line {mark.line + 1 if mark else 1}: this is not YAML ({problem}).") from None
    return node


def _value(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in reversed(pairs) if name.value == key), None)


def _items(node: yaml.Node | None, location: Location) -> list[yaml.Node]:
    if node is None or not node.value:
        return []
    if not isinstance(node, yaml.SequenceNode):
        raise InputError(f"{location}, line {node.start_mark.line + 1}: a list is expected here.")
    return list(node.value)


def _text(node: yaml.Node, location: Location) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError(f"{location}, line {node.start_mark.line + 1}: a requirement is expected here.")
    return str(node.value)


def _version(text: str) -> str | None:
    try:
        return str(Version(text))
    except InvalidVersion:
        return None


def _python(constraint: str) -> str:
    """To conda, `=3.10` means any 3.10. A cell's Python is chosen by its minor version, so a patch is dropped."""
    if exact := re.match(r"=*\s*(3\.\d+)", constraint):
        return f"=={exact[1]}.*"
    return ",".join(re.findall(r"(?:[<>]=?|~=)\s*\d(?:\.\d+)+", constraint))
