"""Later cells get the bytecode that earlier ones compiled from the project, and no verdict depends on that."""

import os

import pytest

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("_each_view")]

# A conftest.py that prints the names of the project's files that this process had to compile.
COMPILED = """
import os, sys
compiled = set()
sys.addaudithook(lambda event, args: event == "compile" and compiled.add(os.path.basename(str(args[1]))))
def pytest_sessionfinish():
    print("\\ncompiled:", sorted(compiled & {"own.py", "test_it.py"}))
"""


@pytest.fixture
def outcomes(user, publish):
    """Runs a target in two cells, one after the other."""
    publish("lib", "", "")
    return lambda *words: [each["outcome"] for each in user.run("--pin", "lib>=1", "--jobs", 1, *words).results]


def test_only_the_first_cell_compiles_and_a_later_run_compiles_only_what_was_edited(user, publish):
    publish("lib", "", "")
    user.write("conftest.py", COMPILED)
    user.write("own.py", "")
    user.write("test_it.py", "import own\ndef test_it(): pass")

    def compiled(*options):
        results = user.run("--pin", "lib>=1", "--jobs", 1, *options).results
        return [user.log(result).partition("compiled: ")[2].splitlines()[0] for result in results]

    both = "['own.py', 'test_it.py']"
    assert compiled() == [both, "[]"]
    user.write("test_it.py", "import own\ndef test_it(): assert own")
    assert compiled() == ["['test_it.py']", "[]"]
    assert compiled("--no-cache") == [both, "[]"]
    assert compiled("--isolated") == [both, both]
    assert not list(user.folder.rglob("__pycache__"))


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(user, outcomes):
    own = user.write("own.py", "VALUE = 1")
    user.write("test_it.py", "import own\ndef test_it(): assert own.VALUE == 1")
    assert outcomes() == ["pass", "pass"]
    before = own.stat()
    own.write_text("VALUE = 2")
    os.utime(own, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert outcomes() == ["fail", "fail"]


@pytest.mark.parametrize("name", ["own.py", "test_other.py"])
def test_a_warning_of_the_compiler_still_fails_a_cell_that_makes_it_an_error(user, outcomes, name):
    user.write("own.py", "")
    user.write(name, "same = len('') is 0")
    user.write("test_it.py", "import own\ndef test_it(): pass")
    user.write("conftest.py", "")
    assert outcomes() == ["pass", "pass"]
    user.write("conftest.py", "def pytest_configure(config): config.addinivalue_line('filterwarnings', 'error')")
    assert outcomes() == ["fail", "fail"]


def test_what_a_cell_compiled_from_its_own_edit_reaches_no_other(user, outcomes):
    user.write("test_other.py", "def test_other(): assert 1 == 2")
    code = """
        import importlib.metadata, os, pathlib
        if importlib.metadata.version("lib") == "1.0":
            path = pathlib.Path("test_other.py")
            before = path.stat()
            path.write_text("def test_other(): assert 2 == 2")
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    """
    user.write("conftest.py", code)
    assert outcomes() == ["pass", "fail"]


def test_code_that_an_import_hook_changed_reaches_no_other_cell(user, outcomes):
    user.write("own.py", "VALUE = 1")
    code = """
        import importlib.machinery, importlib.metadata
        if importlib.metadata.version("lib") == "1.0":
            importlib.machinery.SourceFileLoader.source_to_code = lambda *_: compile("VALUE = 2", "own.py", "exec")
        import own
        assert own.VALUE == 2
    """
    user.write("job.py", code)
    assert outcomes("job.py") == ["pass", "fail"]


def test_a_cell_that_lists_a_folder_finds_no_early_bytecode_in_it(user, outcomes):
    user.write("plugins/one.py", "")
    user.write("job.py", "import plugins.one")
    assert outcomes("job.py") == ["pass", "pass"]
    user.write("job.py", "import os\nassert os.listdir('plugins') == ['one.py']\nimport plugins.one")
    assert outcomes("job.py") == ["pass", "pass"]


def test_a_folder_that_gets_bytecode_keeps_its_mode(user, outcomes):
    user.write("private/one.py", "").parent.chmod(0o700)
    user.write("job.py", "import os, private.one\nassert os.stat('private').st_mode & 0o777 == 0o700")
    assert outcomes("job.py") == ["pass", "pass"]


def test_a_damaged_store_is_passed_over(user, outcomes, cache):
    user.write("own.py", "VALUE = 1")
    user.write("job.py", "import own")
    assert outcomes("job.py") == ["pass", "pass"]
    (stored,) = cache.glob("compiled/*/files")
    stored.write_bytes(stored.read_bytes()[:-20] + bytes(20))
    user.write("job.py", "import own\nassert own.VALUE == 1")
    assert outcomes("job.py") == ["pass", "pass"]
