"""Contracts from a rules file on Python code, and the one guard of a process."""

import json
import shutil
import sys

import pytest
from harness import LIBRARY, PROGRAMS

STEPS = """
    import gpu
    def step(turn):
        gpu.launch(2)
        if turn == 2:
            gpu.item()
    for turn in range(3): step(turn)
    gpu.sync()
"""
NO_SYNC_IN_STEP = '[[contract]]\nregion = "step"\nforbid = ["host-sync"]'


@pytest.mark.parametrize(
    ("calls", "status"),
    [
        ("run = 5, fib = { count = 885, depth = { max = 10 }, at_depth = { 7 = 260 } }", 0),
        ("fib = 884", 86),
        ("fib = { depth = { max = 9 } }", 86),
    ],
)
def test_calls_are_judged_with_no_gpu(box, calls, status):
    box.rules(f"[[contract]]\ncalls = {{ {calls} }}")
    ran = box.guard(PROGRAMS / "workload.py", "-b", "builtin", "10").exits(status)
    assert ran.rules() == (["contract-calls"] if status else [])


def test_a_scripts_own_status_outranks_the_verdict(box):
    box.rules("[[contract]]\ncalls = { f = 2 }")
    assert box.guard("def f(): raise SystemExit(5)\nf()").exits(5).report()["verdict"] == "fail"


def test_a_gpu_contract_does_not_pass_with_no_gpu(box):
    box.rules(NO_SYNC_IN_STEP + "\n[[contract]]\ncalls = { step = 1 }")
    assert box.guard("def step(): pass\nstep()").exits(87).rules() == ["contract-unexamined"]


@pytest.mark.parametrize(
    ("contract", "options"),
    [("calls = { step = 1 }", "-b"), ("region = 'stpe'\ncalls = { step = 1 }", ""), ("max_launches = 1", "")],
)
def test_contracts_that_met_no_evidence_are_inconclusive(box, contract, options):
    box.rules(f"[[contract]]\n{contract}")
    assert "inconclusive" in box.guard("def step(): pass\nstep()", options).exits(87).stderr


@pytest.mark.parametrize(("limit", "rules"), [(1, []), (0, ["contract-forbidden"])])
def test_a_region_ends_where_a_later_call_closes_it_and_that_call_goes_on(box, limit, rules):
    box.rules(f"""
        [[contract]]
        region = "step"
        forbid = ["host-sync"]
        [[contract]]
        region = "finish"
        launches = 2
        at_most = {{ host-sync = {limit} }}
        [[contract]]
        calls = {{ finish = 2 }}
    """)
    source = """
        import gpu, rocprof_guard
        def finish(): gpu.launch(); rocprof_guard.pop_region("step"); gpu.launch(); gpu.sync()
        for _ in range(2): rocprof_guard.push_region("step"); finish()
    """
    ran = box.guard(source, "-R ^finish$").exits(86 if rules else 0)
    assert (ran.rules(), ran.tree()) == (rules, ["step 2", "  finish 2", "finish 0"])


def test_the_tree_has_the_gpu_work_under_each_function(box):
    nodes = box.guard(STEPS, "-R ^step$ ^launch$ ^item$ ^sync$").exits(0).report()["call_tree"]
    work = {node["label"]: (node["launches"], node["copies"], node["syncs"]) for node in nodes}
    # HIP does a small copy with a kernel. The sync after it has nothing left to wait for.
    assert work == {"step": (7, 1, 1), "launch": (6, 0, 0), "item": (1, 1, 1), "sync": (0, 0, 0)}


def test_a_function_is_a_region_and_a_finding_names_its_line(box):
    box.rules(NO_SYNC_IN_STEP)
    ran = box.guard(STEPS).exits(86)
    (finding,) = ran.report()["findings"]
    assert (finding["region"], finding["entry"]) == ("step", 3)
    assert "main.py:5" in ran.stderr and "main.py:5" in finding["backtrace"][1]


