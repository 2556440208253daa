"""With real cells: a new failure does not hide behind an old one that has the same line and the same words."""

import pytest

pytestmark = pytest.mark.slow

SUBTESTS = """
    import lib, unittest
    class Tests(unittest.TestCase):
        def test_fine(self): pass
        def test_each(self):
            for n in range(3):
                with self.subTest(n=n):
                    self.assertFalse(n in lib.BROKEN)
    if __name__ == "__main__": unittest.main()
"""


@pytest.fixture
def check(user):
    def check(target, old, new, *options):
        files = user.write("old.txt", f"lib=={old}"), user.write("new.txt", f"lib=={new}")
        return user("check", target, "--base", files[0], "--head", files[1], "--json", *options).json

    return check


@pytest.mark.parametrize("target", ["test_it.py", "job.py"])
def test_a_subtest_is_not_taken_for_its_sibling(user, publish, check, target):
    publish("lib", "BROKEN = [2]", "BROKEN = [0, 2]")
    user.write(target, SUBTESTS)
    assert check(target, "1.0", "2.0")["culprits"] == [{"package": "lib", "good": "1.0", "bad": "2.0"}]
    assert check(target, "2.0", "1.0")["verdict"] == "safe"


def test_the_errors_that_a_failure_wraps_count_unless_they_never_left_the_library(user, publish, check):
    source = "def f(): raise {}\ndef g():\n    try: f()\n    except Exception: raise OSError('no')"
    publish("lib", source.format("KeyError"), source.format("ValueError"))
    tests = """
        import lib
        def test_fine(): pass
        def test_inside(): lib.g()
        def test_chain():
            try: lib.f()
            except Exception as error: raise RuntimeError("it failed") from error
        def test_group():
            try: lib.f()
            except Exception as error: errors = [error]
            raise ExceptionGroup("tasks", errors)
    """
    user.write("test_it.py", tests)
    failed = [each["check"] for each in check("test_it.py", "1.0", "2.0")["regressions"]]
    assert failed == ["test_it.py::test_chain", "test_it.py::test_group"]


def test_the_passes_that_repeat_saw_under_the_old_pins_count(user, publish, check, tmp_path):
    """The old pins pass their first run, and then fail long enough to look as if they always did."""
    publish("lib", "PASSES = 1", "PASSES = 0")
    tests = f"""
        import lib, pathlib
        def test_fine(): pass
        def test_it():
            mark = pathlib.Path({str(tmp_path)!r}, lib.VERSION)
            is_first = not mark.exists()
            mark.touch()
            assert is_first and lib.PASSES, "lost"
    """
    user.write("test_it.py", tests)
    assert check("test_it.py", "1.0", "2.0", "--repeat", "2")["verdict"] == "inconclusive"
