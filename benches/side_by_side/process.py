"""Runs one program, and tells what it cost and when it wrote its files."""

from __future__ import annotations

import ctypes
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rig import BenchmarkError

TIME_LIMIT_S = 600
IN_MOVED_TO = 0x80
# The caller's own tools and rules would be measured too.
HIDDEN_VARIABLES = ("ROCP_TOOL_", "ROCPROF_")


class CrashError(BenchmarkError):
    """A signal ended the program."""


@dataclass(frozen=True)
class Ending:
    cpu_s: float
    peak_mb: float
    at: float
    status: int


class Process:
    """All times are seconds of the monotonic clock. The program's input stays open until `release`."""

    def __init__(
        self, command: Sequence[str | Path], variables: Mapping[str, str | Path], folder: Path
    ) -> None:
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(HIDDEN_VARIABLES)}
        self._command = " ".join(map(str, command))
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - `wait` closes it.
        self._child = subprocess.Popen(
            command,
            env={**inherited, **variables},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        # rocprofv3 can hang in its own handler of any other signal.
        self._timer = threading.Timer(TIME_LIMIT_S, os.kill, (self._child.pid, signal.SIGKILL))
        self._timer.daemon = True
        self._timer.start()

    def release(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()

    def await_last_kernel(self) -> tuple[int, float]:
        """The workload's process id, and when its last kernel had ended."""
        for line in self._child.stdout or ():
            if line.startswith(b"finished "):
                _, pid, nanoseconds = line.split()
                return int(pid), int(nanoseconds) / 1e9
        self.wait()
        raise BenchmarkError(f"`{self._command}` ended before its work")

    def watch(self, arrivals: Arrivals) -> list[float]:
        """When files arrived, from now until the program ends."""
        assert self._child.stdout
        times = []
        while True:
            ready, _, _ = select.select([arrivals, self._child.stdout], [], [])
            if arrivals in ready:
                times.append(time.monotonic())
                arrivals.clear()
            elif not os.read(self._child.stdout.fileno(), 4096):
                return times

    def wait(self, expected: Sequence[int] = (0,)) -> Ending:
        self.release()
        _, status, usage = os.wait4(self._child.pid, 0)
        self._child.returncode = status = os.waitstatus_to_exitcode(status)
        ending = Ending(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.monotonic(), status)
        self._timer.cancel()
        with self._log as log:
            if status not in expected:
                log.seek(0)
                kind = CrashError if status < 0 else BenchmarkError
                raise kind(f"`{self._command}` ended with {status}:\n{log.read()}")
        return ending


class Arrivals:
    """Becomes readable when a file is renamed into a folder. File times are too coarse for this."""

    def __init__(self, folder: Path) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = libc.inotify_init1(os.O_CLOEXEC)
        if libc.inotify_add_watch(self._descriptor, bytes(folder), IN_MOVED_TO) < 0:
            raise BenchmarkError(f"cannot watch {folder}: {os.strerror(ctypes.get_errno())}")

    def fileno(self) -> int:
        return self._descriptor

    def clear(self) -> None:
        os.read(self._descriptor, 4096)

    def close(self) -> None:
        os.close(self._descriptor)


def cpu_by_thread(pid: int) -> list[tuple[str, float]]:
    """The name of each thread, and the seconds that it has run."""
    return [
        ((task / "comm").read_text().strip(), int((task / "schedstat").read_text().split()[0]) / 1e9)
        for task in Path(f"/proc/{pid}/task").iterdir()
    ]
