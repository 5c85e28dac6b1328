"""The tree stays right whatever the program does with its stack."""

import pytest

START = """
        import asyncio, contextlib, threading
        import rocprof_guard
        from rocprof_guard import noprofile, profile, region
        rocprof_guard.configure(module_restrict="main.py$")
        def leaf(): pass
"""


@pytest.fixture
def run(box):
    return lambda source: box.python(START + source).exits(0)


def test_exceptions_unwind_it(run):
    source = """
        def deep(): raise KeyError
        @region("risky")
        def middle(): deep()
        with profile:
            try: middle()
            except KeyError: leaf()
    """
    assert run(source).tree() == ["risky 1", "  middle 1", "    deep 1", "leaf 1"]


def test_a_generator_is_a_call_of_whoever_resumes_it(run):
    source = """
        def numbers():
            try:
                yield leaf()
                yield
            finally: leaf()
        def first(steps): next(steps)
        def last(steps): steps.close()
        with profile:
            steps = numbers(); first(steps); leaf(); last(steps)
    """
    calls = ["  numbers 1", "    leaf 1"]
    assert run(source).tree() == ["first 1", *calls, "leaf 1", "last 1", *calls]


def test_a_decorated_generator_is_recorded_only_while_it_runs(run):
    source = """
        def outside(): pass
        @profile
        def echo():
            try: yield (yield leaf())
            except KeyError: return "end"
        steps = echo(); next(steps); outside()
        assert steps.send(7) == 7
        try: steps.throw(KeyError)
        except StopIteration as end: print(end.value)
    """
    ran = run(source)
    assert (ran.stdout, ran.tree()) == ("end\n", ["echo 3", "  leaf 1"])


def test_a_region_in_a_context_manager_covers_the_block(run):
    source = """
        @contextlib.contextmanager
        def phase():
            with region("phase region"): yield
        def after(): pass
        with profile:
            with phase(): leaf()
            after()
    """
    assert run(source).tree() == ["phase 1", "  phase region 1", "    leaf 1", "    phase 1", "after 1"]


def test_a_generator_that_yields_in_a_region_does_not_deepen_it(run):
    source = """
        def batches():
            for _ in range(50):
                leaf()
                with region("load"): yield
        with profile: list(batches())
    """
    assert run(source).tree() == ["batches 1", "  leaf 50", "  load 50", "    batches 50"]


def test_regions_can_be_closed_in_any_order(run):
    source = """
        rocprof_guard.push_region("a"); rocprof_guard.push_region("b"); rocprof_guard.pop_region("a")
        with profile: leaf()
        rocprof_guard.pop_region("b")
    """
    assert run(source).tree() == ["a 1", "  b 1", "b 0", "  leaf 1"]


@pytest.mark.parametrize("body", ["f(n + 1)", "with rocprof_guard.region('r'): f(n + 1)"])
def test_runaway_recursion_raises_its_own_error(box, body):
    source = f"""
        import rocprof_guard
        def f(n):
            {body}
        def after(): pass
        try: f(0)
        except RecursionError: after()
    """
    assert box.guard(source, "--label args -MR main.py$").exits(0).tree()[-1] == "after() 1"


TASKS = """
        async def task(name):
            with region(name):
                await asyncio.sleep(0)
                with region(name + " inner"): await asyncio.sleep(0)
        async def both(): await asyncio.gather(task("a"), task("b"))
"""
TASK_REGIONS = ["a 3", "  a inner 2", "b 3", "  b inner 2"]


def test_tasks_do_not_nest_in_each_others_regions(run):
    assert run(TASKS + "        asyncio.run(both())").tree() == TASK_REGIONS


def test_tasks_keep_their_regions_under_profile(run):
    tree = run(TASKS + "        with profile: asyncio.run(both())").tree()
    assert tree == ["both 2", "task 6", *(f"  {line}" for line in TASK_REGIONS)]


