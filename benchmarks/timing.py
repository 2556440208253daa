"""Times a command, and sums up several such times."""

import re
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil


@dataclass(frozen=True)
class Timed:
    code: int
    seconds: float
    # These two are of the command's own process, without those that it started.
    own_seconds: float
    megabytes: float


def timed(argv: Sequence[str], folder: Path, env: Mapping[str, str], log: Path) -> Timed:
    """This needs Linux, which keeps the peak of a process's memory."""
    own_seconds = megabytes = 0.0
    with log.open("ab") as output:
        began = time.perf_counter()
        process = subprocess.Popen(argv, cwd=folder, env=env, stdout=output, stderr=output)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            own_seconds = sum(watched.cpu_times()[:2])
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                megabytes = int(peak[1]) / 1024
            time.sleep(0.02)
    return Timed(process.returncode, time.perf_counter() - began, own_seconds, megabytes)


def spread(values: Iterable[float], unit: str) -> str:
    """The median, with the least and the most."""
    listed = sorted(values)
    return f"{median(listed):.1f}{unit} ({listed[0]:.1f} to {listed[-1]:.1f})"
