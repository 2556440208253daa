# /// script
# dependencies = ["scikit-learn"]
# ///
"""scikit-learn 1.3 draws other first centres from the same seed."""

import numpy as np
from sklearn.cluster import KMeans

customers = np.random.RandomState(0).uniform(size=(200, 3))
segments = KMeans(6, n_init=3, random_state=0).fit(customers)
print(sorted(np.bincount(segments.labels_)))
