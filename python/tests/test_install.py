"""What `pip install` gives, used from outside the checkout."""

import shutil
import subprocess
import venv
from pathlib import Path

import pytest
from harness import PROJECT

USE = """
    import pathlib, rocprof_guard, gpu
    with rocprof_guard.expect(launches=2): gpu.launch(2)
    include = pathlib.Path(rocprof_guard.get_include())
    assert all(path.is_file() for path in [include / "rocprof_guard.h", include / "../py.typed"])
    assert (include / "rocprof_guard.hpp").is_file()
    assert (include / "../librocprof_guard_shim.so").is_file()
    print(rocprof_guard.get_library())
"""


def git_url(box):
    """A repository of the files as they are now, so that the shared target folder gets no older code."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    if not (PROJECT / ".git").exists():
        pytest.skip("this is no git checkout")
    copy = box.folder / "repository"
    for name in subprocess.check_output(listing, cwd=PROJECT, text=True).split("\0"):
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ["init", "add .", "commit --no-gpg-sign --no-verify -m files"]:
        box.run(*git, *words.split()).exits(0)
    return f"git+{copy.as_uri()}"


def test_pip_installs_the_package_the_library_the_headers_and_the_command(box):
    hatchling = pytest.importorskip("hatchling")
    box.time_limit = 900
    box.env.setdefault("CARGO_TARGET_DIR", str(PROJECT / "target"))
    box.env |= {"WHEEL_CARGO_PROFILE": "dev", "PYTHONPATH": str(Path(hatchling.__file__).parents[1])}
    fresh = box.folder / "venv"
    venv.create(fresh, symlinks=True)
    python, command = fresh / "bin/python", fresh / "bin/rocprof-guard"
    # pip and the backend are borrowed, so that the test needs no index.
    pip = [python, "-m", "pip"]
    # These are the two halves of `pip install URL`, so one build tests both ways to install.
    box.run(*pip, "wheel", "--no-index", "--no-build-isolation", git_url(box)).exits(0)
    (wheel,) = box.folder.glob("rocprof_guard-*-py3-none-linux_*.whl")
    box.run(*pip, "install", "--no-index", "--ignore-installed", wheel).exits(0)

    del box.env["PYTHONPATH"]
    shutil.copy(box.build.site / "gpu.py", box.folder)
    library = box.run(python, "-m", "rocprof_guard", "--", box.write("use.py", USE)).exits(0).stdout
    assert library.startswith(str(fresh))
    assert box.run(command, "--print-library").exits(0).stdout == library
    box.run(command, "run", "--rocm-path", box.build.simulator, "--", python, "use.py").exits(0)
    box.run(python, PROJECT / "python/benches/calls.py", "--help").exits(0)
    plugins = box.run("sh", "-c", "cat venv/lib/*/site-packages/rocprof_guard-*/entry_points.txt").stdout
    assert "[pytest11]" in plugins and list(fresh.glob("lib/*/site-packages/pytest_rocprof_guard.py"))
