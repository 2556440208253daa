"""The time and memory of pinproof's own process on a large project: python benchmarks/host_scale.py

A project of a usual size is compared with one that has ten times its checks, pins and files. The commands are the real
ones, with real uv and tiny releases on a loopback index. One test in a hundred fails under any pins.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from timing import Timed, timed

from support.index import Index, repack

CHECKS, PINS, FILES = 500, 50, 1000
FACTORS = (1, 10)
SUITE = "import pytest\n\n@pytest.mark.parametrize('n', range(100))\ndef test_it(n):\n    assert n\n"


def write_project(folder: Path, factor: int) -> None:
    files = {f"tests/test_{n}.py": SUITE for n in range(CHECKS * factor // 100)}
    files |= {f"code/part{n // 50}/module{n}.py": f"NUMBER = {n}\n" * 200 for n in range(FILES * factor)}
    pins = [f"package{n}==1.0\n" for n in range(PINS * factor)]
    files |= {"requirements.txt": "".join(pins), "new.txt": "".join(["package0==2.0\n", *pins[1:]])}
    files["pyproject.toml"] = '[tool.pinproof]\ninputs = ["."]\n'
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def steps(folder: Path, index: Index) -> Iterator[tuple[str, Timed]]:
    env = os.environ | {"PINPROOF_CACHE_DIR": str(folder / "cache"), "UV_DEFAULT_INDEX": index.url}

    def pinproof(command: str, code: int) -> Timed:
        argv = [sys.executable, "-P", "-m", "pinproof", *command.split(), "--jobs", "2"]
        if (ran := timed(argv, folder / "project", env, folder / "log")).code != code:
            sys.exit((folder / "log").read_text()[-2000:])
        return ran

    yield "`run`, with an empty cache", pinproof("run", 1)
    (folder / "project/code/part0/module0.py").write_text("# An edit.\n")
    yield "`run`, after an edit", pinproof("run", 1)
    yield "`run`, nothing changed", pinproof("run", 1)
    yield "`check`, one pin moved", pinproof("check --base requirements.txt --head new.txt", 0)


def main() -> None:
    measured = []
    with contextlib.closing(Index()) as index:
        for name, wheel in repack("pytest", "hypothesis").items():
            index.add(name, wheel)
        for number in range(PINS * max(FACTORS)):
            index.publish(f"package{number}", "1.0")
        index.publish("package0", "2.0")
        for factor in FACTORS:
            with tempfile.TemporaryDirectory() as folder:
                write_project(Path(folder, "project"), factor)
                measured.append(dict(steps(Path(folder), index)))
    sizes = (f"{CHECKS * n:,} checks, {PINS * n} pins, {FILES * n:,} files" for n in FACTORS)
    print(f"| The host's CPU time and peak memory, and the wall time | {' | '.join(sizes)} |\n|---|---|---|")
    for step in measured[0]:
        used = (f"{e[step].own_seconds:.1f} s, {e[step].megabytes:.0f} MB, {e[step].seconds:.1f} s" for e in measured)
        print(f"| {step} | {' | '.join(used)} |")


if __name__ == "__main__":
    main()
