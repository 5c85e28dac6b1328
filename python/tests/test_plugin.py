"""The pytest plugin."""

import re
from xml.etree import ElementTree

import pytest

ASSERTIONS = """
    import gpu, pytest

    @pytest.mark.rocprof_guard(forbid=["host-sync"])
    @pytest.mark.parametrize("syncs", [False, True])
    def test_marker(syncs):
        gpu.launch()
        if syncs: gpu.item()

    @pytest.mark.parametrize("count", [2, 3])
    def test_fixture(rocprof_guard, count):
        with rocprof_guard.expect(max_launches=2): gpu.launch(count)
"""
UNMARKED = """
    import gpu
    def test_no_gpu(): pass
    def test_first(): gpu.launch(); gpu.sync()
    def test_second(): gpu.launch(); gpu.sync()
    def test_third(): gpu.launch(); gpu.sync()
"""


def failed(ran):
    return re.findall(r"^FAILED test_it.py::(\S+)", ran.stdout, re.MULTILINE)


def test_the_marker_and_the_fixture(box):
    ran = box.pytest(ASSERTIONS).exits(1)
    assert failed(ran) == ["test_marker[True]", "test_fixture[3]"]
    assert re.search(r"^E? + at test_marker .*test_it.py:7", ran.stdout, re.MULTILINE)
    assert "contextlib" not in ran.stdout and "def __exit__" not in ran.stdout


@pytest.mark.parametrize(("choice", "status", "result"), [("fail", 1, "4 failed"), ("skip", 0, "4 skipped")])
def test_assertions_never_pass_when_hip_started_first(box, choice, status, result):
    box.write("conftest.py", "import gpu")
    ran = box.pytest(ASSERTIONS, f"--rocprof-guard-unseen={choice}").exits(status)
    assert result in ran.stdout and "import rocprof_guard before" in ran.stdout


def test_a_marker_from_a_fixture_is_not_ignored(box):
    conftest = """
        import pytest
        @pytest.fixture(autouse=True)
        def mark(request): request.applymarker(pytest.mark.rocprof_guard(max_launches=1))
    """
    box.write("conftest.py", conftest)
    ran = box.pytest("def test_it(): import gpu; gpu.launch(2)").exits(1)
    assert "error[contract-launches]" in ran.stdout


def test_the_option_blames_the_test_that_broke_a_rule(box):
    box.write("conftest.py", "import gpu")
    assert "judged: 3" in box.pytest(UNMARKED, "--rocprof-guard").exits(0).stdout
    box.env["SIM_FAULT"] = "corrupt-queue@2"
    ran = box.pytest(UNMARKED, "--rocprof-guard").exits(1)
    assert failed(ran) == ["test_second"] and "error[dispatch-invalid]" in ran.stdout


def test_the_option_never_passes_when_hip_started_first(box):
    assert "4 failed" in box.pytest(UNMARKED, "--rocprof-guard", "-p", "gpu").exits(1).stdout


def test_the_option_is_inconclusive_if_no_test_used_the_gpu(box):
    assert "inconclusive" in box.pytest("def test_it(): pass", "--rocprof-guard").exits(87).stdout


def test_a_run_that_does_not_ask_is_left_alone(box):
    source = "def test_it(): assert 'librocprof' not in open('/proc/self/maps').read()"
    box.pytest(source, "-p", "no:legacypath").exits(0)


@pytest.mark.parametrize("is_under_run", [False, True])
@pytest.mark.parametrize(("most", "status"), [(3, 0), (0, 86)])
def test_the_verdict_of_an_xdist_worker_is_the_sessions(box, is_under_run, most, status):
    box.rules(f"[[contract]]\nmax_launches = {most}")
    box.write("conftest.py", "import rocprof_guard, gpu")
    launcher = [box.build.command, "run", "--"] if is_under_run else []
    ran = box.pytest(UNMARKED, "-p", "xdist.plugin", "-n", "2", launcher=launcher).exits(status)
    assert ("4 passed" in ran.stdout) != (is_under_run and status == 86)


