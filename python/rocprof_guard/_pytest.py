"""The pytest plugin, once a run has asked for the guard."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pytest

from . import _native
from ._expect import Expectation, expect, take_checkpoint
from ._hip import has_hip_started
from ._outcome import FAIL, NOT_ACTIVE, ExpectationError, NotWatchingError, Outcome, keep, take_test_errors

MARKER = "rocprof_guard"
# On a test's report, so that it reaches the controller from a pytest-xdist worker.
JUDGED = ("rocprof_guard", "judged")
HAS_ERROR = ("rocprof_guard", "error")
INCONCLUSIVE = 87

# A test's setup, call or teardown runs at the one `yield`. These are plain generators, because pytest would
# print contextlib's frames with each failure.
Phase = Generator[None, None, None]
__tracebackhide__ = True


def _phase() -> Phase:
    yield


def _held_to(expectation: Expectation, phase: Phase) -> Phase:
    with expectation:
        yield from phase


def _expectation(item: pytest.Item, marker: pytest.Mark) -> Expectation:
    return expect(*marker.args, **{"name": item.name, **marker.kwargs})


def _held_to_late_markers(item: pytest.Item) -> Phase:
    """A marker that the test's body adds holds from then on."""
    add_marker = item.add_marker

    def add_and_enter(marker: Any, append: bool = True) -> None:
        add_marker(marker, append)
        added = item.own_markers[-1 if append else 0]
        if added.name == MARKER:
            late.enter_context(_expectation(item, added))

    with ExitStack() as late:
        vars(item)["add_marker"] = add_and_enter
        late.callback(vars(item).pop, "add_marker")
        yield


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self._judges_each_test: bool = config.getoption("rocprof_guard")
        self._skips_unseen = config.getoption("rocprof_guard_unseen") == "skip"
        self._is_worker = hasattr(config, "workerinput")
        self._passed: set[str] = set()
        self._judged: set[str] = set()
        # For each failure, whether it was only for an error of the process.
        self._failures: set[bool] = set()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Phase:
        yield from self._skipping_unseen(_phase())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Phase:
        phase = _held_to_late_markers(item)
        # The closest is innermost, so that a test's `allow` exempts it from its class's `forbid`.
        for marker in item.iter_markers(MARKER):
            phase = _held_to(_expectation(item, marker), phase)
        yield from self._skipping_unseen(self._judging(item, phase, needs_guard=True))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Phase:
        yield from self._judging(item, _phase(), needs_guard=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A block's verdict goes to the block alone, until it fails a test. Then the report gets it too."""
        report = yield
        error = call.excinfo and call.excinfo.value
        if report.failed and isinstance(error, ExpectationError) and _native.has_report():
            keep(error.unreported)
            # The test has failed for them already.
            self._take_outcome(wait=0)
        return report

    def _skipping_unseen(self, phase: Phase) -> Phase:
        try:
            yield from phase
        except NotWatchingError as error:
            if self._skips_unseen:
                pytest.skip(str(error))
            raise

    def _take_outcome(self, **limit: float) -> Outcome:
        """Without the option it takes no checkpoint, since the tests may take their own."""
        return take_checkpoint(**limit) if self._judges_each_test else take_test_errors()

    def _judging(self, item: pytest.Item, phase: Phase, needs_guard: bool) -> Phase:
        """Judges the work since it last did. A test that fails by itself leaves none to the next."""
        try:
            yield from phase
        finally:
            outcome = self._take_outcome()
        if not self._judges_each_test:
            if outcome.findings:
                item.user_properties.append(HAS_ERROR)
            outcome.check()
        elif outcome.status == NOT_ACTIVE:
            if needs_guard and has_hip_started():
                outcome.check()
        elif all(finding["rule"] != "no-gpu-work" for finding in outcome.findings):
            if JUDGED not in item.user_properties:
                item.user_properties.append(JUDGED)
            outcome.check()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._passed.add(report.nodeid)
        if report.failed:
            self._failures.add(HAS_ERROR in map(tuple, report.user_properties))
        if JUDGED in map(tuple, report.user_properties):
            self._judged.add(report.nodeid)

    def _lacks_evidence(self) -> bool:
        return self._judges_each_test and bool(self._passed) and not self._judged and not self._skips_unseen

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._lacks_evidence() and not self._is_worker and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = INCONCLUSIVE
        # The status is then the one that the process would have without the plugin.
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED and self._failures == {True}:
            session.exitstatus = FAIL

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lacks_evidence():
            reason = _native.last_error().decode() if _native.active() == NOT_ACTIVE else "no test did any"
            terminalreporter.write_line(
                f"rocprof-guard: inconclusive: no GPU work was seen: {reason}", red=True
            )
        elif self._judges_each_test:
            terminalreporter.write_line(
                f"rocprof-guard: tests whose GPU work was judged: {len(self._judged)}"
            )
