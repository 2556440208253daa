"""The system's shared libraries, which native code loads without Python seeing it."""

import functools
import os
import re
from pathlib import Path

# This is where glibc looks a library up by its name. Other systems have no such file.
LIST = Path("/etc/ld.so.cache")


@functools.cache
def installed() -> dict[str, str]:
    """Each library's name, with all the paths that have it."""
    found: dict[str, str] = {}
    listed = re.findall(rb"(?<=\0)/[!-~]+\.so[!-~]*", LIST.read_bytes()) if LIST.exists() else []
    for path in sorted(map(os.fsdecode, listed)):
        name = os.path.basename(path)
        found[name] = f"{found.get(name, '')}:{path}"
    return found
