"""Tells uv which indexes to use. Addresses go into files, and credentials only into variables."""

import json
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit

from pinproof.base.sources import IndexSource, public_url
from pinproof.system.index import Index

# The name of the project that carries the assignments of packages to indexes.
CARRIER = "pinproof-sources"


class UvIndexes:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._searched = searched = index.searched
        assigned = {name: index.described(each) for name, each in index.sources.assigned.items()}
        self.assigned = {name: each for name, each in assigned.items() if [each] != searched}
        in_use = dict.fromkeys([*searched, *self.assigned.values()])
        self._names = {each: f"index{number}" for number, each in enumerate(in_use)}
        self.has_path_token = any(each.address != each.location for each in in_use)

    def settings(self) -> str:
        """The content of a uv.toml."""
        in_turn = [each for each in self._searched if not each.merged] or self._searched
        if len(self._names) == 1 and not in_turn[0].url:
            return ""
        tables = [
            self._table(each, default=each == in_turn[-1], explicit=each not in in_turn)
            for each in (*in_turn, *(each for each in self._names if each not in in_turn))
        ]
        return f"index = [{', '.join(tables)}]\n"

    def variables(self) -> dict[str, str]:
        found, links = {}, []
        for each, name in self._names.items():
            if login := self._index.login(each):
                found[f"UV_INDEX_{name.upper()}_USERNAME"], found[f"UV_INDEX_{name.upper()}_PASSWORD"] = login
            if each.merged and each in self._searched:
                parts = urlsplit(each.location)
                user = ":".join(quote(part, safe="") for part in login) + "@" if login else ""
                links.append(parts._replace(netloc=user + parts.netloc).geturl().replace(",", "%2C"))
        return found | ({"UV_FIND_LINKS": ",".join(links)} if links else {})

    def write_carrier(self, folder: Path, requirements: Mapping[str, str]) -> Path:
        """Write a project with these requirements, by name. uv takes a package's index only from a project."""
        sources = {name: f'{{index = "{self._names[self.assigned[name]]}"}}' for name in requirements}
        indexes = dict.fromkeys(self._table(self.assigned[name], explicit=True) for name in requirements)
        (folder / CARRIER).mkdir(exist_ok=True)
        (folder / CARRIER / "pyproject.toml").write_text(
            f'[project]\nname = "{CARRIER}"\nversion = "0"\ndependencies = {json.dumps([*requirements.values()])}\n'
            "optional-dependencies = {one = [], other = []}\n"
            f"[tool.uv]\nworkspace = {{}}\nindex = [{', '.join(indexes)}]\n[tool.uv.sources]\n"
            + "".join(f'"{name}" = {source}\n' for name, source in sources.items())
        )
        return folder / CARRIER

    def assigning_requirement(self, folder: Path) -> str:
        """A requirement that assigns packages to their indexes, wherever they are needed, and installs none of them.

        uv gathers assignments with all of a project's extras at once, but follows the extras one at a time. So a
        requirement that needs two extras together counts for the first purpose, and not for the second.
        """
        never = {name: f"{name} ; extra == 'one' and extra == 'other'" for name in self.assigned}
        return f"{CARRIER}[one,other] @ {self.write_carrier(folder, never).as_uri()}"

    def _table(self, index: IndexSource, **flags: bool) -> str:
        fields: dict[str, object] = {"name": self._names[index], "url": index.location or public_url(), **flags}
        fields |= {"format": "flat" if index.flat else "simple", "authenticate": index.authenticate}
        fields |= {"ignore-error-codes": index.ignored_codes} if index.ignored_codes else {}
        pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())
        return f"{{{', '.join(pairs)}}}"
