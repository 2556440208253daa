"""conda's environment.yml: its pip part, its Python, and conda's own packages as far as an index has them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import yaml

from pinproof.base import limits
from pinproof.base.errors import InputError
from pinproof.project.pins.conda import CondaPackages
from pinproof.project.pins.location import Location
from pinproof.project.pins.model import PinFile
from pinproof.project.pins.requirements_txt import Parser

# As in `conda-forge::numpy=1.26.4=py311h64a7726_0`, pixi's `six ==1.17.0 pyhe01879c_1`, `numpy >=1.20` or `numpy`.
_SPEC = re.compile(
    r"(?:(?P<channel>\S*)::)?(?P<name>[\w.-]++)\s*(?:(?P<version>.*?[\w*.])(?:[= ]+(?P<build>[^=<>!,|\s]+))?)?"
)
# micromamba installs `sel(NAME): package` on these values of `sys_platform`.
_SELECTORS = {"sel(linux)": ["linux"], "sel(osx)": ["darwin"], "sel(unix)": ["linux", "darwin"], "sel(win)": ["win32"]}


def read(location: Location, text: str, markers: Mapping[str, str]) -> PinFile:
    # conda runs pip in the folder of the file.
    parser, conda, python = Parser(markers, location.folder.absolute()), CondaPackages(), ""
    specs = []
    for node in _items(_value(_compose(location, text), "dependencies"), location):
        for key, value in node.value if isinstance(node, yaml.MappingNode) else [(None, node)]:
            if (kind := key and _text(key, location)) == "pip":
                for line in _items(value, location):
                    parser.read(location, _text(line, location), first_line=line.start_mark.line + 1)
            elif kind and kind not in _SELECTORS:
                raise InputError(f"{location}, line {node.start_mark.line + 1}: this is not a conda package.")
            elif not kind or markers["sys_platform"] in _SELECTORS[kind]:
                specs.append((_text(value, location), f"{location}, line {value.start_mark.line + 1}"))
    # pip runs last, so its version is the one that is installed.
    from_pip = {each.name for each in parser.entries} | {each.name for each in parser.unindexed}
    for written, where in specs:
        if not (spec := _SPEC.fullmatch(_plain(written))):
            raise InputError(f"{where}: this is not a conda package.")
        if spec["name"].lower() == "python":
            python = _python(spec["version"] or "")
        elif spec["version"] or spec["name"] != "pip":
            conda.add(spec["name"], spec["version"] or "", spec["build"] or "", where, spec["channel"] or "")
    conda.entries = [each for each in conda.entries if each.name not in from_pip]
    file = parser.pin_file(location, python)
    return replace(
        file,
        entries=(*conda.entries, *file.entries),
        ignored=(*file.ignored, *conda.notes(location)),
        from_conda={**file.from_conda, **conda.left_out},
    )


def _plain(spec: str) -> str:
    """Drop the spaces within a range, and turn `numpy[version='>=1', build=py*]` into `numpy >=1 py*`."""
    if brackets := re.fullmatch(r"(.*?)\[(.*=.*)\]\s*", spec):
        keys = {key: value.strip("'\"") for key, value in re.findall(r"""(\w+)=('.*?'|".*?"|[^,\s]+)""", brackets[2])}
        spec = f"{brackets[1]} {keys.get('version', '*' * ('build' in keys))} {keys.get('build', '')}"
    return re.sub(r"(?<=[<>=!~,|])\s+|\s+(?=[,|])", "", spec.strip())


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


def _python(constraint: str) -> str:
    """To conda, `=3.10` means any 3.10. A cell's Python is chosen by its minor version, so a patch is dropped."""
    if exact := re.match(r"=*\s*(3\.\d+)", constraint):
        return f"=={exact[1]}.*"
    return ",".join(re.findall(r"(?:[<>]=?|~=)\s*\d(?:\.\d+)+", constraint))
