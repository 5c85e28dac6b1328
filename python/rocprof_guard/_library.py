"""Finds and loads librocprof_guard.so, so that the process has one guard however it was loaded."""

from __future__ import annotations

import contextlib
import ctypes
import os

FILE_NAME = "librocprof_guard.so"
SHIM_NAME = "librocprof_guard_shim.so"
PACKAGE = os.path.dirname(os.path.abspath(__file__))


def get_include() -> str:
    """The folder that holds rocprof_guard.h and rocprof_guard.hpp."""
    return os.path.join(PACKAGE, "include")


def get_library() -> str:
    """The path of the package's library, to link to or to name in ROCP_TOOL_LIBRARIES."""
    return os.path.join(PACKAGE, FILE_NAME)


def _load_shim() -> None:
    """It finds the SDK of the program's ROCm, and carries the old ROCTx. `rocprof-guard run` preloads it."""
    try:
        ctypes.CDLL(SHIM_NAME, os.RTLD_NOLOAD)
    except OSError:
        ctypes.CDLL(os.path.join(PACKAGE, SHIM_NAME), os.RTLD_GLOBAL)


def load() -> ctypes.CDLL:
    """The copy that is in the process, or else the one that the SDK will load, or else the package's."""
    with contextlib.suppress(OSError):
        _load_shim()
    tools = os.environ.get("ROCP_TOOL_LIBRARIES", "").split(":")
    listed = [tool for tool in tools if os.path.basename(tool).startswith(FILE_NAME)]
    errors = []
    # The SDK finds a tool that is not listed only in the global scope, and then parses every loaded library.
    # A loaded copy answers to the bare name whatever its path.
    for path, flags in [
        (FILE_NAME, os.RTLD_NOLOAD | (os.RTLD_LOCAL if listed else os.RTLD_GLOBAL)),
        *[(path, os.RTLD_LOCAL) for path in listed],
        (get_library(), os.RTLD_GLOBAL),
        (FILE_NAME, os.RTLD_GLOBAL),
    ]:
        try:
            return ctypes.CDLL(path, flags)
        except OSError as error:
            errors.append(str(error))
    raise ImportError(f"cannot load {FILE_NAME}; install the package with pip\n  " + "\n  ".join(errors))
