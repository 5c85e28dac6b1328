#!/usr/bin/env python3
"""What `rocprof-guard run` adds to the start of a program: startup.py ROCPROF-GUARD PROGRAM [ARGUMENT]..."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time

ROUNDS = 15
CHILDREN = 300


def measure(command: list[str], environment: dict[str, str]) -> tuple[float, float, float]:
    """Elapsed and CPU milliseconds, and the peak megabytes of the largest process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    elapsed, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return 1e3 * elapsed, 1e3 * cpu, usage.ru_maxrss * 1024 / 1e6


def compare(title: str, cases: dict[str, tuple[list[str], dict[str, str]]]) -> None:
    """The cases take turns, so that a change of load falls on all. The first is the base of the ratios."""
    rounds = [[measure(*case) for case in cases.values()] for _ in range(ROUNDS)]
    medians = [[statistics.median(column) for column in zip(*runs)] for runs in zip(*rounds)]
    print(title)
    for name, (elapsed, cpu, peak) in zip(cases, medians):
        times = [f"{own:.0f} ms ({own / base:.2f}x)" for own, base in zip((elapsed, cpu), medians[0])]
        print(f"  {name:14}{times[0]}, CPU {times[1]}, {peak:.0f} MB")


def main(guard: str, *words: str) -> None:
    program, plain = list(words), dict(os.environ)
    library = subprocess.check_output([guard, "--print-library"], text=True).strip()
    alone = plain | {"ROCP_TOOL_LIBRARIES": library}
    cases = {"no tool": (program, plain), "library alone": (program, alone)}
    compare(" ".join(program), cases | {"run": ([guard, "run", "--", *program], plain)})

    # A child that never uses HIP meets only these variables. A virtual GPU's preloads would hide their cost.
    bare = {name: value for name, value in plain.items() if name != "LD_PRELOAD"}
    shim = subprocess.check_output([guard, "--print-shim"], text=True).strip()
    guarded = bare | {"LD_PRELOAD": shim, "ROCP_TOOL_LIBRARIES": library}
    loop = ["sh", "-c", f"for i in $(seq {CHILDREN}); do /bin/true; done"]
    compare(f"{CHILDREN} x /bin/true", {"no tool": (loop, bare), "run": (loop, guarded)})


if __name__ == "__main__":
    main(*sys.argv[1:])
