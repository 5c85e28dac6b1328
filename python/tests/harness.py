"""Runs Python programs in a folder of their own, since a process has one guard and one call tree."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
# OTHER_PYTHONS has the paths of more interpreters to try, with colons between them.
INTERPRETERS = [sys.executable, *filter(None, os.environ.get("OTHER_PYTHONS", "").split(":"))]
LIBRARY = "librocprof_guard.so"


@dataclass
class Build:
    site: Path
    library: Path
    command: Path
    simulator: Path

    @property
    def hip(self):
        return self.simulator / "lib/librocprof_sim.so"


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(("ROCP", "SIM_", "PYT"))}


def line_of(path, text):
    (number,) = [number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str
    out: Path

    def exits(self, status):
        assert self.status == status, self.stdout + self.stderr
        return self

    def output(self, suffix):
        (path,) = self.out.glob(f"*{suffix}")
        return path

    def report(self):
        return json.loads(self.output(".guard.json").read_text())

    def findings(self):
        return json.loads((self.out / "summary.json").read_text())["findings"]

    def rules(self):
        return [finding["rule"] for finding in self.report()["findings"]]

    def tree(self, thread=0):
        """A line for each node, such as `  fib 5`."""
        nodes = [node for node in self.report()["call_tree"] if node["thread"] == thread]
        return [f"{'  ' * node['depth']}{node['label']} {node['count']}" for node in nodes]


class Sandbox:
    time_limit = 120

    def __init__(self, build, folder):
        self.build, self.folder = build, folder
        self.env = clean_environment() | {"PYTHONPATH": str(build.site), "SIMULATED_HIP": str(build.hip)}

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def rules(self, text):
        self.env["ROCPROF_GUARD_RULES"] = str(self.write("guard.toml", text))

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=self.time_limit
        )
        return Ran(done.returncode, done.stdout, done.stderr, self.folder / "out")

    def python(self, source, *arguments):
        """Under the plain interpreter."""
        self.env["ROCPROF_GUARD_OUTPUT"] = "out"
        return self.run(sys.executable, self._script(source), *arguments)

    def guard(self, source, options="", *arguments):
        """Under `python -m rocprof_guard`."""
        command = [sys.executable, "-m", "rocprof_guard", "--output", "out", *options.split()]
        return self.run(*command, "--", self._script(source), *arguments)

    def supervised(self, source, *options, python=sys.executable):
        """Under plain `rocprof-guard run`."""
        return self.run(*self.launcher(*options), python, self._script(source))

    def launcher(self, *options):
        return [self.build.command, "run", "-o", "out", *options, "--"]

    def pytest(self, source, *options, launcher=()):
        self.write("test_it.py", source)
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_rocprof_guard"}
        return self.run(*launcher, sys.executable, "-m", "pytest", "-q", "-rA", "--strict-markers", *options)

    def _script(self, source):
        return source if isinstance(source, Path) else self.write("main.py", source)
