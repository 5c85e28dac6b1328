"""Gives the native hook to the interpreter while a thread needs it, and takes it away again."""

from __future__ import annotations

import functools
import os
import sys
import threading
from typing import Any

from . import _native, _options
from ._decisions import Decider

# The first two are unassigned, so cProfile, debuggers and coverage tools keep theirs.
MONITORING_IDS = (4, 3, 2)
ENTER, LEAVE, SUSPEND = range(3)
MONITORED_EVENTS = {
    "PY_START": ENTER,
    "PY_RESUME": ENTER,
    "PY_THROW": ENTER,
    "PY_RETURN": LEAVE,
    "PY_UNWIND": LEAVE,
    "PY_YIELD": SUSPEND,
}


class Hook:
    """`install` and `remove` are called by each thread that starts or ceases to need it."""

    # How often calls went unseen.
    gaps = 0

    def install(self) -> None:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def look_for_gap(self) -> None:
        """For a thread that has the hook installed."""

    def after_fork(self) -> None:
        pass


class ProfileFunction(Hook):
    """The profile function of each thread, of which Python has only one."""

    def install(self) -> None:
        if sys.getprofile() is None:
            _native.set_profile(self)
        else:
            self.note_gap()

    def remove(self) -> None:
        self.look_for_gap()
        if sys.getprofile() is self:
            _native.unset_profile()

    def look_for_gap(self) -> None:
        if sys.getprofile() is not self:
            self.note_gap()

    def note_gap(self) -> None:
        self.gaps += 1
        _native.missed_calls(b"another profiler was active")

    def __call__(self, *event: object) -> None:
        """Reached when a profiler that took the hook's place gives it back through `sys.setprofile`."""
        sys.setprofile(None)


class Monitor(Hook):
    """`sys.monitoring`, which is faster, leaves room for other tools, and serves all threads at once."""

    def __init__(self, monitoring: Any, tool: int) -> None:
        self._threads: set[int] = set()
        self._lock = threading.RLock()
        self._set_events = functools.partial(monitoring.set_events, tool)
        self._events = 0
        monitoring.use_tool_id(tool, "rocprof-guard")
        for name, callback in MONITORED_EVENTS.items():
            event = getattr(monitoring.events, name)
            monitoring.register_callback(tool, event, _native.monitor(callback))
            self._events |= event

    def install(self) -> None:
        with self._lock:
            self._threads.add(threading.get_ident())
            self._update()

    def remove(self) -> None:
        with self._lock:
            self._threads.discard(threading.get_ident())
            self._update()

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._threads &= {threading.get_ident()}
        self._update()

    def _update(self) -> None:
        self._set_events(self._events if self._threads else 0)


_hook: Hook | None = None
_starting = threading.RLock()


def start() -> Hook:
    """Starts the guard, with or without a GPU runtime. A bad rules file ends the process with status 2."""
    global _hook
    if _hook is None:
        with _starting:
            _native.start()
            _hook = _hook or _make_hook(_options.settle())
    return _hook


def _make_hook(options: _options.Options) -> Hook:
    # A built-in function's pointer to its definition follows the header that every object has.
    definition_offset = object.__basicsize__ if options.trace_c else 0
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    if not _native.set_decider(Decider(options), has_gil, options.annotate, definition_offset):
        raise RuntimeError(
            "rocprof_guard can follow the calls of only one interpreter, and be imported only once"
        )
    # Only a profile function is told of built-in functions apart from all other callables.
    monitoring = None if options.trace_c else getattr(sys, "monitoring", None)
    free = [tool for tool in MONITORING_IDS if monitoring and monitoring.get_tool(tool) is None]
    return Monitor(monitoring, free[0]) if free else ProfileFunction()


def _after_fork() -> None:
    global _starting
    _starting = threading.RLock()
    if _hook:
        _hook.after_fork()


os.register_at_fork(after_in_child=_after_fork)
