"""What a Python call costs under the guard, beside cProfile, and how memory grows with the calls.

    python python/benches/calls.py [--rounds 9] [--memory-calls 100000000]

Run it with the Python to be measured, in which the wheel is installed. It exits with 1 if a target is missed.
The target is on elapsed time, which needs a free core for the checker; the CPU time includes the checker's.
cProfile also times each call, which the guard does only for exports.
"""

from __future__ import annotations

import argparse
import contextlib
import cProfile
import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import rocprof_guard

MAX_GROWTH_MB = 1.0


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def recursion() -> int:
    fib(26)
    return 392_835


class Layer:
    def forward(self, value: int) -> int:
        return self.scale(self.shift(value))

    def shift(self, value: int) -> int:
        return value + 1

    def scale(self, value: int) -> int:
        return value * 2


def methods() -> int:
    layer = Layer()
    for value in range(130_000):
        layer.forward(value)
    return 390_000


def count_to(end: int) -> Iterator[int]:
    for value in range(end):  # noqa: UP028
        yield value


def generator() -> int:
    sum(count_to(400_000))
    return 400_001


def recorded_calls() -> int:
    """It also waits until the checker has caught up."""
    return sum(node.count for node in rocprof_guard.call_tree())


TOOLS: dict[str, Callable[[], contextlib.AbstractContextManager[object]]] = {
    "none": contextlib.nullcontext,
    # With built-in functions off, as they are in the guard. That is cProfile's faster setting.
    "cProfile": lambda: cProfile.Profile(builtins=False),
    "guard": rocprof_guard.profile,
}


def measure(workload: Callable[[], int], tool: str) -> tuple[float, float]:
    """Nanoseconds for each call: elapsed, and of CPU time in all threads."""
    before = recorded_calls()
    wall, cpu = time.perf_counter_ns(), time.process_time_ns()
    with TOOLS[tool]():
        calls = workload()
    recorded = recorded_calls() - before
    wall, cpu = time.perf_counter_ns() - wall, time.process_time_ns() - cpu
    if tool == "guard" and recorded < calls:
        sys.exit(f"the guard recorded {recorded} of {calls} calls")
    return wall / calls, cpu / calls


def compare(workload: Callable[[], int], rounds: int) -> bool:
    samples = [{tool: measure(workload, tool) for tool in TOOLS} for _ in range(rounds)]
    wall, cpu = (
        {tool: statistics.median(each[tool][i] for each in samples) for tool in TOOLS} for i in (0, 1)
    )
    print(f"{workload.__name__:<10}" + "".join(f"{wall[tool]:>9.0f} ({cpu[tool]:>4.0f})" for tool in TOOLS))
    return wall["guard"] <= wall["cProfile"]


def peak_megabytes_after(calls: int) -> float:
    with rocprof_guard.profile:
        while calls > 0:
            calls -= recursion()
    recorded_calls()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures the guard's Python hook beside cProfile.")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--memory-calls", type=int, default=100_000_000)
    options = parser.parse_args()

    print(f"Python {platform.python_version()}; ns per call, elapsed (CPU); medians of {options.rounds}")
    print(" " * 10 + "".join(f"{tool:>16}" for tool in TOOLS))
    met = [compare(workload, options.rounds) for workload in (recursion, methods, generator)]
    if options.memory_calls:
        before, after = peak_megabytes_after(1_000_000), peak_megabytes_after(options.memory_calls)
        print(f"peak memory: {before:.1f} MB, and {after:.1f} MB after {options.memory_calls:,} more calls")
        met.append(after - before <= MAX_GROWTH_MB)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
