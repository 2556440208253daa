"""What the tests of packages' sources share."""

import io
import json
import tarfile

from support.git import BACKEND
from support.index import File

# A script that passes only with the acme of the `private` fixture.
WANTS_PRIVATE = "import acme\nassert acme.SOURCE == 'private'"


def asked(index, name):
    """Whether the index has heard of this name."""
    return any(name in path for path in index.requests)


def passed(ran):
    """The result of a run of one cell, which must be a pass."""
    assert ran.only["outcome"] == "pass", ran.only["reason"] or ran.only["signature"]
    return ran.only


def uv_lock(*packages):
    """A uv.lock whose project needs each of these, given as (name, version, index URL)."""
    tables = (f'name = "{n}"\nversion = "{version}"\nsource = {{ registry = "{url}" }}' for n, version, url in packages)
    needs = ", ".join(f"{{ name = {json.dumps(name)} }}" for name, _, _ in packages)
    project = f'name = "app"\nversion = "0"\nsource = {{ virtual = "." }}\ndependencies = [{needs}]'
    return "\n[[package]]\n".join(['version = 1\nrequires-python = ">=3.9"', project, *tables])


def files_with(secret, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if secret.encode() in path.read_bytes()]


def source_project(name, code="", needs=(), dependencies=()):
    """The files of a project whose build `needs` these packages, and puts the `FOUND` of this code into the package."""
    system = f'requires = {json.dumps(needs)}\nbuild-backend = "backend"\nbackend-path = ["."]'
    project = f'name = "{name}"\nversion = "1.0"\ndependencies = {json.dumps(dependencies)}'
    return {
        "pyproject.toml": f"[build-system]\n{system}\n[project]\n{project}\n",
        "backend.py": BACKEND,
        "build.py": f"FOUND = 'source'\n{code}\nopen('{name}/__init__.py', 'w').write(f'FOUND = {{FOUND!r}}')",
        f"{name}/__init__.py": "",
    }


def publish_source(index, name, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}-1.0/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    index.add(name, File(f"{name}-1.0.tar.gz", buffer.getvalue(), "2024-01-01"))
