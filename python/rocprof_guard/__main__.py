"""python -m rocprof_guard [options] -- script.py [arguments]"""

from __future__ import annotations

import argparse
import atexit
import builtins
import importlib.util
import os
import sys
from types import CodeType, ModuleType, TracebackType
from typing import Any

from . import __version__, _hook, _library, _native, _options, _tree, load_rules, noprofile, profile

USAGE = """python -m rocprof_guard [options] -- script.py [arguments]
       python -m rocprof_guard [options] -- -m module [arguments]"""
EXPORTS = ("timemory", "perfetto", "rocpd", "csv", "json")
FILTERS = [
    ("-R", "--function-restrict", "keep only functions whose names match"),
    ("-I", "--function-include", "keep these functions, whatever else would drop them"),
    ("-E", "--function-exclude", "drop these functions, with all that they call"),
    ("-MR", "--module-restrict", "keep only functions whose file paths match"),
    ("-MI", "--module-include", "keep the functions of these files, whatever -ME says"),
    ("-ME", "--module-exclude", "drop the functions of these files, but not what they call"),
]


def boolean(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "y", "t", "0", "false", "no", "off", "n", "f"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false; put -- before the script")
    return text.lower() in ("1", "true", "yes", "on", "y", "t")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m rocprof_guard",
        usage=USAGE,
        description="Runs a Python program under the guard, and records its calls and their GPU work.",
        epilog="The exit status is the program's. If that is 0, it is 86 for fail and 87 for inconclusive.",
        allow_abbrev=False,
    )
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    switch: dict[str, Any] = {
        "nargs": "?",
        "type": boolean,
        "const": True,
        "default": False,
        "metavar": "BOOL",
    }
    add = parser.add_argument
    add("--version", action="version", version=f"rocprof-guard {__version__}")
    add("--rules", metavar="FILE", help="the rules file")
    add("-o", "--output", metavar="DIR", help="the folder for the report and exports")
    add("--export", metavar="FORMAT", help=f"any of {', '.join(EXPORTS)}", **many)
    add("--tree", action="store_true", help="print the call tree on stderr at the end")
    add("-b", "--builtin", action="store_true", help="record only the code under `profile`")
    add("--label", choices=_options.LABELS, help="what a label shows beside the name", **many)
    add("-F", "--full-filepath", help="label with whole paths", **switch)
    add("--trace-c", help="record calls of built-in functions too", **switch)
    add("-a", "--annotate-trace", dest="annotate", help="export each call's file, line and more", **switch)
    for short, long, meaning in FILTERS:
        add(short, long, metavar="REGEX", help=meaning, **many)
    return parser


def parse(parser: argparse.ArgumentParser, words: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The options, and the program with its arguments."""
    if words and not words[0].startswith("-"):
        own, command = [], words
    elif "--" in words:
        own, command = words[: words.index("--")], words[words.index("--") + 1 :]
    else:
        own, command = words, []
    options, strays = parser.parse_known_args(own)
    if strays and (command or strays[0].startswith("-")):
        parser.error(f"unknown option {strays[0]}")
    if not command or command == ["-m"]:
        parser.error("name a script after --")
    return vars(options), command


def pass_settings(parser: argparse.ArgumentParser, options: dict[str, Any]) -> None:
    """The guard reads variables, and so do those of the program's child processes."""
    rules, output, export = options.pop("rules"), options.pop("output"), options.pop("export")
    if os.environ.get("ROCPROF_GUARD_SUPERVISED") and (rules or output):
        parser.error("under `rocprof-guard run`, give --rules and --output to that command")
    for key, path in [("RULES", rules), ("OUTPUT", output)]:
        if path:
            os.environ[f"ROCPROF_GUARD_{key}"] = os.path.abspath(path)
    if export:
        os.environ["ROCPROF_GUARD_EXPORT"] = ",".join(export)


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


def print_tree(process: int) -> None:
    if os.getpid() == process:
        print(_tree.table(_tree.call_tree()), file=sys.stderr)


def main(words: list[str]) -> None:
    parser = make_parser()
    options, command = parse(parser, words)
    pass_settings(parser, options)
    only_under_profile, wants_tree = options.pop("builtin"), options.pop("tree")
    try:
        _options.configure(**options)
    except ValueError as error:
        parser.error(str(error))
    _hook.start()
    if _native.has_contracts():
        # Without this, a run in which no contract met any evidence would keep its status of 0.
        load_rules("require_gpu_work = true")

    program = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    vars(builtins).update(profile=profile, trace=profile, noprofile=noprofile, notrace=noprofile)
    try:
        code = (prepare_module if command[0] == "-m" else prepare_script)(parser, command, program)
        sys.modules["__main__"] = program
        if wants_tree:
            atexit.register(print_tree, os.getpid())
        if only_under_profile:
            exec(code, vars(program))
        else:
            with profile:
                exec(code, vars(program))
    except BaseException:
        hide_own_frames()
        raise


if __name__ == "__main__":
    main(sys.argv[1:])