def test_a_function_that_keeps_its_contract_passes(box):
    box.rules(NO_SYNC_IN_STEP + "\nlaunches = 2")
    assert box.guard(STEPS.replace("turn == 2", "False")).exits(0).rules() == []


def test_a_misspelt_function_is_inconclusive(box):
    box.rules(NO_SYNC_IN_STEP.replace("step", "stpe"))
    assert 'did you mean "step"' in box.guard(STEPS).exits(87).stderr


def test_rules_can_be_loaded_after_a_region_has_run(box):
    source = f"""
        import rocprof_guard, gpu
        @rocprof_guard.region("step")
        def step(): gpu.launch(); gpu.sync()
        step()
        rocprof_guard.load_rules({NO_SYNC_IN_STEP!r})
        step()
    """
    (finding,) = box.python(source).exits(86).report()["findings"]
    assert finding["count"] == 1 and "main.py:3" in finding["backtrace"][1]


def test_regions_past_the_trees_limit_are_still_judged(box):
    box.rules('[[contract]]\nregion = "re:step .*"\nmax_launches = 0')
    source = """
        import rocprof_guard, gpu
        for turn in range(16400):
            with rocprof_guard.region(f"step {turn}"):
                if turn == 16399: gpu.launch()
    """
    report = box.python(source).exits(86).report()
    assert (len(report["call_tree"]), report["findings"][0]["region"]) == (16384, "step 16399")


def test_a_pop_with_no_push_is_a_warning(box):
    ran = box.guard("import rocprof_guard, gpu\ngpu.launch()\nrocprof_guard.pop_region('a')").exits(0)
    assert ran.rules() == ["region-unbalanced"]


def test_another_profiler_works_and_hides_no_call_unnoticed(box):
    box.rules("[[contract]]\ncalls = { f = { max = 1 } }")
    source = """
        import cProfile
        def f(): pass
        f()
        with cProfile.Profile() as other: f()
        assert any(entry.code is f.__code__ for entry in other.getstats())
    """
    box.guard(source).exits(86 if hasattr(sys, "monitoring") else 87)


def test_a_forked_child_has_a_tree_of_its_own(box):
    source = """
        import os, sys, gpu
        def work(): gpu.launch(); gpu.sync()
        def idle(): pass
        work()
        for child_work in [work, idle]:
            if os.fork() == 0:
                child_work(); child_work(); sys.exit()
            assert os.wait()[1] == 0
    """
    ran = box.guard(source, "-R ^work$ ^idle$").exits(0)
    trees = [json.loads(path.read_text())["call_tree"] for path in ran.out.glob("*.guard.json")]
    assert [[(node["label"], node["count"]) for node in tree] for tree in trees] == [[("work", 1)]] * 2


@pytest.mark.parametrize("way", ["ROCP_TOOL_LIBRARIES", "LD_PRELOAD"])
@pytest.mark.parametrize("imports", ["rocprof_guard, gpu", "gpu, rocprof_guard"])
def test_another_copy_of_the_library_is_the_one_guard(box, way, imports):
    box.env[way] = shutil.copy(box.build.library, box.folder)
    source = f"""
        import {imports}
        with rocprof_guard.region("r"), rocprof_guard.expect(launches=3): gpu.launch(3)
        print(*{{line.split()[-1] for line in open("/proc/self/maps") if "{LIBRARY}" in line}})
    """
    ran = box.python(source).exits(0)
    assert ran.stdout.split() == [box.env[way]]
    assert (ran.tree(), ran.report()["totals"]["completed"]) == (["r 1"], 3)


def test_it_works_under_the_run_command(box):
    box.rules(NO_SYNC_IN_STEP)
    run = [box.build.command, "run", "--rocm-path", box.build.simulator, "--"]
    ran = box.run(*run, sys.executable, "-m", "rocprof_guard", "--", box.write("main.py", STEPS)).exits(86)
    assert "main.py:5" in ran.stderr
