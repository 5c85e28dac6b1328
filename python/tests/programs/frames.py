"""Syncs in awkward places, and prints the stack that Python itself sees at each, as JSON."""

import json
import sys
import threading

import rocprof_guard

# isort: split
import gpu

results = []


def stack():
    frame, lines = sys._getframe(1), []
    while frame:
        if frame.f_code.co_filename.startswith((__file__, "/made/")):
            lines.append(f"{frame.f_code.co_name} at {frame.f_code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    return lines


def sync(hip=gpu.hip):
    results.append({"python": (hip.hipDeviceSynchronize(), stack())[1]})


def check(action):
    try:
        with rocprof_guard.expect(forbid=["host-sync"]):
            gpu.launch()
            action()
    except rocprof_guard.ExpectationError as error:
        results[-1]["guard"] = error.findings[0]["backtrace"]


def generator():
    yield sync()


class Größe:
    def __init__(self, hip=None):
        if hip:
            sync(hip)


def specialized():
    for index in range(100):
        Größe(gpu.hip_with_gil if index == 99 else None)


def 测_größe():  # noqa: N802
    return sorted([1], key=lambda _: sync())


check(sync)
check(lambda: list(generator()))
check(specialized)
check(测_größe)
thread = threading.Thread(target=check, args=[specialized])
thread.start()
thread.join()
# Each code object is freed before the next is made, at the same address.
for gap in [0, 1, 2, 200, 5000]:
    source = "x = 1\n" + "\n" * gap + "print(\n" + "\n" * gap + "end=sync() or '')"
    check(lambda source=source: exec(compile(source, "/made/by/exec.py", "exec")))
print(json.dumps(results))
