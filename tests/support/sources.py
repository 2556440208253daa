"""What the tests of packages' sources share."""

import json

# A script that passes only with the acme of the `private` fixture.
WANTS_PRIVATE = "import acme\nassert acme.SOURCE == 'private'"


def asked(index, name):
    """Whether the index has heard of this name."""
    return any(name in path for path in index.requests)


def passed(ran):
    """The result of a run of one cell, which must be a pass."""
    assert ran.only["outcome"] == "pass", ran.only["reason"]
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
