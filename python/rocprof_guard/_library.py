"""Finds and loads librocprof_guard.so, so that the process has one guard however it was loaded."""

from __future__ import annotations

import ctypes
import os

FILE_NAME = "librocprof_guard.so"
PACKAGE = os.path.dirname(os.path.abspath(__file__))


def get_include() -> str:
    """The folder that holds rocprof_guard.h and rocprof_guard.hpp."""
    return os.path.join(PACKAGE, "include")


def get_library() -> str:
    """The path of the package's library, to link to or to name in ROCP_TOOL_LIBRARIES."""
    return os.path.join(PACKAGE, FILE_NAME)


def load() -> ctypes.CDLL:
    """The copy that is in the process, or else the one that the SDK will load, or else the package's."""
    # The SDK finds a tool only in the global scope. A loaded copy answers to this name whatever its path.
    try:
        return ctypes.CDLL(FILE_NAME, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    except OSError:
        pass
    tools = os.environ.get("ROCP_TOOL_LIBRARIES", "").split(":")
    listed = [tool for tool in tools if os.path.basename(tool).startswith(FILE_NAME)]
    errors = []
    for path in [*listed, get_library(), FILE_NAME]:
        try:
            return ctypes.CDLL(path, os.RTLD_GLOBAL)
        except OSError as error:
            errors.append(str(error))
    raise ImportError(f"cannot load {FILE_NAME}; install the package with pip\n  " + "\n  ".join(errors))
