"""Runs one HIP program with no tool, an idle tool, the guard, and rocprofv3 followed by a pandas check.

The guard runs with its defaults and with calls only.
It needs ROCm 7.0 or later and pandas, and prints Markdown tables. See docs/performance.md.
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import tables
from pairs import Pair
from process import CrashError
from rig import BenchmarkError, Rig, prepare
from runs import Case, Loading, Run, Runner, Tool
from tables import Result

IDLE_CASE = Case(launches=100, counts=False)
START_CASE = Case(launches=1, counts=False)
START_PAIRS = 40
MAX_CRASHES = 5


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
    add("--library", type=Path, help="a librocprof_guard.so to measure, in place of a new build")
    return parser.parse_args()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def measure(runner: Runner, case: Case, options: argparse.Namespace) -> Result:
    result, began, order = Result(case), time.monotonic(), random.Random(0)
    while len(result.runs[Tool.NONE]) < options.rounds or time.monotonic() - began < options.seconds:
        print(f"{case}: round {len(result.runs[Tool.NONE]) + 1}", file=sys.stderr)
        # A new order in each round, so that no tool always follows the same one.
        for tool in order.sample(list(Tool), len(Tool)):
            result.runs[tool].append(past_crashes(runner, tool, result))
    # Whole runs vary by more than the guard adds, so only many of them can tell the two apart.
    result.pairs = list(map(Pair, result.cpu(Tool.IDLE), result.cpu(Tool.GUARD)))
    result.call_pairs = list(map(Pair, result.cpu(Tool.NONE), result.cpu(Tool.CALLS)))
    began = time.monotonic()
    while time.monotonic() - began < options.pair_seconds:
        add_pair(runner, result, result.pairs, Tool.IDLE, Tool.GUARD)
        if not case.counts:
            add_pair(runner, result, result.call_pairs, Tool.NONE, Tool.CALLS)
    return result


def add_pair(runner: Runner, result: Result, pairs: list[Pair], floor: Tool, guard: Tool) -> None:
    order = (floor, guard) if len(pairs) % 2 else (guard, floor)
    cpu = {tool: past_crashes(runner, tool, result).cpu_s for tool in order}
    pairs.append(Pair(cpu[floor], cpu[guard]))


def measure_start(runner: Runner) -> list[Pair]:
    result = Result(START_CASE)
    for _ in range(START_PAIRS):
        add_pair(runner, result, result.pairs, Tool.IDLE, Tool.GUARD)
    return result.pairs


def past_crashes(runner: Runner, tool: Tool, result: Result) -> Run:
    """A counted run can crash under any tool. It is made again, and the tables tell of it."""
    while True:
        try:
            return runner.run(tool)
        except CrashError as crash:
            print(f"{tool.value}: {crash}", file=sys.stderr)
            result.crashes[tool] += 1
            if result.crashes[tool] > MAX_CRASHES:
                raise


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
        tool: runner.idle_shares(tool, options.idle_seconds) for tool in (Tool.NONE, Tool.IDLE, Tool.GUARD)
    }
    return [
        f"On a {'virtual' if rig.wrapper else 'physical'} GPU and {os.cpu_count()} cores, with a load of "
        f"{load:.1f} before and {os.getloadavg()[0]:.1f} after. Medians, with the range in brackets.",
        *(table(results) for table in (tables.cpu_time, tables.added_time)),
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
