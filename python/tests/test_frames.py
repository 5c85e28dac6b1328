"""The guard's reading of Python frames, against Python's own."""

import json
import os
import sys

import pytest
from harness import PROGRAMS

# Paths of more interpreters to try, with colons between them.
INTERPRETERS = [sys.executable, *filter(None, os.environ.get("OTHER_PYTHONS", "").split(":"))]


@pytest.mark.parametrize("python", INTERPRETERS)
def test_frames_are_those_that_python_sees(box, python):
    program = str(PROGRAMS / "frames.py")
    results = json.loads(box.run(python, program).exits(0).stdout)
    assert len(results) == 10
    for result in results:
        assert [line for line in result["guard"] if program in line or "/made/" in line] == result["python"]