def test_a_marker_from_the_body_holds_from_then_on(box):
    source = """
        import gpu, pytest
        @pytest.mark.parametrize("count", [1, 2])
        def test_it(request, count):
            gpu.launch(5)
            request.applymarker(pytest.mark.rocprof_guard(max_launches=1))
            gpu.launch(count)
    """
    assert failed(box.pytest(source).exits(1)) == ["test_it[2]"]
    box.write("helper.py", "import pytest\nMARK = pytest.mark.rocprof_guard(max_launches=1)")
    unannounced = "import helper\ndef test_it(request): request.applymarker(helper.MARK)"
    assert "came too late" in box.pytest(unannounced).exits(1).stdout


def test_a_marker_from_a_conftest_holds_though_the_module_starts_hip(box):
    conftest = """
        import pytest
        def pytest_collection_modifyitems(items):
            for item in items: item.add_marker(pytest.mark.rocprof_guard(max_launches=1))
    """
    box.write("conftest.py", conftest)
    ran = box.pytest("import gpu\ndef test_one(): gpu.launch(1)\ndef test_two(): gpu.launch(2)").exits(1)
    assert failed(ran) == ["test_two"] and "error[contract-launches]" in ran.stdout


@pytest.mark.parametrize("options", [[], ["-p", "xdist.plugin", "-n2", "--rocprof-guard"]])
def test_findings_carry_their_test_into_the_artifacts(box, options):
    box.rules("[[contract]]\nnever_kernels = ['slow']")
    source = """
        import gpu, pytest

        @pytest.mark.parametrize("kernel", ["add", "slow", "slower"])
        def test_rule(kernel): gpu.launch(kernel=kernel)

        @pytest.mark.rocprof_guard(max_launches=1)
        def test_marker(): gpu.launch(2)

        @pytest.mark.xfail
        @pytest.mark.rocprof_guard(max_launches=1)
        def test_known(): gpu.launch(2)
    """
    ran = box.pytest(source, *options, launcher=box.launcher("--junit", "out/junit.xml")).exits(1)
    names = ["test_marker", "test_rule[slow]", "test_rule[slower]"]
    assert sorted(failed(ran)) == names and "ERROR" not in ran.stdout
    tests = [f"test_it.py::{name}" for name in names]
    assert sorted(finding["test"] for finding in ran.findings() if "test" in finding) == tests
    cases = ElementTree.parse(ran.out / "junit.xml").findall(".//testcase[failure]")
    assert set(tests) <= {case.get("name") for case in cases}
    box.run(box.build.command, "report", "out")
    assert all(test in (ran.out / "report.html").read_text() for test in tests)


def test_under_run_a_fixture_still_has_its_own_checkpoints(box):
    source = """
        import gpu, pytest
        @pytest.fixture
        def checked(rocprof_guard):
            yield
            rocprof_guard.checkpoint()
        def test_it(checked): gpu.launch()
    """
    box.pytest(source, launcher=box.launcher()).exits(0)


@pytest.mark.parametrize(
    ("fault", "limit", "rule"),
    [
        ("hang@2", "--hang-timeout", "hang"),
        ("hang@2", "--timeout", "timeout"),
        ("memory-fault@2", "--hang-timeout", "gpu-fault"),
    ],
)
def test_a_run_that_is_cut_short_names_its_test_with_no_plugin(box, fault, limit, rule):
    box.env["SIM_FAULT"] = fault
    # On a busy machine, a timeout can come before the test has launched its kernel.
    for seconds in ["1.5", "8", "40"]:
        launcher = [*box.launcher("--junit", "junit.xml", limit, seconds), "env", "-u", "PYTEST_PLUGINS"]
        ran = box.pytest(UNMARKED, launcher=launcher)
        (finding,) = [each for each in ran.findings() if each["rule"] == rule]
        if rule != "timeout" or finding.get("dispatch_id") == 2:
            break
    test = "test_it.py::test_second"
    assert finding["test"] == test and test in ran.stderr
    assert f'name="{test}"' in (box.folder / "junit.xml").read_text()


def test_a_double_free_fails_its_own_test(box):
    source = """
        import ctypes, gpu, pytest
        @pytest.mark.parametrize("frees", [1, 2, 0])
        def test_it(frees):
            memory = ctypes.c_void_p()
            gpu.hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64))
            gpu.launch()
            for _ in range(frees): gpu.hip.hipFree(memory)
    """
    ran = box.pytest(source, launcher=box.launcher()).exits(86)
    assert failed(ran) == ["test_it[2]"] and "error[invalid-free]" in ran.stdout
