"""`expect` and `checkpoint`."""

import textwrap

import pytest

# `call` runs without the GIL, and only once a thread that has the GIL is waiting for it to end.
LOCKS = """
    #include <unistd.h>
    static _Atomic int stage;
    static void reach(int goal) { while (stage < goal) usleep(1000); }
    void await_caller(void) { reach(1); }
    void await_call(void) { stage = 2; reach(3); }
    void call(int (*function)(void)) { stage = 1; reach(2); function(); stage = 3; }
"""


@pytest.fixture
def run(box):
    def run(source, imports="import rocprof_guard, gpu"):
        return box.python(f"{imports}; from rocprof_guard import *\n{textwrap.dedent(source).strip()}")

    return run


def test_a_kept_contract_passes(run):
    source = """
        import datetime
        with expect(launches={"add": 2, 'odd "name"': {"min": 1}}, forbid={"host-sync"}, max_launches=None):
            gpu.launch(2); gpu.launch(kernel='odd "name"')
        with expect(max_kernel_time=datetime.timedelta(minutes=1)):
            gpu.launch(); gpu.sync()
    """
    run(source).exits(0)


@pytest.mark.parametrize("hip", ["hip", "hip_with_gil"])
def test_a_broken_contract_reads_like_the_report(run, hip):
    source = f"""
        gpu.launch()
        try:
            with expect(forbid=["host-sync"]):
                gpu.{hip}.hipDeviceSynchronize()
        except AssertionError as error:
            print(error.verdict, error.findings[0]["call"], error)
    """
    # An assertion that was caught is no concern of the process.
    text = run(source).exits(0).stdout
    assert text.startswith("fail hipDeviceSynchronize rocprof-guard: error[contract-forbidden]")
    assert "main.py:4" in text and "main.py:5" in text


def test_a_launch_too_many_names_its_line(run):
    source = """
        @expect(max_launches=2)
        def step(count):
            gpu.launch(count)
        step(2)
        step(3)
    """
    stderr = run(source).exits(1).stderr
    assert "error[contract-launches]" in stderr and "main.py:4" in stderr.split("ExpectationError")[-1]


def test_it_decorates_a_static_method_and_refuses_a_class(run):
    source = """
        class Model:
            @expect(launches=1)
            @staticmethod
            def step(): gpu.launch(); gpu.sync()
        Model().step()
        print("stepped")
        expect(launches=1)(Model)
    """
    ran = run(source).exits(1)
    assert ran.stdout == "stepped\n" and "only a function can be decorated" in ran.stderr


def test_a_hip_call_does_not_wait_for_a_thread_that_holds_the_gil_and_waits_for_it(box, run):
    box.write("locks.c", LOCKS)
    box.run("cc", "-shared", "-fPIC", "locks.c", "-o", "locks.so").exits(0)
    source = """
        import ctypes, threading
        locks, locks_with_gil = ctypes.CDLL("./locks.so"), ctypes.PyDLL("./locks.so")
        threading.Thread(target=lambda: (locks.await_caller(), locks_with_gil.await_call())).start()
        with expect(forbid=["host-sync"]):
            locks.call(gpu.hip.hipDeviceSynchronize)
    """
    assert "error[contract-forbidden]" in run(source).exits(1).stderr


def test_the_blocks_own_exception_wins(run):
    stderr = run("with expect(launches=1): raise KeyError('own')").exits(1).stderr
    assert "KeyError: 'own'" in stderr and "ExpectationError" not in stderr


@pytest.mark.parametrize(("launches", "code", "status"), [(1, 0, 0), (2, 0, 1), (2, None, 1), (2, 5, 5)])
def test_a_successful_exit_from_the_block_is_judged(run, launches, code, status):
    source = f"with expect(launches=1): gpu.launch({launches}); gpu.sync(); raise SystemExit({code})"
    assert ("contract-launches" in run(source).exits(status).stderr) == (status == 1)


def test_a_child_that_was_forked_in_the_block_exits_as_it_likes(run):
    source = """
        import os
        with expect(launches=1):
            if os.fork() == 0: raise SystemExit
            gpu.launch()
            assert os.wait()[1] == 0
    """
    run(source).exits(0)


