"""Reads `tests_require`, which no build reports."""

import ast
import contextlib
from pathlib import Path

from pinproof.base.files import read_text
from pinproof.project.tables import read_ini


def tests_require(folder: Path) -> list[str]:
    """What is computed in any other way than by adding up lists is left out, since setup.py is not run."""
    lines = read_ini(folder / "setup.cfg").get("options", "tests_require", fallback="").splitlines()
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        text = read_text(folder / "setup.py", "replace") if (folder / "setup.py").is_file() else ""
        nodes = list(ast.walk(ast.parse(text))) if "tests_require" in text else []
        assigned = (node for node in nodes if isinstance(node, ast.Assign))
        names = {name.id: node.value for node in assigned for name in node.targets if isinstance(name, ast.Name)}
        given = (node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "tests_require")
        lines += [line for value in given for line in _texts(value, names)]
    return [line.strip() for line in lines if line.strip()]


def _texts(node: ast.expr, names: dict[str, ast.expr]) -> list[str]:
    match node:
        case ast.Constant(str(text)):
            return text.splitlines()
        case ast.List(items) | ast.Tuple(items):
            return [text for item in items for text in _texts(item, names)]
        case ast.BinOp(left, ast.Add(), right) if not isinstance(left, ast.Constant):
            return _texts(left, names) + _texts(right, names)
        case ast.Name(name) | ast.Starred(ast.Name(name)) if name in names:
            return _texts(names[name], {other: value for other, value in names.items() if other != name})
    return []