def test_an_async_context_manager_hands_its_region_to_its_task(run):
    source = """
        @contextlib.asynccontextmanager
        async def phase():
            with region("held"): yield
        async def task():
            async with phase():
                await asyncio.sleep(0)
                leaf()
        async def other(): pass
        async def both(): await asyncio.gather(task(), other())
        with profile: asyncio.run(both())
    """
    tree = run(source).tree()
    assert tree[1:] == [
        "task 2",
        "  phase 1",
        "    held 1",
        "  held 1",
        "    leaf 1",
        "    phase 1",
        "other 1",
    ]


@pytest.mark.parametrize(("prefix", "decorator"), [("", "contextmanager"), ("async ", "asynccontextmanager")])
def test_a_context_managers_region_leaves_other_tasks_out_without_profile(run, prefix, decorator):
    source = f"""
        @contextlib.{decorator}
        {prefix}def phase(name):
            with region(name): yield
        async def task(name):
            {prefix}with phase(name): await asyncio.sleep(0)
        async def both(): await asyncio.gather(task("a"), task("b"))
        asyncio.run(both())
    """
    assert run(source).tree() == ["a 2", "b 2"]


def test_decorated_coroutines_leave_other_tasks_out(run):
    source = """
        @profile
        async def stream():
            await asyncio.sleep(0)
            yield leaf()
        @region("consume")
        async def consume(): return [item async for item in stream()]
        async def other(): leaf()
        async def both(): print(await asyncio.gather(consume(), other()))
        asyncio.run(both())
    """
    ran = run(source)
    assert (ran.stdout, ran.tree()) == ("[[None], None]\n", ["consume 2", "  stream 3", "    leaf 1"])


def test_threads_follow_the_code_that_starts_them(run):
    source = """
        def work(): leaf()
        class Worker(threading.Thread):
            def run(self): leaf()
        def finish(thread): thread.start(); thread.join()
        go = threading.Event()
        earlier = threading.Thread(target=lambda: (go.wait(), work())); earlier.start()
        with profile:
            go.set(); earlier.join()
            finish(threading.Thread(target=work))
            finish(Worker())
            with noprofile: finish(threading.Thread(target=work))
        finish(threading.Thread(target=work))
    """
    ran = run(source)
    assert [ran.tree(thread) for thread in range(4)] == [
        ["finish 2"],
        ["work 1", "  leaf 1"],
        ["run 1", "  leaf 1"],
        [],
    ]


def test_threads_that_run_at_once_lose_no_call(run):
    source = """
        def work():
            barrier.wait()
            for _ in range(20000): leaf()
        barrier = threading.Barrier(4)
        with profile:
            for _ in range(4): threading.Thread(target=work).start()
    """
    ran = run(source)
    assert [ran.tree(thread) for thread in range(4)] == [["work 1", "  leaf 20000"]] * 4


def test_tracing_stops_and_starts_in_the_middle_of_calls(run):
    source = """
        def stop(): rocprof_guard.stop_thread_trace(); leaf()
        def start(): rocprof_guard.start_thread_trace(); leaf()
        with profile: stop(); start()
    """
    assert run(source).tree() == ["stop 1", "leaf 1"]


def test_the_packages_own_work_is_not_in_it(box):
    source = """
        import rocprof_guard
        with profile, rocprof_guard.region("r"):
            @profile
            def leaf(): pass
            with rocprof_guard.expect(calls={"leaf": 1}): leaf()
            rocprof_guard.call_tree()
    """
    assert box.guard(source, "-b").exits(0).tree() == ["r 1", "  leaf 1"]


def test_a_daemon_thread_in_the_hook_does_not_harm_the_exit(box):
    source = """
        import itertools, threading, time
        def f(n): pass
        def spin():
            for n in itertools.count(): f(n)
        threading.Thread(target=spin, daemon=True).start()
        time.sleep(0.05)
    """
    box.guard(source, "--label args").exits(0)
