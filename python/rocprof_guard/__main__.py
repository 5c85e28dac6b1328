"""python -m rocprof_guard [options] -- script.py [arguments]"""

from __future__ import annotations

import argparse
import atexit
import builtins
import os
import sys
from types import ModuleType
from typing import Any

from . import __version__, _hook, _native, _options, _tree, load_rules, noprofile, profile
from ._script import hide_own_frames, prepare_module, prepare_script

USAGE = """python -m rocprof_guard [options] -- script.py [arguments]
       python -m rocprof_guard [options] -- -m module [arguments]"""
EXPORTS = ("timemory", "perfetto", "rocpd", "csv", "json")
TRUE, FALSE = ("1", "true", "yes", "on", "y", "t"), ("0", "false", "no", "off", "n", "f")
FILTERS = [
    ("-R", "--function-restrict", "keep only functions whose names match"),
    ("-I", "--function-include", "keep these functions, whatever else would drop them"),
    ("-E", "--function-exclude", "drop these functions, with all that they call"),
    ("-MR", "--module-restrict", "keep only functions whose file paths match"),
    ("-MI", "--module-include", "keep the functions of these files, whatever -ME says"),
    ("-ME", "--module-exclude", "drop the functions of these files, but not what they call"),
]


def boolean(text: str) -> bool:
    if text.lower() not in TRUE + FALSE:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false; put -- before the script")
    return text.lower() in TRUE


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
