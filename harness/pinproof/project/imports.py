"""Which modules the user's own files import. They are read as text, since they may be written for any Python."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

_LONG_STRING = re.compile(r"""(?s)\"{3}.*?\"{3}|'{3}.*?'{3}""")
_STATEMENT = re.compile(
    r"(?m)(?P<lead>^[ \t]*|^[^#\n'\"]*[:;][ \t]*)"
    r"(?:from[ \t]+(?P<parent>\w[\w.]*)[ \t]+)?import[ \t]+(?P<names>\([^)]*\)|[^#;\n]*)"
)
_CALL = re.compile(r"""\b(?:importorskip|import_module|__import__)\(\s*["'](\w[\w.]*)""")


@dataclass(frozen=True)
class Imports:
    """Each set has the dotted names with their parents, so `import a.b` gives `a` and `a.b`."""

    anywhere: frozenset[str]
    # Those that no function or condition encloses, and that are therefore imported whenever the file runs.
    certain: frozenset[str]

    def has(self, modules: Collection[str]) -> bool:
        return not self.anywhere.isdisjoint(modules)


def imports_of(code: str) -> Imports:
    code = _LONG_STRING.sub('""', code)
    anywhere, certain = {each for name in _CALL.findall(code) for each in _with_parents(name)}, set()
    for found in _STATEMENT.finditer(code):
        listed = re.findall(r"(?:^\(?|,)\s*([\w.]+|\*)", re.sub("#.*", "", found["names"]))
        dotted = (f"{found['parent']}.{name}" if found["parent"] else name for name in listed)
        names = {each for name in dotted for each in _with_parents(name)}
        anywhere |= names
        certain |= set() if found["lead"] else names
    return Imports(frozenset(anywhere), frozenset(certain))


def _with_parents(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]
