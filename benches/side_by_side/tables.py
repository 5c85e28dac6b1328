"""The results as Markdown. A cell is a median, with the lowest and highest value in brackets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from pairs import Estimate, Pair, estimate
from runs import Case, Loading, Run, Tool

MAX_CPU_SHARE = 0.03
MAX_CALLS_SHARE = 0.25
MIN_TIMES_SOONER = 100
MAX_IDLE_SHARE = 0.001


@dataclass
class Result:
    case: Case
    runs: dict[Tool, list[Run]] = field(default_factory=lambda: defaultdict(list))
    crashes: Counter[Tool] = field(default_factory=Counter)
    pairs: list[Pair] = field(default_factory=list)
    """The idle tool and the guard."""
    call_pairs: list[Pair] = field(default_factory=list)
    """No tool and the guard with calls only."""

    def cpu(self, tool: Tool) -> list[float]:
        return [run.cpu_s for run in self.runs[tool]]

    def verdicts(self, tool: Tool) -> list[float]:
        return [run.verdict_s for run in self.runs[tool] if run.verdict_s is not None]

    def last_reports(self) -> list[float]:
        return [run.last_report_s for run in self.runs[Tool.GUARD] if run.last_report_s is not None]

    def added_share(self) -> Estimate:
        return estimate(pair.added_share for pair in self.pairs)

    def times_sooner(self, delays: Sequence[float]) -> float:
        return median(self.verdicts(Tool.ROCPROFV3)) / median(delays)


def cpu_time(results: Sequence[Result]) -> str:
    rows = (
        [str(len(each.runs[Tool.NONE])), *(_spread(each.cpu(tool), ".2f") for tool in Tool)]
        for each in results
    )
    return _by_case("CPU seconds of the whole run", ["rounds", *(tool.value for tool in Tool)], results, rows)


def added_time(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        sdk = median(result.cpu(Tool.IDLE)) - median(result.cpu(Tool.NONE))
        guard = estimate(pair.added_ms for pair in result.pairs)
        return [f"{sdk * 1e3:,.0f}", str(len(result.pairs)), f"{guard:,.0f}", f"{result.added_share():+.1%}"]

    columns = ["SDK: idle tool over no tool", "pairs", "guard over idle tool", "as a share"]
    return _by_case("CPU milliseconds added, with 95% intervals", columns, results, map(row, results))


def start_cost(starts: Mapping[Loading, Sequence[Pair]]) -> str:
    rows = [[way.value, f"{estimate(pair.added_ms for pair in pairs):.1f}"] for way, pairs in starts.items()]
    title = "CPU milliseconds added to one launch, with 95% intervals"
    return _table(title, ["loaded", "guard over idle tool"], rows)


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


def mishaps(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        wrong_files = sum(run.has_wrong_file for run in result.runs[Tool.ROCPROFV3])
        return [*(str(result.crashes[tool]) for tool in Tool), str(wrong_files)]

    columns = [*(tool.value for tool in Tool), "rocprofv3's files that failed the check"]
    return _by_case("Runs that a signal ended, made again", columns, results, map(row, results))


def idleness(shares: Mapping[Tool, tuple[float, float]]) -> str:
    rows = [
        [tool.value, f"{whole:.3%}", f"{own:.3%}" if tool is Tool.GUARD else ""]
        for tool, (whole, own) in shares.items()
    ]
    return _table("Share of a core while the program is idle", ["tool", "process", "guard's thread"], rows)


def targets(results: Sequence[Result], idle_share: float) -> str:
    def answer(is_met: bool) -> str:
        return "yes" if is_met else "NO"

    def cpu_row(what: str, case: Case, pairs: Sequence[Pair], most: float) -> list[str]:
        share = estimate(pair.added_share for pair in pairs)
        met = "unclear" if share.low <= most < share.high else answer(share.high <= most)
        launches = f"{case.launches:,} {'counted ' if case.counts else ''}launches"
        return [f"{what}: at most {most:+.0%} CPU time, {launches}, {len(pairs)} pairs", f"{share:+.1%}", met]

    sooner = min(result.times_sooner(result.verdicts(Tool.GUARD)) for result in results)
    rows = [
        *(cpu_row("guard over idle tool", each.case, each.pairs, MAX_CPU_SHARE) for each in results),
        *(
            cpu_row("calls only over no tool", each.case, each.call_pairs, MAX_CALLS_SHARE)
            for each in results
            if not each.case.counts
        ),
        [
            f"report {MIN_TIMES_SOONER}x sooner, at worst",
            f"{sooner:,.0f}x",
            answer(sooner >= MIN_TIMES_SOONER),
        ],
        [
            f"under {MAX_IDLE_SHARE:.1%} of a core, idle",
            f"{idle_share:.3%}",
            answer(idle_share < MAX_IDLE_SHARE),
        ],
    ]
    return _table("Targets", ["target", "figure", "met"], rows)


def _spread(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def _by_case(title: str, columns: list[str], results: Sequence[Result], rows: Iterable[list[str]]) -> str:
    cases = ([f"{each.case.launches:,}", "on" if each.case.counts else "off"] for each in results)
    return _table(title, ["launches", "counters", *columns], list(map(list.__add__, cases, rows)))


def _table(title: str, columns: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"### {title}", "", *lines])
