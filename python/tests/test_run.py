"""Contracts on Python functions under plain `rocprof-guard run`, with no import of the package."""

import pytest
from harness import INTERPRETERS

pytestmark = pytest.mark.parametrize("python", INTERPRETERS)

STEP = "[[contract]]\nregion = 'step'\n"


def breaches(ran):
    return [(finding["rule"], finding.get("entry"), finding["count"]) for finding in ran.findings()]


@pytest.mark.parametrize("loader", ["CDLL", "PyDLL"])
def test_the_call_in_which_hip_starts_is_judged(box, python, loader):
    box.rules(STEP + "max_launches = 1")
    source = f"""
        import ctypes, os
        def step(count):
            hip = ctypes.{loader}(os.environ["SIMULATED_HIP"])
            for _ in range(count): hip.sim_launch(b"add")
            return hip
        step(2)
        step(1).sim_launch(b"add")
    """
    ran = box.supervised(source, python=python).exits(86)
    assert breaches(ran) == [("contract-launches", 1, 1)] and "main.py:4" in ran.stderr


def test_threads_generators_and_exceptions(box, python):
    box.rules(STEP + "max_launches = 1")
    source = """
        import gpu, contextlib, threading
        def step(count):
            gpu.launch(count)
            raise KeyError
        def work(count):
            with contextlib.suppress(KeyError): step(count)
            gpu.launch(3)
        class Model:
            def step(self):
                while True: yield gpu.launch()
        work(1)
        for _, _ in zip(range(2), Model().step()): gpu.launch(3)
        thread = threading.Thread(target=work, args=[COUNT])
        thread.start(), thread.join()
    """
    box.supervised(source.replace("COUNT", "1"), python=python).exits(0)
    ran = box.supervised(source.replace("COUNT", "2"), python=python).exits(86)
    assert [rule for rule, _, _ in breaches(ran)] == ["contract-launches"]


@pytest.mark.parametrize("block", ["roctx()", "rocprof_guard.region('step')", "rocprof_guard.profile"])
def test_an_entry_counts_once_though_the_program_marks_it_too(box, python, block):
    box.rules(STEP + "warmup = 2\nmax_launches = 1")
    source = f"""
        import gpu, contextlib, rocprof_guard
        @contextlib.contextmanager
        def roctx():
            yield gpu.hip.roctxRangePushA(b"step")
            gpu.hip.roctxRangePop()
        def step(count):
            with {block}: gpu.launch(count)
        for count in [2, 2, 1, 2]: step(count)
    """
    assert breaches(box.supervised(source, python=python).exits(86)) == [("contract-launches", 4, 1)]


def test_another_profiler_gives_no_false_pass(box, python):
    box.rules(STEP + "max_launches = 1")
    source = """
        import gpu, cProfile
        def step(count): gpu.launch(count)
        step(1)
        with cProfile.Profile(): step(2)
    """
    rules = [rule for rule, _, _ in breaches(box.supervised(source, python=python))]
    assert rules in (["contract-launches"], ["contract-unexamined"])
