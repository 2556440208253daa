# /// script
# dependencies = ["numpy"]
# ///
"""In NumPy 2, a Python integer no longer widens the uint8 that it is added to."""

import numpy as np

pixels = np.array([180, 140, 60], dtype=np.uint8)
brightness = 0
for pixel in pixels:
    brightness += pixel
print("brightness", brightness)
