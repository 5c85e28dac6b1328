"""The results as Markdown. A cell is a median, with the lowest and highest value in brackets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from runs import Case, Run, Tool

MAX_CPU_SHARE = 0.03
MIN_TIMES_SOONER = 100
MAX_IDLE_SHARE = 0.001


@dataclass
class Result:
    case: Case
    runs: dict[Tool, list[Run]] = field(default_factory=lambda: defaultdict(list))
    crashes: Counter[Tool] = field(default_factory=Counter)
    added: list[dict[str, float]] = field(default_factory=list)
    """For each round, the CPU seconds that the meter saw the guard take beyond the idle tool."""

    def cpu(self, tool: Tool) -> list[float]:
        return [run.cpu_s for run in self.runs[tool]]

    def verdicts(self, tool: Tool) -> list[float]:
        return [run.verdict_s for run in self.runs[tool] if run.verdict_s is not None]

    def last_reports(self) -> list[float]:
        return [run.last_report_s for run in self.runs[Tool.GUARD] if run.last_report_s is not None]

    def shares(self) -> list[float]:
        return [sum(parts.values()) / median(self.cpu(Tool.IDLE)) for parts in self.added]

    def times_sooner(self, delays: Sequence[float]) -> float:
        return median(self.verdicts(Tool.ROCPROFV3)) / median(delays)


def cpu_time(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        pairs = zip(result.cpu(Tool.GUARD), result.cpu(Tool.IDLE))
        change = _spread([guard / idle - 1 for guard, idle in pairs], "+.1%")
        return [str(len(result.added)), *(_spread(result.cpu(tool), ".2f") for tool in Tool), change]

    columns = ["rounds", *(tool.value for tool in Tool), "guard over idle tool"]
    return _by_case("CPU seconds of the whole run", columns, results, map(row, results))


def own_cost(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        def part(name: str) -> float:
            return median(parts[name] for parts in result.added)

        launches = result.case.launches
        sdk = median(result.cpu(Tool.IDLE)) - median(result.cpu(Tool.NONE))
        return [
            f"{sdk * 1e3:,.0f} ms",
            _spread([sum(parts.values()) * 1e3 for parts in result.added], ".1f") + " ms",
            *(f"{part(name) * 1e3:.1f} ms" for name in ("start", "exit")),
            *(f"{part(name) / launches * 1e9:,.0f} ns" for name in ("callbacks", "thread")),
            _spread(result.shares(), ".1%"),
        ]

    columns = ["SDK", "guard", "its start", "its exit", "its callbacks, a launch", "its thread, a launch"]
    columns.append("guard as a share of the idle tool's run")
    return _by_case("The SDK's CPU time, and the guard's own", columns, results, map(row, results))


def delays(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        first, last = result.verdicts(Tool.GUARD), result.last_reports()
        bare_exit = [run.end_s for run in result.runs[Tool.NONE]]
        cells = [bare_exit, first, last, result.verdicts(Tool.ROCPROFV3)]
        return [
            *(_spread([delay * 1e3 for delay in cell], ",.1f") for cell in cells),
            f"{result.times_sooner(first):,.0f}x, {result.times_sooner(last):,.0f}x",
        ]

    columns = ["end of the process, no tool", "guard's report", "its rewrite at finalize"]
    columns += [f"verdict of {Tool.ROCPROFV3.value}", "sooner: report, rewrite"]
    return _by_case("Milliseconds from the last kernel", columns, results, map(row, results))


def memory(results: Sequence[Result]) -> str:
    rows = ([f"{median(run.peak_mb for run in each.runs[tool]):,.0f}" for tool in Tool] for each in results)
    return _by_case("Peak memory in MB", [tool.value for tool in Tool], results, rows)


def crashes(results: Sequence[Result]) -> str:
    rows = ([str(each.crashes[tool]) for tool in Tool] for each in results)
    return _by_case("Runs that a signal ended, made again", [tool.value for tool in Tool], results, rows)


def idleness(shares: Mapping[Tool, tuple[float, float]]) -> str:
    rows = [
        [tool.value, f"{whole:.3%}", f"{own:.3%}" if tool is Tool.GUARD else ""]
        for tool, (whole, own) in shares.items()
    ]
    return _table("Share of a core while the program is idle", ["tool", "process", "guard's thread"], rows)


def targets(results: Sequence[Result], idle_share: float) -> str:
    share = max(median(result.shares()) for result in results)
    sooner = min(result.times_sooner(result.verdicts(Tool.GUARD)) for result in results)
    checks = [
        (f"CPU time within {MAX_CPU_SHARE:.0%} of the idle tool", f"{share:.1%}", share <= MAX_CPU_SHARE),
        (f"report {MIN_TIMES_SOONER}x sooner than rocprofv3", f"{sooner:,.0f}x", sooner >= MIN_TIMES_SOONER),
        (f"under {MAX_IDLE_SHARE:.1%} of a core when idle", f"{idle_share:.3%}", idle_share < MAX_IDLE_SHARE),
    ]
    rows = [[target, worst, "yes" if is_met else "NO"] for target, worst, is_met in checks]
    return _table("Targets", ["target", "worst case", "met"], rows)


def _spread(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def _by_case(title: str, columns: list[str], results: Sequence[Result], rows: Iterable[list[str]]) -> str:
    cases = ([f"{each.case.launches:,}", "on" if each.case.counts else "off"] for each in results)
    return _table(title, ["launches", "counters", *columns], list(map(list.__add__, cases, rows)))


def _table(title: str, columns: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"### {title}", "", *lines])