def test_threads_that_share_it_get_their_own_verdicts(run):
    source = """
        import threading
        shared, entered, done = expect(max_launches=1), threading.Event(), threading.Event()
        def other():
            with shared: entered.set(); done.wait()
            print("other passed")
        try:
            with shared: threading.Thread(target=other).start(); entered.wait(); gpu.launch(2)
        except ExpectationError: print("main failed")
        done.set()
    """
    assert run(source).exits(0).stdout == "main failed\nother passed\n"


@pytest.mark.parametrize(
    "source",
    [
        "with noprofile, expect(calls={'f': 0}): f()",
        "stop_trace()\nwith expect(calls={'f': 0}): f()",
        "with profile, expect(calls={'f': 0}), cProfile.Profile(): f()",
    ],
)
def test_calls_never_pass_unseen(run, source):
    stderr = run(f"import cProfile\ndef f(): pass\n{source}").exits(1).stderr
    assert "ExpectationError: rocprof-guard" in stderr


def test_hip_may_start_inside_the_block(run):
    source = "with expect(max_launches=1):\n  import gpu; gpu.launch(2)"
    assert "error[contract-launches]" in run(source, "import rocprof_guard").exits(1).stderr


@pytest.mark.parametrize("imports", ["import gpu, rocprof_guard", "import rocprof_guard"])
def test_it_never_passes_blind(run, imports):
    stderr = run("with expect(forbid=['host-sync']): pass", imports).exits(1).stderr
    assert "NotWatchingError" in stderr and "import rocprof_guard before" in stderr


def test_it_never_passes_blind_under_profile(run):
    source = "with profile, expect(max_launches=1): gpu.launch(5)"
    assert "NotWatchingError" in run(source, "import gpu, rocprof_guard").exits(1).stderr


def test_calls_need_no_gpu(run):
    source = """
        def f(): pass
        with expect(calls={"f": 1}): f()
        print("kept")
        with expect(calls={"f": 1}): f(); f()
    """
    ran = run(source, "import rocprof_guard").exits(1)
    assert ran.stdout == "kept\n" and "error[contract-calls]" in ran.stderr


def test_calls_include_those_of_the_tasks_that_the_block_awaits(run):
    source = """
        import asyncio
        async def f(): pass
        async def main():
            with expect(calls={"f": 2}): await asyncio.gather(f(), f())
        asyncio.run(main())
    """
    run(source).exits(0)


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("max_lanches=1", "max_launches"),
        ("forbid=['sync']", "host-sync"),
        ("min_launches=0", "could never fail"),
    ],
)
def test_a_bad_contract_is_refused_before_the_block(run, clauses, message):
    ran = run(f"with expect({clauses}): print('ran')").exits(1)
    assert message in ran.stderr.split("ValueError")[-1] and not ran.stdout


def test_a_checkpoint_judges_the_work_since_the_last(box, run):
    box.env["SIM_FAULT"] = "double-complete@2"
    source = """
        for launches in [1, 2, 0]:
            gpu.launch(launches); gpu.sync()
            try: print(checkpoint())
            except ExpectationError as error: print(error.verdict)
    """
    assert run(source).exits(86).stdout.split() == ["None", "fail", "inconclusive"]


def test_warmup_skips_the_first_calls_of_a_decorated_function(box):
    source = """
        import rocprof_guard, gpu, sys
        @rocprof_guard.expect(warmup=2, max_launches=1)
        def step(count): gpu.launch(count)
        for count in sys.argv[1:]: step(int(count))
    """
    box.python(source, "5", "5", "1").exits(0)
    assert "error[contract-launches]" in box.python(source, "5", "5", "2").exits(1).stderr
    assert "within its warm-up" in box.python(source, "1", "1").exits(87).stderr
    block = "import rocprof_guard\nwith rocprof_guard.expect(warmup=1, max_launches=1): pass"
    assert "use expect() as its decorator" in box.python(block).exits(1).stderr
