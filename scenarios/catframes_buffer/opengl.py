"""Finds a headless OpenGL backend by asking the system's libraries directly.

MuJoCo, dm_control and torchrl take no part, so a release that breaks rendering fails its check instead of
passing for a machine without OpenGL.
"""

from __future__ import annotations

import ctypes
import subprocess
import sys
from ctypes import byref, c_int, c_uint, c_void_p

GL_RGBA = 0x1908
EGL_PLATFORM_DEVICE = 0x313F
MAX_DEVICES = 16


def osmesa_works() -> bool:
    create_context = ctypes.CDLL("libOSMesa.so.8").OSMesaCreateContext
    create_context.restype = c_void_p
    return bool(create_context(GL_RGBA, None))


def egl_works() -> bool:
    """Say whether some device, a GPU or Mesa's software one, gives a display without a window system."""
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetProcAddress.restype = c_void_p
    query_devices = ctypes.CFUNCTYPE(c_uint, c_int, c_void_p, c_void_p)(egl.eglGetProcAddress(b"eglQueryDevicesEXT"))
    display_of = ctypes.CFUNCTYPE(c_void_p, c_uint, c_void_p, c_void_p)(
        egl.eglGetProcAddress(b"eglGetPlatformDisplayEXT")
    )
    devices, count = (c_void_p * MAX_DEVICES)(), c_int()
    query_devices(MAX_DEVICES, devices, byref(count))
    displays = (display_of(EGL_PLATFORM_DEVICE, device, None) for device in devices[: count.value])
    return any(egl.eglInitialize(c_void_p(display), None, None) for display in displays)


PROBES = {"egl": egl_works, "osmesa": osmesa_works}


def working_backend() -> str | None:
    """Find a value for MUJOCO_GL. Each backend is tried in its own process, since drivers can crash or clash."""
    for backend in PROBES:
        if subprocess.run([sys.executable, __file__, backend], capture_output=True).returncode == 0:
            return backend
    return None


if __name__ == "__main__":
    sys.exit(0 if PROBES[sys.argv[1]]() else 1)
