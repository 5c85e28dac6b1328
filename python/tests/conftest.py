import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import LIBRARY, PROJECT, Build, Sandbox


def refuse_skip(report):
    """With NO_SKIPS set, a test or module that cannot run fails."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"it cannot run, and NO_SKIPS is set: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """The package as a wheel would lay it out. After `cargo test`, nothing is left to compile."""
    command = ["cargo", "build", "--message-format", "json-render-diagnostics"]
    output = subprocess.check_output(command, cwd=PROJECT)
    messages = [json.loads(line) for line in output.splitlines()]
    files = {Path(path).name: Path(path) for message in messages for path in message.get("filenames", [])}
    variables = dict(pair for message in messages for pair in message.get("env", []))

    site = tmp_path_factory.mktemp("site")
    shutil.copytree(PROJECT / "python/rocprof_guard", site / "rocprof_guard")
    shutil.copy(PROJECT / "python/pytest_rocprof_guard.py", site)
    shutil.copy(PROJECT / "python/tests/programs/gpu.py", site)
    library = shutil.copy(files[LIBRARY], site / "rocprof_guard")
    command = shutil.copy(files["rocprof-guard"], site / "rocprof_guard")
    shutil.copy(Path(variables["SIMULATOR_ROOT"]).parent / "librocprof_guard_shim.so", site / "rocprof_guard")
    return Build(site, Path(library), Path(command), Path(variables["SIMULATOR_ROOT"]))


@pytest.fixture
def box(build, tmp_path):
    return Sandbox(build, tmp_path)
