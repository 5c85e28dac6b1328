"""CuPy on the real SDK."""

import importlib.util
import os
import re
from pathlib import Path

import pytest

STEP = """
    import cupy, pytest

    def step(x, reads_loss):
        loss = (x * 2 + 1).sum()
        if reads_loss:
            loss.item()

    @pytest.fixture(scope="module")
    def x():
        x = cupy.ones(1024, dtype=cupy.float32)
        step(x, False)
        return x

    @pytest.mark.rocprof_guard(forbid=["host-sync"], launches=3)
    @pytest.mark.parametrize("reads_loss", [True, False])
    def test_step(x, reads_loss):
        step(x, reads_loss)
"""


@pytest.fixture
def run_steps(box):
    wrapper = os.environ.get("REAL_SDK_WRAPPER")
    if not Path(os.environ.get("ROCM_PATH", "/absent"), "include/rocprofiler-sdk").is_dir():
        pytest.skip("ROCM_PATH does not name a ROCm with rocprofiler-sdk")
    if not importlib.util.find_spec("cupy"):
        pytest.skip("CuPy is not installed")
    if not wrapper and not Path("/dev/kfd").exists():
        pytest.skip("there is no GPU, and REAL_SDK_WRAPPER is not set")
    # CuPy runs hipcc, which would look under it for a compiler that Debian keeps elsewhere.
    del box.env["ROCM_PATH"]
    return lambda: box.pytest(STEP, launcher=[os.path.abspath(wrapper)] if wrapper else [])


def test_item_is_a_host_sync_at_its_line(run_steps):
    ran = run_steps().exits(1)
    assert "FAILED test_it.py::test_step[True]" in ran.stdout
    assert "PASSED test_it.py::test_step[False]" in ran.stdout
    assert re.search(r"^E? + at step .*test_it.py:6", ran.stdout, re.MULTILINE)


@pytest.mark.parametrize("start", ["import cupy", "import cupy; cupy.empty(1)"])
def test_nothing_passes_when_cupy_started_hip_first(box, run_steps, start):
    box.write("conftest.py", start)
    ran = run_steps().exits(1)
    assert "2 failed" in ran.stdout and ran.stdout.count("import rocprof_guard before") >= 2
