"""One run of the workload under each tool. If the guard misses a launch, that is an error, not a figure."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from process import Arrivals, Process, cpu_by_thread
from rig import HERE, BenchmarkError, Rig

COUNTER = "SQ_WAVES"
GUARD_THREAD = "rocprof-guard"
# Long enough for the guard's naps to have grown to their full length.
SETTLE_S = 1
# Of validate.py. rocprofv3 can lose rows in a long counted run, and that verdict takes as long as a pass.
WRONG_FILE = 3


class Tool(Enum):
    NONE = "no tool"
    IDLE = "idle tool"
    GUARD = "guard"
    CALLS = "calls only"
    CALLBACKS = "empty callbacks on HIP calls"
    BUFFERED = "buffered dispatch records"
    ROCPROFV3 = "rocprofv3 + pandas"


GUARDS = (Tool.GUARD, Tool.CALLS)


class Loading(Enum):
    """How ROCP_TOOL_LIBRARIES gives a tool. Given a path, SDK 1.0 parses the whole file first."""

    PATH = "by path"
    NAME = "by name"


@dataclass(frozen=True)
class Case:
    launches: int
    counts: bool


@dataclass(frozen=True)
class Run:
    """Delays count from the end of the last kernel."""

    cpu_s: float
    peak_mb: float
    end_s: float
    verdict_s: float | None = None
    last_report_s: float | None = None
    has_wrong_file: bool = False


class Runner:
    def __init__(self, rig: Rig, case: Case, folder: Path, loading: Loading = Loading.PATH) -> None:
        self._rig, self._case, self._folder, self._loading = rig, case, folder, loading
        self._out = folder / "out"
        self._subscriptions = folder / "subscriptions"
        counters = f"counters = ['{COUNTER}']\n" if case.counts else ""
        for tool, settings in ((Tool.GUARD, counters), (Tool.CALLS, "trace_dispatches = false\n")):
            self._rules(tool).write_text(f"{settings}[[contract]]\nlaunches = {case.launches}\n")
        self._list_subscriptions(counters)

    def run(self, tool: Tool) -> Run:
        shutil.rmtree(self._out, ignore_errors=True)
        self._out.mkdir()
        with closing(Arrivals(self._out)) as arrivals:
            process = self._start(tool)
            process.release()
            _, last_kernel = process.await_last_kernel()
            written = [at - last_kernel for at in process.watch(arrivals)]
        ending = process.wait()
        end_s = ending.at - last_kernel
        if tool in GUARDS:
            self._check_report(tool)
            # With no finding, the guard writes nothing before the program begins to exit.
            return Run(ending.cpu_s, ending.peak_mb, end_s, written[0], written[-1])
        if tool is Tool.ROCPROFV3:
            table = self._out / f"run_{'counter_collection' if self._case.counts else 'kernel_trace'}.csv"
            command = (sys.executable, HERE / "validate.py", table, str(self._case.launches))
            check = Process(command, {}, self._folder).wait(expected=(0, WRONG_FILE))
            peak_mb = max(ending.peak_mb, check.peak_mb)
            cpu_s, verdict_s = ending.cpu_s + check.cpu_s, check.at - last_kernel
            return Run(cpu_s, peak_mb, end_s, verdict_s, has_wrong_file=check.status == WRONG_FILE)
        return Run(ending.cpu_s, ending.peak_mb, end_s)

    def idle_shares(self, tool: Tool, seconds: float) -> tuple[float, float]:
        """The share of a core that the process, and the guard's thread in it, take after the last kernel."""
        process = self._start(tool)
        pid, _ = process.await_last_kernel()
        time.sleep(SETTLE_S)
        before = cpu_by_thread(pid)
        time.sleep(seconds)
        change = cpu_by_thread(pid) + [(name, -cpu) for name, cpu in before]
        process.wait()
        own = [cpu for name, cpu in change if name == GUARD_THREAD]
        if tool is Tool.GUARD and not own:
            raise BenchmarkError(f"the process has no thread named {GUARD_THREAD}")
        return sum(cpu for _, cpu in change) / seconds, sum(own) / seconds

    def _start(self, tool: Tool) -> Process:
        command: list[str | Path] = [*self._rig.wrapper]
        variables = self._settings(tool)
        if tool is Tool.ROCPROFV3:
            command += [self._rig.rocm / "bin/rocprofv3", "--output-format", "csv", "-d", self._out]
            command += ["-o", "run", *(["--pmc", COUNTER] if self._case.counts else ["--kernel-trace"]), "--"]
        elif tool is not Tool.NONE:
            variables |= self._loader_settings(self._library(tool))
        command += [self._rig.programs / "workload", str(self._case.launches)]
        return Process(command, variables, self._folder)

    def _list_subscriptions(self, rules: str) -> None:
        """A short run shows what the idle tool must subscribe to, and warms the file cache."""
        (self._folder / "short.toml").write_text(rules)
        variables = {
            **self._settings(Tool.GUARD),
            "ROCPROF_GUARD_RULES": self._folder / "short.toml",
            "ROCP_TOOL_LIBRARIES": self._rig.programs / "liblister.so",
            "LISTED_TOOL": self._rig.guard,
            "LISTED_SUBSCRIPTIONS": self._subscriptions,
        }
        Process(
            [*self._rig.wrapper, self._rig.programs / "workload-listed", "1"], variables, self._folder
        ).wait()

    def _rules(self, tool: Tool) -> Path:
        return self._folder / f"{tool.name}.toml"

    def _library(self, tool: Tool) -> Path:
        return self._rig.guard if tool in GUARDS else self._rig.programs / "libidle.so"

    def _loader_settings(self, library: Path) -> dict[str, str | Path]:
        if self._loading is Loading.PATH:
            return {"ROCP_TOOL_LIBRARIES": library}
        folders = filter(None, (str(library.parent), os.environ.get("LD_LIBRARY_PATH")))
        return {"ROCP_TOOL_LIBRARIES": library.name, "LD_LIBRARY_PATH": ":".join(folders)}

    def _settings(self, tool: Tool) -> dict[str, str | Path]:
        settings: dict[str, str | Path] = {"ROCM_PATH": self._rig.rocm}
        if tool in GUARDS:
            settings |= {"ROCPROF_GUARD_RULES": self._rules(tool), "ROCPROF_GUARD_OUTPUT": self._out}
        if tool is Tool.CALLBACKS:
            settings["IDLE_HIP_CALLS"] = "1"
        if tool is Tool.BUFFERED:
            settings["IDLE_BUFFERED"] = "1"
        if tool is Tool.IDLE:
            settings["IDLE_SUBSCRIPTIONS"] = self._subscriptions
            settings |= {"IDLE_COUNTER": COUNTER} if self._case.counts else {}
        return settings

    def _check_report(self, tool: Tool) -> None:
        reports = [json.loads(path.read_text()) for path in self._out.glob("*.guard.json")]
        seen = [(each["verdict"], each["totals"]["completed"], each["totals"]["counted"]) for each in reports]
        traced = self._case.launches if tool is Tool.GUARD else 0
        wanted = ("pass", traced, traced if self._case.counts else 0)
        if seen != [wanted] or reports[0]["findings"]:
            raise BenchmarkError(f"the guard should report {wanted} and no finding, and reported {reports}")
