"""Finds ROCm and the GPU, and builds what the benchmark runs. docs/contributing.md has the variables."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")).resolve()


class BenchmarkError(Exception):
    """Something is missing, or a run went wrong, so there is no figure to give."""


@dataclass(frozen=True)
class Rig:
    rocm: Path
    wrapper: list[str]
    """The command that runs its arguments on a virtual GPU. It is empty for a physical one."""
    guard: Path
    programs: Path


def prepare(library: Path | None) -> Rig:
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm")).resolve()
    wrapper = os.environ.get("REAL_SDK_WRAPPER")
    for path in (rocm / "include/rocprofiler-sdk/rocprofiler.h", rocm / "bin/rocprofv3", library):
        if path and not path.exists():
            raise BenchmarkError(f"{path} does not exist")
    if not wrapper and not Path("/dev/kfd").exists():
        raise BenchmarkError("there is no GPU, and REAL_SDK_WRAPPER is not set")
    if not importlib.util.find_spec("pandas"):
        raise BenchmarkError(f"{sys.executable} has no pandas, which checks rocprofv3's files")
    guard = library.resolve() if library else _build_guard()
    return Rig(rocm, [os.path.abspath(wrapper)] if wrapper else [], guard, _build_programs(rocm))


def _build_guard() -> Path:
    _build(
        PROJECT,
        "cargo",
        "rustc",
        "--profile=library",
        "--lib",
        "--crate-type=cdylib",
        "--no-default-features",
    )
    return TARGET / "library/librocprof_guard.so"


def _build_programs(rocm: Path) -> Path:
    out = TARGET / "side_by_side" / os.environ.get("GPU_ARCH", "native")
    out.mkdir(parents=True, exist_ok=True)
    prebuilt = os.environ.get("REAL_SDK_SCENES")
    kernels = Path(prebuilt or out).resolve() / "kernels.o"
    make = ("make", "--silent", f"OUT={out}", f"ROCM_PATH={rocm}")
    if not prebuilt:
        _build(PROJECT / "examples/scenes", *make, str(kernels))
    _build(HERE, *make, f"KERNELS={kernels}")
    return out


def _build(folder: Path, *command: str) -> None:
    if subprocess.run(command, cwd=folder, stdout=sys.stderr, check=False).returncode != 0:
        raise BenchmarkError(f"`{' '.join(command)}` failed")
