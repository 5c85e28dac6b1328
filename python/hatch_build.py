"""Builds the library, its shim and the command with cargo, and puts them in the wheel."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "librocprof_guard.so"
SHIM = "librocprof_guard_shim.so"
COMMAND = "rocprof-guard"


def cargo(root: str, *arguments: str) -> dict[str, str]:
    """The paths of what was built, by file name."""
    if not shutil.which("cargo"):
        raise RuntimeError("building rocprof-guard needs cargo and a C compiler; see https://rustup.rs")
    flags = ["--locked", "--no-default-features", "--message-format=json-render-diagnostics"]
    output = subprocess.check_output(["cargo", *arguments, *flags], cwd=root)
    messages = [json.loads(line) for line in output.splitlines()]
    paths = [path for message in messages for path in message.get("filenames", [])]
    paths += [
        str(path)
        for message in messages
        if "out_dir" in message
        for path in Path(message["out_dir"]).glob(SHIM)
    ]
    return {Path(path).name: path for path in paths}


class CargoHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("an editable install is not offered; see Python in docs/contributing.md")
        profile = os.environ.get("WHEEL_CARGO_PROFILE", "release")
        # The command finds the library in the package, so it need not carry a copy.
        built = cargo(self.root, "build", f"--profile={profile}", "--features=command")
        if profile == "release":
            built |= cargo(self.root, "rustc", "--profile=library", "--lib", "--crate-type=cdylib")
        for name in LIBRARY, SHIM:
            build_data["force_include"][built[name]] = f"rocprof_guard/{name}"
        build_data["shared_scripts"][built[COMMAND]] = COMMAND
        # The library links to no libpython, so one wheel serves every version.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False
