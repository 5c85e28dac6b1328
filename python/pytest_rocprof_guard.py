"""The pytest plugin's entry point.

pytest imports this in every project that has the package installed. It is outside the package, whose import
loads the guard, so that only a run that asks for the guard gets it.
"""

from __future__ import annotations

import importlib
import os
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

NAME = "rocprof_guard"
# The exit statuses by which the guard gives a verdict, the heavier first.
VERDICTS = {86: "fail", 87: "inconclusive"}

PLUGIN = f"{NAME}._pytest"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rocprof-guard", "GPU assertions")
    group.addoption("--rocprof-guard", action="store_true", help="apply the guard's rules to each test")
    group.addoption(
        "--rocprof-guard-unseen",
        choices=["fail", "skip"],
        default="fail",
        help="what becomes of a test whose GPU work the guard cannot see (default: fail)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if getattr(early_config.known_args_namespace, NAME, False):
        importlib.import_module(NAME)


def pytest_plugin_registered(plugin: object) -> None:
    """A conftest.py can mark tests only after their modules have been imported, and have started HIP."""
    path = Path(getattr(plugin, "__file__", None) or "")
    if path.name == "conftest.py" and _names_guard(path):
        importlib.import_module(NAME)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{NAME}(**clauses): hold the test to a contract, as {NAME}.expect() does"
    )
    config.pluginmanager.register(_Workers())
    if config.getoption(NAME):
        _activate(config)
    elif os.environ.get("ROCPROF_GUARD_SUPERVISED"):
        # The command may be of another release than the package, which must not stop the tests.
        try:
            _activate(config)
        except ImportError as error:
            warnings.warn(f"findings will not fail their tests: {error}", stacklevel=1)


@pytest.hookimpl(tryfirst=True)
def pytest_collectstart(collector: pytest.Collector) -> None:
    """A marker shows only once its module is imported, and by then the module's imports have started HIP."""
    if isinstance(collector, pytest.Module):
        # pytest 6 has only `fspath`, which later versions can turn off.
        path = Path(getattr(collector, "path", None) or collector.fspath)
        if _names_guard(path):
            _activate(collector.config)


def pytest_collection_finish(session: pytest.Session) -> None:
    """For tests that get the marker or the fixture from somewhere else."""
    if any(
        item.get_closest_marker(NAME) or NAME in getattr(item, "fixturenames", ()) for item in session.items
    ):
        _activate(session.config)


@pytest.hookimpl(trylast=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """For tests that get the marker from a fixture."""
    if item.get_closest_marker(NAME):
        _activate(item.config)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """For tests whose body got the marker from a helper, when nothing had asked for the guard."""
    if item.get_closest_marker(NAME) and not item.config.pluginmanager.has_plugin(PLUGIN):
        _activate(item.config)
        pytest.fail(f"the {NAME} marker came too late to be judged; use --rocprof-guard", pytrace=False)


@pytest.fixture(name=NAME, scope="session")
def package() -> ModuleType:
    """The rocprof_guard package, as in `with rocprof_guard.expect(max_launches=10):`."""
    return importlib.import_module(NAME)


class _Workers:
    """pytest-xdist ignores its workers' exit statuses, which hold the verdicts that are given at exit."""

    def __init__(self) -> None:
        self._gateways: list[Any] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        self._gateways.append(gateway)

    def _ended_with(self, status: int) -> list[str]:
        # execnet has no public way to a worker's process. One behind a socket or a proxy has none here.
        processes = {gateway.id: getattr(gateway._io, "popen", None) for gateway in self._gateways}
        return [name for name, process in processes.items() if process and process.poll() == status]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """xdist has waited for its workers by now."""
        if session.exitstatus in (pytest.ExitCode.OK, *VERDICTS):
            session.exitstatus = next(filter(self._ended_with, VERDICTS), session.exitstatus)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for status, verdict in VERDICTS.items():
            if names := ", ".join(self._ended_with(status)):
                terminalreporter.write_line(f"rocprof-guard: {verdict}: at the exit of {names}", red=True)


def _names_guard(path: Path) -> bool:
    try:
        return NAME.encode() in path.read_bytes()
    except OSError:
        return False


def _activate(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(PLUGIN):
        config.pluginmanager.register(importlib.import_module(PLUGIN).Plugin(config), PLUGIN)
