# /// script
# dependencies = ["tensorboard"]
# ///
"""tensorboard finds plugins through pkg_resources, which setuptools dropped (tensorflow/tensorboard issue 7064)."""

from tensorboard import default

assert default.get_plugins()
