"""Wheels that pinproof derives from the user's own, so that a cell has what their own environment would have."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from pinproof_cell._job import FILE_NAME

# Each file of a wheel, with its content and its mode.
WheelFiles = dict[str, tuple[bytes, int]]

_ORDINARY = 0o100644 << 16
_BESIDES_CODE = re.compile(r"[^/]+\.(dist-info|data)/.*|[^/]+\.pth")
# These two modules run as Python starts. Their finders come last, so they are asked only for what is not found.
_EDITABLE = """\
import importlib.machinery, json, os, sys

NAMES = {names!r}

class Checkout:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in NAMES:
            return importlib.machinery.PathFinder.find_spec(name, [os.path.join(FOLDER, *name.split(".")[:-1])])

# Only the job's file knows where a cell sees the project.
if os.path.exists(os.path.join(sys.prefix, {job!r})):
    with open(os.path.join(sys.prefix, {job!r}), "rb") as file:
        FOLDER = os.path.normpath(os.path.join(json.load(file)["root"], {folder!r}))
    sys.meta_path.append(Checkout) if NAMES else sys.path.append(FOLDER)
"""
_BUILT_MODULES = """\
import importlib.util, os, sys

MODULES = {modules!r}

class BuiltModules:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MODULES:
            return importlib.util.spec_from_file_location(name, os.path.join(os.path.dirname(__file__), MODULES[name]))

sys.meta_path.append(BuiltModules)
"""


def read(wheel: Path) -> WheelFiles:
    with zipfile.ZipFile(wheel) as archive:
        return {e.filename: (archive.read(e), e.external_attr) for e in archive.infolist() if not e.is_dir()}


def pack(members: WheelFiles) -> bytes:
    record = f"{_dist_info(members)}/RECORD"
    listed, buffer = io.StringIO(), io.BytesIO()
    rows = csv.writer(listed, lineterminator="\n")
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, (content, mode) in members.items():
            if name != record:
                entry = zipfile.ZipInfo(name)
                entry.external_attr = mode
                archive.writestr(entry, content)
                checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
                rows.writerow([name, f"sha256={checksum}", len(content)])
        rows.writerow([record, "", ""])
        archive.writestr(record, listed.getvalue())
    return buffer.getvalue()


def find_source(names: Iterable[str], files: Collection[Path]) -> tuple[Path | None, tuple[str, ...]]:
    """The folder of a checkout that holds most of a wheel's code, and the files that only the build made."""
    code = [Path(name) for name in names if not _BESIDES_CODE.fullmatch(name) and not name.endswith("/")]
    wanted, known = {name.parts for name in code}, set(files)
    depths = {len(parts) for parts in wanted}
    counts = Counter(file.parents[depth - 1] for file in files for depth in depths if file.parts[-depth:] in wanted)
    folder = max(counts, key=lambda each: (counts[each], -len(each.parts)), default=None)
    return folder, tuple(str(name) for name in code if folder and folder / name not in known)


def with_built_modules(members: WheelFiles, name: str, generated: Iterable[str]) -> WheelFiles:
    """A flat layout imports the checkout, where `pip install -e` would have left these modules. Supply them."""
    paths = [path for path in generated if path.endswith((".py", ".so")) and "/" in path]
    modules = {path.partition(".")[0].removesuffix("/__init__").replace("/", "."): path for path in paths}
    return members | (_at_startup(name, _BUILT_MODULES.format(modules=modules)) if modules else {})


def editable(members: WheelFiles, name: str, folder: str, is_flat: bool) -> WheelFiles:
    """Replace the code by a link to `folder`, which is relative to the project's root, as `pip install -e` does.

    Of a flat layout, setuptools exposes only the packages, so `import tests` fails. Other backends expose the folder.
    """
    kept = {path: member for path, member in members.items() if _BESIDES_CODE.fullmatch(path)}
    by_setuptools = re.search(rb"Generator: (setuptools|bdist_wheel)", members[f"{_dist_info(members)}/WHEEL"][0])
    names = _outermost_modules(members.keys() - kept.keys()) if is_flat and by_setuptools else []
    return kept | _at_startup(name, _EDITABLE.format(job=FILE_NAME, folder=folder, names=names))


def _outermost_modules(paths: Collection[str]) -> list[str]:
    """The top-level modules and packages, and those that lie directly in a namespace package."""
    names = set()
    for parts in (path.removesuffix(".py").split("/") for path in paths if path.endswith(".py")):
        for depth in range(1, len(parts) + 1):
            names.add(".".join(parts[:depth]))
            if "/".join([*parts[:depth], "__init__.py"]) in paths:
                break
    return sorted(names)


def _at_startup(name: str, code: str) -> WheelFiles:
    module = f"__editable___{name.replace('-', '_')}"
    return {f"{module}.py": (code.encode(), _ORDINARY), f"{module}.pth": (f"import {module}\n".encode(), _ORDINARY)}


def without_bounds(members: WheelFiles, texts: Collection[str]) -> WheelFiles:
    """Drop the version or the URL from these requirements of the wheel."""
    path = f"{_dist_info(members)}/METADATA"

    def loosened(line: re.Match[str]) -> str:
        if line[1].strip() not in texts:
            return line[0]
        name = re.match(r"[\w.-]+\s*(\[[^\]]*\])?", line[1])
        marker = re.search(r"\s;.*" if "@" in line[1] else ";.*", line[1])
        return f"Requires-Dist: {name[0] if name else ''}{marker[0] if marker else ''}"

    content, mode = members[path]
    text = re.sub(r"(?m)^Requires-Dist: *([^\r\n]*)", loosened, content.decode(errors="surrogateescape"))
    return members | {path: (text.encode(errors="surrogateescape"), mode)}


def only_dependencies(name: str, version: str, requires: Sequence[str]) -> tuple[str, WheelFiles]:
    """The file name and the members of a wheel that has no code."""
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        *(f"Requires-Dist: {r}" for r in requires),
    ]
    files = {"METADATA": "\n".join(lines), "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"}
    members = {f"{stem}.dist-info/{file}": (f"{text}\n".encode(), _ORDINARY) for file, text in files.items()}
    return f"{stem}-py3-none-any.whl", members


def _dist_info(members: WheelFiles) -> str:
    return next(path for path in members if re.fullmatch(r"[^/]+\.dist-info/METADATA", path)).partition("/")[0]
