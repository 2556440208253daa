"""Gives a process a private view of some folders: it sees their files, and what it writes there goes elsewhere.

This is Linux's overlay file system, in a mount namespace that only the process and its descendants share.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_CAPABILITY_VERSION = 0x20080522


def enter(layers: list[list[str]], kept: str | None) -> None:
    """Each layer is a folder, and an empty place for its changes. The folder `kept` stays as it really is."""
    libc = ctypes.CDLL(None, use_errno=True)

    def call(name: str, *arguments: Any) -> None:
        if getattr(libc, name)(*arguments):
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")

    def mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
        call("mount", *map(os.fsencode, (source, target, kind)), ctypes.c_ulong(flags), options.encode())

    user, group = os.geteuid(), os.getegid()
    call("unshare", _CLONE_NEWNS | (_CLONE_NEWUSER if user else 0))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    # Without this, the mounts below would also appear for every other process of the machine.
    mount("none", "/", "", _MS_REC | _MS_SLAVE)
    # Mount options cannot hold every file name, so folders are named by their descriptors.
    paths = [path for folder, changes in layers for path in (folder, f"{changes}/upper", f"{changes}/work")]
    opened = {path: os.open(path, os.O_PATH) for path in {*paths, kept or "/"}}
    names = {path: f"/proc/self/fd/{descriptor}" for path, descriptor in opened.items()}
    for folder, changes in layers:
        places = f"lowerdir={names[folder]},upperdir={names[f'{changes}/upper']},workdir={names[f'{changes}/work']}"
        # `volatile` spares a sync of the whole disk at the end. Only root may have folders renamed in place.
        mount("overlay", folder, "overlay", 0, f"{places},volatile,{'userxattr' if user else 'redirect_dir=on'}")
    if kept:
        mount(names[kept], kept, "", _MS_BIND)
    for descriptor in opened.values():
        os.close(descriptor)
    if user:  # The new user namespace gave every capability, with which a test could write to a read-only file.
        call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())
