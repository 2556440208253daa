"""A library's checkout and its dependents, for the tests of `pinproof downstream`."""

import io
import tarfile

from support.git import Repository
from support.index import File

RELEASED = """
def total(numbers):
    return sum(numbers)

def legacy():
    return 1
"""
# This refuses an empty list, at line 4, and `legacy` is gone.
BREAKING = """
def total(numbers):
    if not numbers:
        raise ValueError(f"no numbers in {numbers}")
    return sum(numbers)
"""
PASSES = "import lib\ndef test_total(): assert lib.total([1, 2]) == 3\n"
EMPTY = PASSES + "def test_empty(): assert lib.total([]) == 0\n"


class World:
    def __init__(self, user, index, folder):
        self.user, self.index, self.folder = user, index, folder
        self.lib = Repository(user.folder)
        self.checkout(BREAKING)

    def checkout(self, source, version="2.0", requires=(), more=""):
        self.lib.describe(version, requires, more=more)
        self.lib.write({"lib/__init__.py": source})

    def project(self, name, tests, requires=("lib",), *, version="1.0", more="", files=(), folder=None):
        """A dependent in a repository of its own, beside the checkout. `tests` is its one test file, if it has any."""
        project = Repository(self.folder / (folder or name), name)
        project.describe(version, requires, more=more)
        project.write({**({"tests/test_it.py": tests} if tests else {}), **dict(files)})
        return project

    def sdist(self, name, tests, *requires, version="1.0", date="2024-06-01", yanked=False, **options):
        """Publishes a dependent's source distribution."""
        stem, packed = f"{name.replace('-', '_')}-{version}", io.BytesIO()
        project = self.project(name, tests, requires or ["lib"], version=version, folder=stem, **options)
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.add(project.folder, stem, filter=lambda entry: None if ".git" in entry.name else entry)
        return self.index.add(name, File(f"{stem}.tar.gz", packed.getvalue(), date, yanked))

    def downstream(self, *words, **options):
        """The command's outcome. Its `projects` are the entries of the JSON, by name."""
        ran = self.user("downstream", "--with", ".", "--json", *words, **options)
        assert "downstream" in ran.json, ran.stderr
        ran.projects = {each["project"]: each for each in ran.json["downstream"]}
        ran.verdicts = {name: each["verdict"] for name, each in ran.projects.items()}
        return ran
