"""Runs one HIP program with no tool, an idle tool, the guard, and rocprofv3 followed by a pandas check.

It needs ROCm 7.0 or later and pandas, and prints Markdown tables. See docs/performance.md.
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import tables
from pairs import Pair
from process import CrashError
from rig import BenchmarkError, Rig, prepare
from runs import Case, Loading, Runner, Tool
from tables import Result

IDLE_CASE = Case(launches=100, counts=False)
START_CASE = Case(launches=1, counts=False)
START_PAIRS = 100
MAX_CRASHES = 5

T = TypeVar("T")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benches/side_by_side", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--launches", type=positive, nargs="+", default=[10_000, 100_000], help="the sizes to run")
    add("--counters", choices=["off", "on"], nargs="+", default=["off", "on"], help="the modes to run")
    add("--rounds", type=positive, default=3, help="the fewest runs of each tool in each case")
    add("--seconds", type=float, default=30, help="add rounds to a case until it has taken this long")
    add(
        "--pair-seconds",
        type=float,
        default=60,
        help="then run the guard and the idle tool in turn this long",
    )
    add("--idle-seconds", type=positive, default=5, help="how long to watch each idle program")
    add("--library", type=Path, help="a librocprof_guard.so to measure, in place of a new release build")
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def measure(runner: Runner, case: Case, options: argparse.Namespace) -> Result:
    result, began, order = Result(case), time.monotonic(), random.Random(0)
    while len(result.added) < options.rounds or time.monotonic() - began < options.seconds:
        print(f"{case}: round {len(result.added) + 1}", file=sys.stderr)
        # A new order in each round, so that no tool always follows the same one.
        for tool in order.sample(list(Tool), len(Tool)):
            result.runs[tool].append(past_crashes(runner.run, tool, result))
        result.added.append(added_by_guard(runner, result))
    # Whole runs vary by more than the guard adds, so only many of them can tell the two apart.
    result.pairs = list(map(Pair, result.cpu(Tool.IDLE), result.cpu(Tool.GUARD)))
    began = time.monotonic()
    while time.monotonic() - began < options.pair_seconds:
        add_pair(runner, result)
    return result


def add_pair(runner: Runner, result: Result) -> None:
    order = (Tool.IDLE, Tool.GUARD) if len(result.pairs) % 2 else (Tool.GUARD, Tool.IDLE)
    cpu = {tool: past_crashes(runner.run, tool, result).cpu_s for tool in order}
    result.pairs.append(Pair(cpu[Tool.IDLE], cpu[Tool.GUARD]))


def measure_start(runner: Runner) -> list[Pair]:
    result = Result(START_CASE)
    for _ in range(START_PAIRS):
        add_pair(runner, result)
    return result.pairs


def past_crashes(run: Callable[[Tool], T], tool: Tool, result: Result) -> T:
    """A counted run can crash under any tool. It is made again, and the tables tell of it."""
    while True:
        try:
            return run(tool)
        except CrashError as crash:
            print(f"{tool.value}: {crash}", file=sys.stderr)
            result.crashes[tool] += 1
            if result.crashes[tool] > MAX_CRASHES:
                raise


def added_by_guard(runner: Runner, result: Result) -> dict[str, float]:
    idle, guard = (past_crashes(runner.meter, tool, result) for tool in (Tool.IDLE, Tool.GUARD))
    if idle.callback_count != guard.callback_count:
        counts = f"{idle.callback_count} and {guard.callback_count}"
        raise BenchmarkError(f"the idle tool and the guard should get the same callbacks, and got {counts}")
    return {part: seconds - idle.parts[part] for part, seconds in guard.parts.items()}


def benchmark(rig: Rig, options: argparse.Namespace, folder: Path) -> list[str]:
    load = os.getloadavg()[0]
    cases = [Case(launches, mode == "on") for mode in options.counters for launches in options.launches]
    results = []
    for case in cases:
        results.append(measure(Runner(rig, case, folder), case, options))
        # A later case can fail, many minutes on.
        print(tables.added_time(results[-1:]), tables.delays(results[-1:]), sep="\n", file=sys.stderr)
    starts = {way: measure_start(Runner(rig, START_CASE, folder, way)) for way in Loading}
    runner = Runner(rig, IDLE_CASE, folder)
    idle = {
        tool: runner.idle_shares(tool, options.idle_seconds) for tool in Tool if tool is not Tool.ROCPROFV3
    }
    return [
        f"On a {'virtual' if rig.wrapper else 'physical'} GPU and {os.cpu_count()} cores, with a load of "
        f"{load:.1f} before and {os.getloadavg()[0]:.1f} after. Medians, with the range in brackets.",
        *(table(results) for table in (tables.cpu_time, tables.added_time, tables.own_cost)),
        tables.start_cost(starts),
        *(table(results) for table in (tables.delays, tables.memory, tables.mishaps)),
        tables.idleness(idle),
        tables.targets(results, idle[Tool.GUARD][1]),
    ]


def main() -> None:
    options = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="side-by-side-") as folder:
            print(*benchmark(prepare(options.library), options, Path(folder)), sep="\n\n")
    except BenchmarkError as error:
        sys.exit(f"side_by_side: {error}")


if __name__ == "__main__":
    main()
