"""`profile`, `noprofile` and `region`: blocks of code that the call tree and contracts know."""

from __future__ import annotations

import contextlib
import functools
import sys
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import FrameType
from typing import Any, cast, overload

from . import _hook, _native
from ._decisions import Function, define
from ._decorate import F, decorate
from ._threads import follow_new_threads

# As src/python/exports.rs has them. From REGION on, a block is REGION plus the region's id.
PROFILE, NO_PROFILE, REGION = range(3)
NEEDS_HOOK, DONE_WITH_HOOK = 1, 2

# The guard keeps each name in the tree for good.
MAX_REGIONS = 1 << 14


def open_block(block: int, opener: FrameType) -> None:
    hook = _hook.start()
    if _native.open_block(block, _holding_coroutine(opener)) == NEEDS_HOOK:
        hook.install()


def _holding_coroutine(opener: FrameType) -> int:
    """The id of the code of the coroutine that opens a block, itself or through a context manager, or 0."""
    # A decorator closes its block at each suspension, and that of `expect` covers other tasks too.
    frame = None if opener.f_globals.get("__package__") == __package__ else opener
    while frame and (
        frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)
        or frame.f_code.co_name in ("__enter__", "__aenter__")
        or frame.f_globals is vars(contextlib)
    ):
        frame = frame.f_back
    return id(frame.f_code) if frame and frame.f_code.co_flags & CO_COROUTINE else 0


def close_block(block: int) -> None:
    if _native.close_block(block) == DONE_WITH_HOOK:
        _hook.start().remove()


class Switch:
    """A decorator, with or without brackets, and a context manager. One object serves all threads."""

    def __init__(self, block: int) -> None:
        self._block = block

    @overload
    def __call__(self, /) -> Switch: ...
    @overload
    def __call__(self, function: F, /) -> F: ...
    def __call__(self, function: F | None = None, /) -> F | Switch:
        return self if function is None else _hidden_decorate(function, self)

    def __enter__(self) -> None:
        if self._block == PROFILE:
            follow_new_threads(self)
        open_block(self._block, sys._getframe(1))

    def __exit__(self, *exception: object) -> None:
        close_block(self._block)


profile = Switch(PROFILE)
"""Records the Python calls inside it, and those of the threads that they start."""

noprofile = Switch(NO_PROFILE)
"""Hides the Python calls inside it. Their GPU work is counted under the nearest caller that is shown."""

_region_blocks: dict[str, int] = {}


def unrecorded(function: F) -> F:
    """For the package's own functions, whose calls into the standard library do not belong in the tree."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if not _native.is_recording():
            return function(*args, **kwargs)
        with noprofile:
            return function(*args, **kwargs)

    return cast("F", wrapper)


_hidden_decorate = unrecorded(decorate)


class region:  # noqa: N801
    """A named node of the call tree, and a `region` for contracts. It is there with or without `profile`."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a region needs a name, as in region("step"), not {name!r}')
        self.name = name

    def __call__(self, function: F) -> F:
        return _hidden_decorate(function, self)

    def __enter__(self) -> None:
        _open_region(self.name, sys._getframe(1))

    def __exit__(self, *exception: object) -> None:
        _close_region(self.name)


def _region_block(name: str) -> int | None:
    block = _region_blocks.get(name)
    if block is None and len(_region_blocks) < MAX_REGIONS:
        _hook.start()
        new = REGION + define(Function(name, name, name, is_region=True))
        block = _region_blocks.setdefault(name, new)
    return block


def _open_region(name: str, opener: FrameType) -> None:
    block = _region_block(name)
    if block is None:
        # The tree is full. As a range, which is not kept, it is still judged.
        _native.region_open(_native.encode(name))
    else:
        open_block(block, opener)


def _close_region(name: str) -> None:
    block = _region_block(name)
    if block is None:
        _native.region_close()
    else:
        close_block(block)


def push_region(name: str) -> None:
    """Opens a region that `pop_region` closes, on the same thread."""
    _open_region(name, sys._getframe(1))


def pop_region(name: str) -> None:
    """Closes this thread's innermost region of that name. If there is none, that is a finding."""
    _close_region(name)


def stop_trace() -> None:
    """Leaves the calls that begin from now on out of the tree, in all threads. Regions are still recorded."""
    _native.set_stopped(True)


def start_trace() -> None:
    """Undoes `stop_trace`."""
    _native.set_stopped(False)


def stop_thread_trace() -> None:
    """As `stop_trace`, for this thread alone."""
    _native.set_thread_stopped(True)


def start_thread_trace() -> None:
    """Undoes `stop_thread_trace`."""
    _native.set_thread_stopped(False)
