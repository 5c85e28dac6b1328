"""Sets up a script or module to run as the interpreter itself would run it."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
from types import CodeType, ModuleType, TracebackType

from . import _library


def prepare_script(parser: argparse.ArgumentParser, command: list[str], main: ModuleType) -> CodeType:
    path = os.path.abspath(command[0])
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        parser.error(f"cannot read {command[0]}: {error.strerror}")
    main.__file__, sys.argv = path, command
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    return compile(source, path, "exec", dont_inherit=True)


def prepare_module(parser: argparse.ArgumentParser, command: list[str], main: ModuleType) -> CodeType:
    name, *arguments = command[1:]
    try:
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
    except (ImportError, ValueError) as error:
        parser.error(f"cannot find module {name}: {error}")
    get_code = getattr(spec.loader, "get_code", None) if spec else None
    code: CodeType | None = get_code(spec.name) if spec and get_code else None
    if not spec or not code:
        parser.error(f"no module {name} that can be run")
    vars(main).update(__file__=spec.origin, __spec__=spec, __package__=spec.parent, __loader__=spec.loader)
    sys.argv = [spec.origin or name, *arguments]
    return code


def hide_own_frames() -> None:
    """Has the interpreter print the coming exception as it would without the guard."""
    report = sys.excepthook

    def report_trimmed(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        while trace and trace.tb_frame.f_globals.get("__name__") == "runpy":
            trace = trace.tb_next
        while trace and trace.tb_frame.f_code.co_filename.startswith(_library.PACKAGE + os.sep):
            trace = trace.tb_next
        report(kind, error.with_traceback(trace), trace)

    sys.excepthook = report_trimmed
