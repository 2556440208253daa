# /// script
# dependencies = ["pandas"]
# ///
"""In pandas 2.1.1, taking each column of a wide frame takes quadratic time."""

import numpy as np
import pandas as pd

genes = pd.DataFrame(np.zeros((5, 10_000)))
by_name = dict(genes.items())
print(len(by_name))
