"""The pytest plugin's entry point.

pytest imports this in every project that has the package installed. It is outside the package, whose import
loads the guard, so that only a run that asks for the guard gets it.
"""

from __future__ import annotations

import contextlib
import importlib
from pathlib import Path
from types import ModuleType

import pytest

NAME = "rocprof_guard"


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


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{NAME}(**clauses): hold the test to a contract, as {NAME}.expect() does"
    )
    if config.getoption(NAME):
        _activate(config)


@pytest.hookimpl(tryfirst=True)
def pytest_collectstart(collector: pytest.Collector) -> None:
    """A marker shows only once its module is imported, and by then the module's imports have started HIP."""
    if isinstance(collector, pytest.Module):
        # pytest 6 has only `fspath`, which later versions can turn off.
        path = Path(getattr(collector, "path", None) or collector.fspath)
        with contextlib.suppress(OSError):
            if NAME.encode() in path.read_bytes():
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


@pytest.fixture(name=NAME, scope="session")
def package() -> ModuleType:
    """The rocprof_guard package, as in `with rocprof_guard.expect(max_launches=10):`."""
    return importlib.import_module(NAME)


def _activate(config: pytest.Config) -> None:
    plugin = f"{NAME}._pytest"
    if not config.pluginmanager.has_plugin(plugin):
        config.pluginmanager.register(importlib.import_module(plugin).Plugin(config), plugin)
