"""What tracing adds to a training loop, in CPU time and in its journal's size: python benchmarks/tracing_cost.py"""

import ast
import builtins
import tempfile
import time
from pathlib import Path

from pinproof_cell._trace._journal import Journal
from pinproof_cell._trace._recorder import Recorder
from pinproof_cell._trace._rewrite import HOOK, Rewriter
from pinproof_cell._trace._text import comparable

# A small network in NumPy. Every operation is in the traced code, and none takes long, which is the hard case.
LOOP = """
import numpy as np
random = np.random.default_rng(0)
first, second = random.normal(size=(32, 64)) / 6, random.normal(size=(64, 1)) / 8
for step in range(steps):
    x = random.normal(size=(64, 32))
    hidden = np.tanh(x @ first)
    error = hidden @ second - x[:, :1]
    first -= 0.001 * x.T @ (error @ second.T * (1 - hidden**2))
    second -= 0.001 * hidden.T @ error
"""


def seconds(steps: int, journal: Path | None) -> float:
    began, tree = time.process_time(), ast.parse(LOOP)
    if journal:
        recorder = Recorder(Journal(str(journal)).write, comparable, {})
        setattr(builtins, HOOK, recorder.seen)
        Rewriter("loop.py", recorder.register).rewrite(tree)
    exec(compile(tree, "loop.py", "exec"), {"steps": steps})
    return time.process_time() - began


if __name__ == "__main__":
    seconds(1, None)
    for steps in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            journal = Path(folder, "journal")
            plain, traced = seconds(steps, None), seconds(steps, journal)
            size = journal.stat().st_size / 1e6
        print(
            f"{steps:,} steps: {plain:.1f} s plain, {traced:.1f} s traced ({traced / plain:.2f} times), {size:.1f} MB"
        )
