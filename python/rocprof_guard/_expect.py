"""Assertions on GPU work: a contract around a block, and checkpoints."""

from __future__ import annotations

import atexit
import ctypes
import functools
import inspect
import itertools
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from . import _hook, _native, _toml
from ._blocks import profile, unrecorded
from ._decorate import AnyFunction, F, wrap
from ._outcome import INVALID, NOT_ACTIVE, OK, ExpectationError, Outcome, keep, take_outcome

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Keeps this module's frames out of pytest's tracebacks.
__tracebackhide__ = True

DEFAULT_WAIT = 5.0

UNCOUNTED = "rocprof-guard: calls could not be counted, as"

Effect = Literal["host-sync", "allocation", "device-to-host", "host-to-device", "code-load"]


class Clauses(TypedDict, total=False):
    """The keys of a `[[contract]]` that make sense around a block."""

    launches: int | Mapping[str, int | Mapping[str, int]]
    min_launches: int
    max_launches: int
    only_kernels: Iterable[str]
    never_kernels: Iterable[str]
    max_scratch_bytes: int
    max_kernel_time: float | str | timedelta
    counters: Mapping[str, Any]
    forbid: Iterable[Effect]
    at_most: Mapping[Effect, int]
    allow: Iterable[Effect]
    calls: Mapping[str, int | Mapping[str, Any]]
    no_leaks: bool
    threads: Literal["own", "autograd", "all"]
    when: Literal["resumed", "paused"]
    helpers: bool


class Entry(NamedTuple):
    """One use of an `Expectation`, which threads may share."""

    scope: ctypes.c_void_p
    process: int
    thread: int
    # The hook's gaps before it.
    gaps: int
    is_hidden: bool


def _is_success(error: BaseException | None) -> bool:
    return error is None or (isinstance(error, SystemExit) and error.code in (None, 0))


class Expectation:
    """What `expect` returns: a context manager, and a decorator."""

    def __init__(
        self,
        contract: str,
        counts_calls: bool,
        name: str,
        wait: float,
        warmup: int = 0,
        is_judged: bool = True,
    ) -> None:
        self._contract, self._counts_calls, self._name, self._wait = contract, counts_calls, name, wait
        self._warmup, self._is_judged = warmup, is_judged
        self._open: list[Entry] = []

    def __enter__(self) -> None:
        if self._warmup:
            raise ValueError("`warmup` skips the first calls of a function, so use expect() as its decorator")
        gaps = _hook.start().gaps if self._counts_calls else 0
        scope = ctypes.c_void_p()
        status = _native.scope_open(*map(_native.encode, [self._contract, self._name]), ctypes.byref(scope))
        if status == INVALID:
            self._close(scope, wait=0).check()
        if self._counts_calls:
            profile.__enter__()
        is_hidden = self._counts_calls and not _native.counts_calls()
        self._open.append(Entry(scope, os.getpid(), threading.get_ident(), gaps, is_hidden))

    def __exit__(self, _: object, raised: BaseException | None, __: object) -> None:
        entry = self._take_entry()
        if self._counts_calls:
            _hook.start().look_for_gap()
            profile.__exit__()
        # The block's own exception says more than a contract that it cut short. A child's exit is its own.
        is_whole = _is_success(raised) if entry.process == os.getpid() else raised is None
        is_judged = is_whole and self._is_judged
        outcome = self._close(entry.scope, self._wait if is_judged else 0)
        if not is_judged:
            return
        if entry.is_hidden:
            raise ExpectationError(f"{UNCOUNTED} noprofile, stop_trace or a filter hides the block")
        if self._counts_calls and _hook.start().gaps > entry.gaps:
            raise ExpectationError(f"{UNCOUNTED} another profiler was active")
        outcome.check()

    def _take_entry(self) -> Entry:
        """This thread's latest. A generator can end its block on a thread that has none."""
        own = [entry for entry in self._open.copy() if entry.thread == threading.get_ident()]
        entry = (own or self._open)[-1]
        self._open.remove(entry)
        return entry

    @unrecorded
    def _close(self, scope: ctypes.c_void_p, wait: float) -> Outcome:
        return take_outcome(functools.partial(_native.scope_close, scope), wait)._replace(block=self._name)

    @unrecorded
    def __call__(self, function: F) -> F:
        return wrap(function, self._wrapper)

    def _wrapper(self, function: AnyFunction) -> AnyFunction:
        # Judging a generator's creation would pass whatever its body does.
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("expect() cannot decorate a generator; put `with expect(...)` around its use")
        calls = itertools.count()

        def fresh() -> Expectation:
            earlier = next(calls)
            if self._warmup and earlier == 0:
                atexit.register(self._report_if_never_judged, calls, os.getpid())
            is_judged = earlier >= self._warmup
            return Expectation(
                self._contract, self._counts_calls, self._name, self._wait, is_judged=is_judged
            )

        def plain(*args: Any, **kwargs: Any) -> Any:
            with fresh():
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with fresh():
                return await function(*args, **kwargs)

        return coroutine if inspect.iscoroutinefunction(function) else plain

    def _report_if_never_judged(self, calls: Iterator[int], process: int) -> None:
        if os.getpid() == process and next(calls) <= self._warmup:
            finding = {
                "rule": "contract-unused",
                "severity": "inconclusive",
                "message": f'the contract of "{self._name}" never applied: all calls were within its warm-up',
                "help": "call the function more often, or lower warmup",
                "contract": self._name,
                "count": 1,
            }
            keep([finding])


def expect(
    *, name: str | None = None, wait: float = DEFAULT_WAIT, warmup: int = 0, **clauses: Unpack[Clauses]
) -> Expectation:
    """Holds a block to a contract, and raises `ExpectationError` at its end unless the verdict is a pass.

    Messages call the block `name`, by default its file and line. `wait` is the most seconds to wait for
    kernels, where a clause bounds their times or counters. `warmup` is the number of a decorated function's
    first calls that are not judged.
    """
    if type(warmup) is not int or warmup < 0:
        raise ValueError(f"`warmup` is a count of calls, not {warmup!r}")
    caller = sys._getframe(1)
    return _expectation(clauses, name, wait, warmup, caller.f_code.co_filename, caller.f_lineno)


@unrecorded
def _expectation(
    clauses: Clauses, name: str | None, wait: float, warmup: int, file: str, line: int
) -> Expectation:
    name = name or f"{os.path.basename(file)}:{line}"
    return Expectation(_toml.document(clauses), bool(clauses.get("calls")), name, wait, warmup)


@unrecorded
def take_checkpoint(wait: float = DEFAULT_WAIT) -> Outcome:
    return take_outcome(_native.checkpoint_within, wait)


def checkpoint(wait: float = DEFAULT_WAIT) -> None:
    """Raises `ExpectationError` unless all GPU work since the last checkpoint passes the rules.

    It waits at most `wait` seconds for that work to complete. No work at all is inconclusive.
    """
    take_checkpoint(wait).check()


def load_rules(text: str, origin: str = "load_rules") -> None:
    """Adds the text of a rules file to the rules in force. Messages call it `origin`."""
    if _native.load_rules(_native.encode(text), _native.encode(origin)) not in (OK, NOT_ACTIVE):
        raise ValueError(_native.last_error().decode())
