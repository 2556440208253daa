# /// script
# dependencies = ["pandas", "numpy<2"]
# ///
"""Walking over a table's columns should take a time that grows with their number, and not with its square."""

import time

import pandas as pd


def seconds_per_column(width):
    table = pd.DataFrame([[0.0] * width] * 4)
    start = time.process_time()
    kept = list(table.items())
    return (time.process_time() - start) / len(kept)


narrow, wide = min(seconds_per_column(200) for _ in range(5)), seconds_per_column(15_000)
assert wide < 8 * narrow, f"a column took {wide * 1e6:.1f} microseconds, against {narrow * 1e6:.1f} in a narrow table"
