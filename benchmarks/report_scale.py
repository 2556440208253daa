"""Time and peak memory of merging and reporting a large run: python benchmarks/report_scale.py [FOLDER]

The cells are made up: targets of 40 x 25 cells, a lock of 63 packages each, half of them failing with a
traceback. They are split over ten shards and compared with a baseline of the same size. Each size is
measured in a process of its own. The reports of the last size are left in FOLDER, if one is given.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pinproof.judge.merge import merge
from pinproof.model.report_folder import ReportFolder
from pinproof.model.results import encode, load
from pinproof.report.overview import Overview
from pinproof.report.write import write_reports

SHARDS = 10
SIZES = (24, 1000, 10_000)


def prepare(folder: Path, size: int) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.runs import crossed, run

    shape = (40, 25) if size >= 1000 else (size // 4, 4)
    results = [cell for n in range(max(1, size // 1000)) for cell in crossed(*shape, f"target_{n}", lock=60)]
    planned = [result.id for result in results]
    (folder / "baseline.json").write_bytes(encode(run(*results)))
    for shard in range(SHARDS):
        (folder / f"shard-{shard}.json").write_bytes(encode(run(*results[shard::SHARDS], planned=planned)))


def measure(folder: Path, out: Path) -> None:
    start = time.perf_counter()
    run = merge([load(path) for path in sorted(folder.glob("shard-*.json"))]).run
    merged = time.perf_counter()
    write_reports(Overview(run, load(folder / "baseline.json")), ReportFolder(out))
    written = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    page = (out / "report.html").stat().st_size
    print(
        f"| {len(run.results):,} | {merged - start:.2f} s | {written - merged:.2f} s "
        f"| {peak / 1e6:.0f} MB | {page / 1e6:.2f} MB |"
    )


def main(arguments: list[str]) -> None:
    match arguments:
        case ["--prepare", folder, size]:
            prepare(Path(folder), int(size))
        case ["--measure", folder, out]:
            measure(Path(folder), Path(out))
        case _:
            print("| Cells | Read and merge | Compare and write | Peak memory | report.html |")
            print("|---|---|---|---|---|", flush=True)
            for cells in SIZES:
                with tempfile.TemporaryDirectory() as folder:
                    out = arguments[0] if arguments else folder
                    for step in (["--prepare", folder, str(cells)], ["--measure", folder, out]):
                        subprocess.run([sys.executable, __file__, *step], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
