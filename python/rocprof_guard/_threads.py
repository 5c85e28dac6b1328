"""Records the threads that recorded code starts."""

from __future__ import annotations

import functools
import threading

from . import _native
from ._decorate import Context

_follows_new_threads = False


def follow_new_threads(profile: Context) -> None:
    """Wraps `Thread.start`, the one place where it is known which code starts a thread."""
    global _follows_new_threads
    if _follows_new_threads:
        return
    _follows_new_threads = True
    original = threading.Thread.start

    @functools.wraps(original)
    def start(thread: threading.Thread) -> None:
        if _native.is_recording():
            _run_under(profile, thread)
        original(thread)

    threading.Thread.start = start  # type: ignore[assignment]


def _run_under(profile: Context, thread: threading.Thread) -> None:
    run = thread.run

    def profiled_run() -> None:
        # The thread would otherwise refer to itself, and outlive its last use.
        vars(thread).pop("run", None)
        with profile:
            run()

    vars(thread)["run"] = profiled_run
