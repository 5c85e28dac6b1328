"""The library's functions: its C API, and the entry points that it has for this package."""

from __future__ import annotations

import atexit
import ctypes
import os
import time
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p, py_object
from typing import Any

from . import _library

# Raised with every change to src/python/exports.rs.
PROTOCOL = 4

_releasing_gil = _library.load()
_holding_gil = ctypes.PyDLL(_releasing_gil._name, handle=_releasing_gil._handle)


def _declare(name: str, result: Any, *arguments: Any, waits: bool = False) -> Any:
    try:
        function = (_releasing_gil if waits else _holding_gil)[f"rocprof_guard_{name}"]
    except AttributeError:
        raise _mismatch() from None
    function.restype, function.argtypes = result, arguments
    return function


def _mismatch() -> ImportError:
    return ImportError(
        f"the {_library.FILE_NAME} in this process is of another release than the rocprof_guard package; "
        f"use {_library.get_library()} in ROCP_TOOL_LIBRARIES, and the package's own command"
    )


def _near_recursion_limit(function: Any) -> Any:
    """For a function that deep recursion reaches, where ctypes would disguise the program's own error."""

    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except ctypes.ArgumentError as error:
            if "RecursionError" in str(error):
                raise RecursionError("maximum recursion depth exceeded") from None
            raise

    return call


def encode(text: str) -> bytes:
    """Any text as a C string."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


if _declare("python_protocol", c_uint32)() != PROTOCOL:
    raise _mismatch()

VERSION: str = _declare("version", c_char_p)().decode()

active = _declare("active", c_int, waits=True)
last_error = _declare("last_error", c_char_p)
load_rules = _declare("load_rules", c_int, c_char_p, c_char_p, waits=True)
region_open = _declare("region_open", c_int, c_char_p)
region_close = _declare("region_close", c_int)
checkpoint_within = _declare("checkpoint_within", c_int, c_uint32, POINTER(c_void_p), waits=True)
scope_open = _declare("scope_open", c_int, c_char_p, c_char_p, POINTER(c_void_p), waits=True)
scope_close = _declare("scope_close", c_int, c_void_p, c_uint32, POINTER(c_void_p), waits=True)
outcome_text = _declare("outcome_text", c_char_p, c_void_p)
outcome_json = _declare("outcome_json", c_char_p, c_void_p)
outcome_free = _declare("outcome_free", None, c_void_p)

start = _declare("python_start", None)
set_decider = _declare("python_set_decider", c_bool, py_object, c_bool, c_bool, c_size_t)
define = _near_recursion_limit(
    _declare("python_define", c_uint32, *[c_char_p] * 4, c_uint32, c_bool, POINTER(c_uint32))
)
open_block = _near_recursion_limit(_declare("python_open_block", c_int, c_uint32, c_size_t))
close_block = _declare("python_close_block", c_int, c_uint32)
is_recording = _declare("python_is_recording", c_bool)
counts_calls = _declare("python_counts_calls", c_bool)
has_contracts = _declare("python_has_contracts", c_bool)
set_stopped = _declare("python_set_stopped", None, c_bool)
set_thread_stopped = _declare("python_set_thread_stopped", None, c_bool)
set_profile = _declare("python_set_profile", None, py_object)
unset_profile = _declare("python_unset_profile", None)
monitor = _declare("python_monitor", py_object, c_size_t)
missed_calls = _declare("python_missed_calls", None, c_char_p)
call_tree = _declare("python_call_tree", py_object)
take_test_errors = _declare("python_take_test_errors", py_object)
has_report = _declare("python_has_report", c_bool)
keep_findings = _declare("python_keep_findings", None, c_char_p)

_bind = _declare("python_bind", c_char_p)
_forked = _declare("python_forked", None)
_shut_down = _declare("python_shut_down", c_size_t)


def _at_exit() -> None:
    """Lets daemon threads get out of the hook, in which Python could not end them safely."""
    deadline = time.monotonic() + 1
    while _shut_down() and time.monotonic() < deadline:
        time.sleep(0.001)


if _missing := _bind():
    raise ImportError(f"rocprof_guard needs CPython 3.9 or later; this Python has no {_missing.decode()}")
os.register_at_fork(after_in_child=_forked)
atexit.register(_at_exit)
