"""A build that needs a package which the cell has too is given the cell's."""

import pytest

# The wheel records the release that it was built against, as compiled code does.
BUILD = "import core; open('ext/__init__.py', 'w').write(f'BUILT = {core.VERSION!r}')"


@pytest.fixture
def ext(new_repository, publish, user):
    publish("core", "", "", "")
    repository = new_repository("ext")
    repository.describe(requires=["core"], build_requires=["core"])
    repository.commit(files={"build.py": BUILD})
    user.write("job.py", "import core, ext\nassert ext.BUILT == core.VERSION, ext.BUILT")
    return repository


@pytest.mark.slow
@pytest.mark.parametrize("source", ["url", "folder"])
@pytest.mark.parametrize("declared", [["core"], []])
def test_each_cell_gets_a_wheel_built_against_its_own_release(user, index, ext, source, declared):
    ext.describe(requires=["core"], build_requires=declared)
    ext.commit()
    ran = user.run("job.py", "--with", getattr(ext, source), "--pin", "core<3")
    assert {version: result["outcome"] for version, result in ran.by("core").items()} == {"1.0": "pass", "2.0": "pass"}
    assert "ext was built against core 1.0." in ran.by("core")["1.0"]["notes"]
    assert not [path for path in index.requests if path.endswith("core-3.0-py3-none-any.whl")]


@pytest.mark.slow
def test_a_release_that_only_the_whole_lock_decides(user, index, ext):
    index.publish("app", "1.0", requires=["core<2"], date="2024-06-01")
    result = user.run("job.py", "--with", ext.url, "--pin", "app==1.0").only
    assert (result["outcome"], result["packages"]["core"]) == ("pass", "1.0")


def test_a_wheel_is_shared_by_cells_that_differ_in_something_else(user, publish, ext, tmp_path):
    publish("aid", "", "")
    ext.commit(files={"build.py": f"{BUILD}\nopen({str(tmp_path / 'builds')!r}, 'a').write('x')"})
    assert user.run("job.py", "--with", ext.url, "--pin", "core==1.0", "--pin", "aid>0").code == 0
    assert (tmp_path / "builds").read_text() == "x"


@pytest.mark.slow
def test_the_builds_own_range_wins(user, ext):
    ext.describe(requires=["core"], build_requires=["core>=2"])
    ext.commit()
    assert "3.0" in user.run("job.py", "--with", ext.url, "--pin", "core==1.0").only["signature"]


def test_what_the_backend_asks_for_is_installed_too(user, publish, ext):
    publish("compiler", "")
    ext.describe(requires=["core"], build_requires=["core"], more='[tool]\nalso-requires = ["compiler"]')
    ext.commit(files={"build.py": f"import compiler\n{BUILD}"})
    assert user.run("job.py", "--with", ext.url, "--pin", "core==1.0").only["outcome"] == "pass"


@pytest.mark.slow
def test_an_old_release_gets_the_tools_of_its_time_if_todays_fail(user, publish, ext):
    publish("setuptools", "", "", "raise RuntimeError('too new')")
    ext.describe(requires=["core"], build_requires=["setuptools", "core"])
    ext.commit(files={"build.py": f"import setuptools\n{BUILD}"})
    assert user.run("job.py", "--with", ext.url, "--pin", "core==1.0").only["outcome"] == "pass"


@pytest.mark.slow
def test_what_builds_only_in_isolation_is_built_so_and_labelled(user, ext):
    ext.commit(files={"build.py": f"{BUILD}\nassert core.VERSION == '3.0'"})
    notes = user.run("job.py", "--with", ext.folder, "--pin", "core==1.0").only["notes"]
    assert "ext does not build against core 1.0, so it was built in isolation." in notes


def test_an_import_that_nothing_names_is_not_looked_for_on_the_index(user, index, ext):
    ext.commit(files={"build.py": "import helper"})
    assert "add that to the cell with --with" in user.run("job.py", "--with", ext.url).only["reason"]
    assert "/simple/helper/" not in index.requests


def test_an_old_commit_gets_the_tools_of_its_time_if_todays_fail(user, publish, ext):
    publish("setuptools", {"date": "2023-01-01"}, "raise RuntimeError('too new')")
    ext.describe(requires=["core"], build_requires=["setuptools"])
    ext.commit("BUILT = '3.0'", files={"build.py": "import setuptools"})
    assert user.run("job.py", "--with", ext.url).only["outcome"] == "pass"
