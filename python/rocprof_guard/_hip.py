"""Whether HIP has started without the guard, or has yet to start. The guard cannot tell these apart."""

from __future__ import annotations

import contextlib
import ctypes
import os

from . import _native


def has_hip_started() -> bool:
    """For a guard that has not seen it. It calls nothing that would start HIP."""
    return _is_driver_open() or (_native.active() != 0 and _has_sdk_started())


def _is_driver_open() -> bool:
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{descriptor}") == "/dev/kfd":
                return True
    return False


def _has_sdk_started() -> bool:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.split(maxsplit=5)[-1].rstrip("\n") for line in maps if "/librocprof" in line}
    state = ctypes.c_int()
    for path in paths:
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(path, os.RTLD_NOLOAD).rocprofiler_is_initialized(ctypes.byref(state))
    return state.value != 0
