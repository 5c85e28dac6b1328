"""Verdicts from the library, and the exceptions that they become."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _native

# Keeps this module's frames out of pytest's tracebacks.
__tracebackhide__ = True

# The statuses of rocprof_guard.h.
OK, INVALID, NOT_ACTIVE, FAIL = 0, 2, 3, 86

HOW_TO_BE_FIRST = (
    "import rocprof_guard before CuPy, PyTorch or anything else that starts HIP "
    "(for pytest: `-p rocprof_guard`), or use `rocprof-guard run`"
)


class ExpectationError(AssertionError):
    """The verdict was `fail` or `inconclusive`. `findings` are as in a report."""

    __module__ = "rocprof_guard"

    def __init__(self, text: str, verdict: str = "inconclusive", findings: Iterable[Any] = ()) -> None:
        super().__init__(text)
        self.verdict = verdict
        self.findings: list[dict[str, Any]] = list(findings)
        # Those that only a block's verdict has, and the report of the process lacks.
        self.unreported: list[dict[str, Any]] = []


class NotWatchingError(ExpectationError):
    """The guard does not see the GPU, so nothing could be judged."""

    __module__ = "rocprof_guard"


class Outcome(NamedTuple):
    status: int
    text: str
    verdict: str
    findings: list[dict[str, Any]]
    # The name of the block that it is about, if any.
    block: str | None = None

    def check(self) -> None:
        if self.status == INVALID:
            raise ValueError(self.findings[0]["message"] if self.findings else self.text)
        if self.status == NOT_ACTIVE or self._lacks_hip_calls():
            raise NotWatchingError(f"{self.text}\n  help: {HOW_TO_BE_FIRST}")
        if self.status != OK:
            error = ExpectationError(self.text, self.verdict, self.findings)
            error.unreported = [each for each in self.findings if self._is_about_block(each)]
            raise error

    def _is_about_block(self, finding: dict[str, Any]) -> bool:
        return self.block is not None and finding.get("contract", "").startswith(self.block)

    def _lacks_hip_calls(self) -> bool:
        """Importing CuPy starts HIP but not HSA, so a guard that comes next sees kernels and no calls."""
        unexamined = [each["message"] for each in self.findings if each["rule"] == "contract-unexamined"]
        return self.verdict == "inconclusive" and any("HIP calls" in message for message in unexamined)


def take_outcome(judge: Callable[..., int], wait: float) -> Outcome:
    handle = ctypes.c_void_p()
    status = judge(int(min(max(wait, 0) * 1000, 2**32 - 1)), ctypes.byref(handle))
    try:
        text, record = _native.outcome_text(handle).decode(), json.loads(_native.outcome_json(handle))
    finally:
        _native.outcome_free(handle)
    return Outcome(status, text, record["verdict"], record["findings"])


def take_test_errors() -> Outcome:
    """The errors that were found in tests since the last call."""
    text, findings = json.loads(_native.take_test_errors())
    return Outcome(FAIL if findings else OK, text, "fail" if findings else "pass", findings)


def keep(findings: list[dict[str, Any]]) -> None:
    """Adds findings to those of the process."""
    _native.keep_findings(json.dumps(findings).encode())
