"""The guard's reading of Python frames, against Python's own."""

import json

import pytest
from harness import INTERPRETERS, PROGRAMS


@pytest.mark.parametrize("python", INTERPRETERS)
def test_frames_are_those_that_python_sees(box, python):
    program = str(PROGRAMS / "frames.py")
    results = json.loads(box.run(python, program).exits(0).stdout)
    assert len(results) == 10
    for result in results:
        assert result["guard"] == result["python"]


@pytest.mark.parametrize("python", INTERPRETERS)
def test_native_and_python_frames_are_one_stack_without_those_of_libraries(box, python):
    source = box.write("native.c", "int apply(int (*callback)(void)) { return callback(); }")
    box.run("cc", "-g", "-shared", "-fPIC", source, "-o", "native.so").exits(0)
    (box.folder / "site-packages").mkdir()
    box.write("site-packages/library.py", "import gpu\ndef fetch(): return gpu.hip.hipDeviceSynchronize()")
    box.env["PYTHONPATH"] += ":site-packages"
    box.rules("[[contract]]\nforbid = ['host-sync']")
    program = """
        import ctypes, gpu, library
        def inner(): return library.fetch()
        def callback(): return inner()
        def outer(): ctypes.CDLL("./native.so").apply(ctypes.CFUNCTYPE(ctypes.c_int)(callback))
        gpu.launch()
        outer()
    """
    (finding,) = box.supervised(program, python=python).exits(86).findings()
    assert [line.split()[0] for line in finding["backtrace"]] == [
        "inner",
        "callback",
        "apply",
        "outer",
        "<module>",
    ]
