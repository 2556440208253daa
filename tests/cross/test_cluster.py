"""`--scheduler`, on a real scheduler and two workers."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

import pinproof
from support.cluster import Cluster
from support.index import build_wheel
from support.user import eventually

pytestmark = [pytest.mark.own_process, pytest.mark.slow]

# With a GATE, version 2.0 says where it runs and waits there, with a grandchild. It does so once.
WAITS = """
import os, pathlib, store, subprocess, sys, time
gate = pathlib.Path(os.environ.get("GATE", __file__), "reached")
if store.VERSION == "2.0" and gate.parent.is_dir() and not gate.is_symlink():
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
    gate.symlink_to(sys.prefix)
    time.sleep(600)
"""
BOTH = ("--pin", "store>=1")


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(_cluster):
    for name in _cluster.workers.keys() - {"one", "two"}:
        _cluster.remove(name)
    for name in {"one", "two"} - _cluster.workers.keys():
        _cluster.add(name)
    return _cluster.ready()


def holder(cluster, path):
    """The name of the worker in whose cache a path lies."""
    (name,) = [name for name, worker in cluster.workers.items() if Path(path).is_relative_to(worker.cache)]
    return name


def essence(ran):
    results = [{**result, "seconds": 0, "cached": False} for result in ran.results]
    return ran.code, {**ran.json, "results": results, "created": ""}


def test_a_command_runs_in_a_workers_copy_of_the_project(user, index, cluster):
    index.publish("lib", "1.0")
    user.write("requirements.txt", "lib")
    user.write("job.py", "")
    user.write("test_it.py", "import lib, unittest\nclass A(unittest.TestCase):\n    def test_it(self): pass")
    ran = user.run("--command", "python job.py", "--command", "python -m unittest", "--scheduler", cluster.address)
    checks = [(check["name"], check["outcome"]) for result in ran.results for check in result["checks"]]
    assert checks == [("command", "pass"), ("test_it.py::A::test_it", "pass")]


def test_a_worker_is_killed_mid_cell_and_the_results_equal_a_local_runs(user, saved, cluster, tmp_path):
    saved('pass_env = ["GATE"]')
    user.write("saved/conftest.py", WAITS)
    local = user.run("saved")
    assert ([r["outcome"] for r in local.results].count("fail"), local.json["drift"][0]["kind"]) == (1, "drift")

    process = user.start("run", "--json", "saved", "--scheduler", cluster.address, env={"GATE": tmp_path})
    eventually((tmp_path / "reached").is_symlink)
    victim = holder(cluster, (tmp_path / "reached").readlink())
    killed = cluster.workers[victim]
    assert killed.children()
    cluster.remove(victim)
    remote = user.wait(process)
    assert essence(remote) == essence(local)
    assert not any(result["cached"] for result in remote.results)
    eventually(lambda: not killed.children())


def test_files_travel_credentials_stay_unseen_and_results_are_stored(user, saved, cluster, index):
    index.credentials = "me:hunter2"
    user.env["UV_DEFAULT_INDEX"] = index.url.replace("//", "//me:hunter2@")
    index.publish("private", "1.0")
    name, wheel = build_wheel("mine", "1.0", {"mine.py": "ANSWER = 42"})
    (user.folder.parent / name).write_bytes(wheel)
    (user.folder / "empty").mkdir()
    user.write("data/answer.txt", "42")
    user.write(
        "saved/test_travel.py",
        """
        import mine, pathlib, sys
        def test_inputs():
            root = pathlib.Path(__file__).parents[1]
            print("\\nFROM", sys.prefix, str(root)[::-1])
            assert (root / "empty").is_dir() and int((root / "data/answer.txt").read_text()) == mine.ANSWER
        """,
    )
    saved(f'dependencies = ["private", "../../{name}"]')
    arguments = ("saved", "--scheduler", cluster.address)
    ran = user.run(*arguments)
    assert [result["outcome"] for result in ran.results] == ["pass", "pass", "pass", "fail", "pass", "pass"]
    places = [user.log(result).partition("\nFROM ")[2].split() for result in ran.results[:2]]
    assert {(holder(cluster, words[0]), holder(cluster, words[1][::-1])) for words in places} == {
        ("one", "one"),
        ("two", "two"),
    }
    reports = [path.read_text() for path in (user.folder / "reports").rglob("*") if path.is_file()]
    logs = [member.log for member in (cluster.scheduler, *cluster.workers.values())]
    assert not any("hunter2" in text for text in (ran.stdout, ran.stderr, *reports, *logs))
    assert [
        path for w in cluster.workers.values() for part in ("runs", "sent") for path in w.cache.glob(f"{part}/*/")
    ] == []

    again = user.run(*arguments, env={"PYTHONPROFILEIMPORTTIME": 1})
    assert all(result["cached"] for result in again.results)
    assert essence(again) == essence(ran)
    assert ("pinproof.engine.matrix" in again.stderr, "dask" in again.stderr) == (True, False)
    user.write("data/answer.txt", "41")
    edited = user.run(*arguments, "--cell", ran.results[0]["id"]).only
    assert (edited["outcome"], edited["cached"]) == ("fail", False)


def test_a_file_that_stayed_behind_is_no_failure_of_a_release(user, cluster):
    user.write(".hidden/answer.txt", "42")
    user.write("../outside.txt", "42")
    user.write("../disk/answer.txt", "42")
    user.write("tagged/CACHEDIR.TAG")
    (user.folder / "linked").symlink_to(user.folder.parent / "disk")
    paths = {"hidden": ".hidden/answer.txt", "linked": "linked/answer.txt", "outside": "../outside.txt"}
    paths |= {"tagged": "tagged/CACHEDIR.TAG", "absent": "absent.txt"}
    files = [user.script(f"{name}.py", f"open({path!r})").name for name, path in paths.items()]
    ran = user.run(*files, "--scheduler", cluster.address).targets
    assert [result["outcome"] for result in ran.values()] == ["pass", "pass", "error", "error", "fail"]
    assert str(user.folder / "tagged/CACHEDIR.TAG") in ran["tagged"]["reason"]
    assert ran["absent"]["signature"] == user.run("absent.py").only["signature"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_host_leaves_nothing_running(user, saved, cluster, tmp_path, number):
    user.script("job.py", WAITS, settings='pass_env = ["GATE"]\npreload = ["json"]')
    process = user.start("run", "--json", "job.py", *BOTH, "--scheduler", cluster.address, env={"GATE": tmp_path})
    next(line for line in process.stderr if line.startswith("[1/2] pass"))
    eventually((tmp_path / "reached").is_symlink)
    busy = cluster.workers[holder(cluster, (tmp_path / "reached").readlink())]
    assert busy.children()
    process.send_signal(number)
    ended = user.wait(process)
    if number == signal.SIGKILL:
        eventually(lambda: not busy.children())
    else:
        assert not any(worker.children() for worker in cluster.workers.values())
        report = json.loads((user.folder / "reports/latest/results.json").read_text())
        assert (ended.code, report["partial"], len(report["results"]), len(report["planned"])) == (3, True, 1, 2)


def test_cuda_cells_go_to_workers_that_declare_a_gpu(user, cluster, index, tmp_path):
    index.publish("torch", "9.0", "class cuda:\n    is_available = lambda: True")
    index.publish("torch", "9.1", "class cuda:\n    is_available = lambda: True")
    user.script("job.py", "import sys; print(sys.prefix)")
    arguments = ("job.py", "--pin", "torch>=9", "--device", "cuda", "--scheduler", cluster.address)
    without = user.run(*arguments)
    assert "No worker declares a GPU" in without.stderr
    assert [result["device"] for result in without.results] == ["simulated", "simulated"]

    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Stand-in, 1.0'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    cluster.add("gpu", "--resources", "GPU=1", PATH=f"{tmp_path}:{os.environ['PATH']}", CUDA_VISIBLE_DEVICES=0)
    cluster.ready()
    ran = user.run(*arguments)
    seen = [(r["outcome"], r["device"], r["cached"], holder(cluster, user.log(r).strip())) for r in ran.results]
    assert seen == [("pass", "cuda", False, "gpu")] * 2


def test_a_worker_with_another_pinproof_or_none_is_refused(user, cluster, tmp_path):
    user.script("job.py", "")
    home = Path(pinproof.__file__).parents[1]
    for name in ("pinproof", "pinproof_cell"):
        shutil.copytree(home / name, tmp_path / "other" / name)
    with (tmp_path / "other/pinproof/model/events.py").open("a") as file:
        file.write("# Another release.\n")
    for name, path, said in (
        ("other", tmp_path / "other", "has pinproof "),
        ("bare", cluster.no_pinproof, "no usable"),
    ):
        cluster.add(name, PYTHONPATH=path).wait_for("Registered to")
        ran = user.run("job.py", "--scheduler", cluster.address)
        assert (ran.code, said in ran.json["error"]) == (3, True), ran.stderr
        cluster.remove(name)


def test_a_cluster_that_loses_its_workers_or_its_scheduler_cannot_tell(user, saved, cache, tmp_path):
    user.script("job.py", WAITS, "store==2.0", settings='pass_env = ["GATE"]')
    user.env |= {"GATE": tmp_path, "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": "1s"}
    cluster = Cluster(tmp_path / "cluster")
    try:
        empty = user.run("job.py", "--scheduler", cluster.address)
        assert (empty.code, "has no worker" in empty.json["error"]) == (3, True)
        for lose, said in ((lambda: cluster.remove("only"), "no worker"), (cluster.scheduler.kill, "was lost")):
            worker = cluster.add("only").wait_for("Registered to")
            process = user.start("run", "--json", "job.py", "--scheduler", cluster.address)
            eventually((tmp_path / "reached").is_symlink)
            lose()
            ran = user.wait(process)
            assert (ran.code, ran.only["outcome"], said in ran.only["reason"]) == (3, "error", True), ran.stderr
            eventually(lambda: not worker.children())  # noqa: B023
            (tmp_path / "reached").unlink()
    finally:
        cluster.close()


def test_what_cannot_work_is_said_plainly(user, tmp_path):
    user.script("job.py", "")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        unreachable = user.run("job.py", "--scheduler", address)
        assert (unreachable.code, address in unreachable.json["error"]) == (3, True)
        assert "Traceback" not in unreachable.stderr

        (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['distributed'] = None")
        no_dask = user.run("job.py", "--scheduler", address, env={"PYTHONPATH": tmp_path})
        assert (no_dask.code, "pinproof[dask]" in no_dask.json["error"]) == (2, True)

        user.write("data/large", "x" * 20_000)
        large = user.run("job.py", "--scheduler", address, env={"PINPROOF_MAX_INPUT_MB": 0.01})
        assert (large.code, "sends" in large.json["error"]) == (2, True)
    assert [user.run("job.py", "--scheduler", text).code for text in ("", "tcp://127.0.0.1", "127.0.0.1:0")] == [2] * 3
