# /// script
# dependencies = ["pandas"]
# ///
"""In pandas 1.4.0, each chained assignment keeps a copy of the frame."""

import numpy as np
import pandas as pd

visits = pd.DataFrame({f"page{number}": np.zeros(4000, dtype="int64") for number in range(400)})
for row, page in enumerate(visits.columns[:20]):
    visits[page][row] = 1
print(visits.sum().sum())
