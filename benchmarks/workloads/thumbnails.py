# /// script
# dependencies = ["packaging", "torch", "torchvision"]
# ///
"""Later torchvision releases antialias a tensor that they resize."""

import torch
from torchvision import transforms

stripes = (torch.arange(200) % 3 == 0).float().expand(1, 200, 200)
thumbnail = transforms.Resize(64)(stripes)
print(f"contrast {thumbnail.max() - thumbnail.min():.2f}")
