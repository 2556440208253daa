"""Sharing packages and forking from one import never change what a cell sees."""

import json
import shutil
import subprocess

import pytest

from support.user import REUSABLE

# Says which process imported it, and whether it then found its optional companion.
HEAVY = """
import os, base
IMPORTED_IN = os.getpid()
try:
    import optional
except ImportError:
    optional = None
"""
SCRIPT = """
import importlib.metadata as md, importlib.util, json, os, subprocess, sys, sysconfig, heavy, small
def output(*argv): return subprocess.check_output(argv, text=True).strip()
print("SAW", json.dumps({
    "parent": heavy.IMPORTED_IN if heavy.IMPORTED_IN != os.getpid() else None,
    "base": heavy.base.VERSION,
    "optional": heavy.optional is not None,
    "extra": importlib.util.find_spec("extra") is not None,
    "metadata": {d.name: d.version for d in md.distributions()},
    "small": [small.VERSION, output("small"), output(sys.executable, "-c", "import small; print(small.VERSION)")],
    "own_paths": sysconfig.get_path("purelib") in sys.path and small.__file__.startswith(sys.prefix),
}))
"""
MATRIX = """
preload = ["heavy"]
matrix = [
  { pins = { base = "1", small = "1", extra = "1" } },
  { pins = { base = "1", small = "2" } },
  { pins = { base = "2", small = "2" } },
  { pins = { base = "1", small = "2", optional = "1" } },
]
"""


@pytest.fixture
def releases(index):
    index.publish("heavy", "1", HEAVY, requires=["base"])
    for name, version in (("base", "1"), ("base", "2"), ("optional", "1"), ("extra", "1")):
        index.publish(name, version)
    for version in ("1", "2"):
        index.publish(
            "small", version, "def main(): print(VERSION)", entry_points="[console_scripts]\nsmall = small:main"
        )


def what_cells_saw(user, *arguments):
    ran = user.run("job.py", "--jobs", "1", *arguments)
    logs = [user.log(result) for result in ran.results]
    assert ran.code == 0, logs
    return ran.results, [json.loads(log.partition("SAW")[2]) for log in logs]


@pytest.mark.slow
def test_cells_share_a_parent_only_where_it_could_not_tell_and_see_exactly_their_locks(user, releases):
    user.script("job.py", SCRIPT, "heavy", settings=MATRIX)
    results, forked = what_cells_saw(user)
    first, same_imports, other_base, with_optional = (saw.pop("parent") for saw in forked)
    assert first == same_imports
    assert len({first, other_base, with_optional} - {None}) == 3
    bundled = {name: forked[0]["metadata"][name] for name in ("pip", "setuptools") if name in forked[0]["metadata"]}
    for result, saw in zip(results, forked, strict=True):
        packages = result["packages"]
        assert saw == {
            "base": packages["base"],
            "optional": "optional" in packages,
            "extra": "extra" in packages,
            "metadata": packages | bundled,
            "small": [packages["small"]] * 3,
            "own_paths": True,
        }
    _, isolated = what_cells_saw(user, "--isolated")
    assert isolated == [saw | {"parent": None} for saw in forked]


@pytest.fixture(scope="module")
def preloading(new_user):
    """The results of several scripts whose preloaded package is unusual in some way."""
    user, index = new_user()
    index.publish("base", "1")
    index.publish("heavy", "1", HEAVY, requires=["base"])
    code = "import heavy\nassert heavy.base.VERSION == 'mine'"
    user.script("beside/shadows.py", code, "heavy", settings='preload = ["heavy"]')
    user.write("beside/base.py", "VERSION = 'mine'")

    index.publish("broken", "1", "raise OSError('no such library')")
    user.script("fails.py", "import broken", "broken", settings='preload = ["broken"]')

    files = {
        "vendoring/__init__.py": "import sys\nsys.path.append(__path__[0] + '/_vendor')",
        "vendoring/_vendor/inner-1.dist-info/METADATA": "Name: inner\nVersion: 1\n",
    }
    index.publish("vendoring", "1", files=files)
    code = "import sys\nassert 'vendoring' in sys.modules"
    user.script("vendors.py", code, "vendoring", settings='preload = ["vendoring"]')
    return user.run("beside/shadows.py", "fails.py", "vendors.py").targets


@pytest.mark.slow
def test_a_module_beside_the_target_shadows_a_preloaded_one_as_in_a_new_process(preloading):
    # A fork would have kept the release, and failed the script's assertion.
    assert "base.py was imported in place of base 1" in preloading["shadows"]["reason"]


@pytest.mark.slow
def test_a_preload_that_fails_is_reported_by_the_check(preloading):
    assert preloading["fails"]["signature"] == "OSError: no such library (in broken.<module>)"


@pytest.mark.slow
def test_what_a_preloaded_package_vendors_is_no_part_of_the_lock(preloading):
    assert preloading["vendors"]["outcome"] == "pass"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_native_library_finds_its_neighbour_in_another_package(user, index, tmp_path):
    """As torch finds the nvidia packages."""
    (tmp_path / "inner.c").write_text("int inner(void) { return 42; }")
    (tmp_path / "outer.c").write_text("int inner(void); int outer(void) { return inner(); }")
    compile_ = ["gcc", "-shared", "-fPIC", "-o"]
    subprocess.run([*compile_, "libinner.so", "inner.c"], cwd=tmp_path, check=True)
    link = ["-L.", "-linner", "-Wl,-rpath,$ORIGIN/../../vendor/lib"]
    subprocess.run([*compile_, "libouter.so", "outer.c", *link], cwd=tmp_path, check=True)
    index.publish("vendor", "1", files={"vendor/lib/libinner.so": (tmp_path / "libinner.so").read_bytes()})
    files = {"outer/__init__.py": "", "outer/lib/libouter.so": (tmp_path / "libouter.so").read_bytes()}
    index.publish("outer", "1", files=files, requires=["vendor"])
    code = "import ctypes, outer\nassert ctypes.CDLL(outer.__path__[0] + '/lib/libouter.so').outer() == 42"
    user.script("job.py", code, "outer")
    assert user.run("job.py").only["outcome"] == "pass"


def test_a_workspace_that_passes_to_another_parent_keeps_nothing_of_the_first(user, publish):
    leaves = "import pathlib\n(pathlib.Path.home() / 'left-by-{}').touch()"
    publish("lib", *map(leaves.format, range(4)))
    code = "import os, lib\nassert len(os.listdir(os.path.expanduser('~'))) == 1\nprint(os.environ['HOME'][-7:])"
    user.script("job.py", code, settings=f'preload = ["lib"]\n{REUSABLE}')
    results = user.run("job.py", "--pin", "lib>=1", "--jobs", 1).results
    assert [result["outcome"] for result in results] == ["pass"] * 4
    assert len({user.log(result) for result in results}) == 2
