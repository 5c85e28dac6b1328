"""Answers the native hook's questions: what becomes of a function's calls, and under which label."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Iterable
from inspect import CO_COROUTINE, CO_VARARGS, CO_VARKEYWORDS
from opcode import opmap
from types import BuiltinFunctionType, CodeType, FrameType, ModuleType
from typing import NamedTuple

from . import _library, _native
from ._options import Options

# As src/python/decision.rs reads them. From SHOW on, a treatment is SHOW plus the function's id.
OWN, SKIP, PRUNE, ASK_EACH_CALL, SHOW = range(1, 6)

# The guard keeps each label for good, so there is a limit to each kind.
MAX_FUNCTIONS = 1 << 16
MAX_ARGUMENT_LABELS = 1 << 14
MAX_VALUE_LENGTH = 40

SKIPPED_FUNCTIONS = re.compile(r"^<.*>$")
SKIPPED_FILES = re.compile(r"^<.*>$|(^|/)(encoder|decoder|threading)\.py$")
RETURNS = {opmap[name] for name in ["RETURN_VALUE", "RETURN_CONST"] if name in opmap}


class Function(NamedTuple):
    name: str
    qualified_name: str
    label: str
    file: str = ""
    line: int = 0
    is_region: bool = False
    annotations: tuple[int, int, int] | None = None


def define(function: Function) -> int:
    """Tells the guard of a function, and gives its id."""
    texts = map(_native.encode, [function.name, function.qualified_name, function.label, function.file])
    annotations = function.annotations and (ctypes.c_uint32 * 3)(*function.annotations)
    return int(_native.define(*texts, function.line, function.is_region, annotations))


class Catalog:
    """Gives ids to a bounded number of functions."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._ids: dict[Function, int] = {}

    def id_of(self, function: Function) -> int | None:
        known = self._ids.get(function)
        if known is not None or len(self._ids) >= self._limit:
            return known
        # Another thread may have defined it meanwhile, and all must use one id.
        return self._ids.setdefault(function, define(function))


class Decider:
    """The hook calls its public methods. An `on_` answer is a treatment above a bit for coroutines."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._functions = Catalog(MAX_FUNCTIONS)
        self._with_arguments = Catalog(MAX_ARGUMENT_LABELS)
        self._has_overflowed = False

    def on_code(self, code: CodeType) -> int:
        if code.co_filename.startswith(_library.PACKAGE + os.sep):
            return OWN << 1
        treatment = self._filter(code.co_name, code.co_filename)
        if treatment == SHOW:
            is_varied = "args" in self.options.labels and _parameters(code)
            treatment = ASK_EACH_CALL if is_varied else self._show(self._describe(code))
        return treatment << 1 | bool(code.co_flags & CO_COROUTINE)

    def on_call(self, frame: FrameType) -> int:
        code, values = frame.f_code, frame.f_locals
        shown = [
            f"{stars}{name}={_show_value(values[name])}"
            for stars, name in _parameters(code)
            if name in values
        ]
        varied = self._with_arguments.id_of(self._describe(code, f"({', '.join(shown)})"))
        return (self._show(self._describe(code, "(...)")) if varied is None else SHOW + varied) << 1

    def on_builtin(self, function: BuiltinFunctionType) -> int:
        name, owner = function.__name__, function.__self__
        # A method has no module, so it goes by its type's.
        kind = owner if isinstance(owner, (type, ModuleType)) else type(owner)
        module = str(function.__module__ or getattr(kind, "__module__", ""))
        treatment = self._filter(name, module)
        if treatment == SHOW:
            label = f"[{name}][{module}]" if "file" in self.options.labels else name
            annotations = (0, 0, 0) if self.options.annotate else None
            treatment = self._show(
                Function(name, function.__qualname__, label, module, annotations=annotations)
            )
        return treatment << 1

    def is_suspending(self, frame: FrameType) -> bool:
        return frame.f_code.co_code[frame.f_lasti] not in RETURNS

    def _filter(self, name: str, file: str) -> int:
        """Names come before files, and for each the order is restrict, include, exclude."""
        functions, modules = self.options.functions, self.options.modules
        if functions.restrict:
            return SHOW if _matches(functions.restrict, name) else SKIP
        if _matches(functions.include, name):
            return SHOW
        if SKIPPED_FUNCTIONS.search(name):
            return SKIP
        if _matches(functions.exclude, name):
            return PRUNE
        if modules.restrict:
            return SHOW if _matches(modules.restrict, file) else SKIP
        if _matches(modules.include, file):
            return SHOW
        return SKIP if _matches([SKIPPED_FILES, *modules.exclude], file) else SHOW

    def _describe(self, code: CodeType, arguments: str | None = None) -> Function:
        labels, name, file, line = self.options.labels, code.co_name, code.co_filename, code.co_firstlineno
        label = name + (arguments or "()") if "args" in labels else name
        at_line = f":{line}" if "line" in labels else ""
        if "file" in labels:
            label = f"[{label}][{file if self.options.full_filepath else os.path.basename(file)}{at_line}]"
        else:
            label += at_line
        annotations = (
            (code.co_argcount, code.co_nlocals, code.co_stacksize) if self.options.annotate else None
        )
        return Function(name, getattr(code, "co_qualname", name), label, file, line, annotations=annotations)

    def _show(self, function: Function) -> int:
        known = self._functions.id_of(function)
        if known is None and not self._has_overflowed:
            self._has_overflowed = True
            _native.missed_calls(f"the program has more than {MAX_FUNCTIONS} functions".encode())
        return SKIP if known is None else SHOW + known


def _matches(patterns: Iterable[re.Pattern[str]], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _parameters(code: CodeType) -> list[tuple[str, str]]:
    """Each parameter's stars and name."""
    stars = [""] * (code.co_argcount + code.co_kwonlyargcount)
    stars += [mark for mark, flag in [("*", CO_VARARGS), ("**", CO_VARKEYWORDS)] if code.co_flags & flag]
    return list(zip(stars, code.co_varnames))


def _show_value(value: object) -> str:
    """Runs none of the program's code: the repr of a GPU array would copy it to the host, and sync."""
    if type(value) is str or type(value) is bytes:
        return repr(value[:MAX_VALUE_LENGTH]) + ("..." if len(value) > MAX_VALUE_LENGTH else "")
    is_short_int = type(value) is int and value.bit_length() <= 128
    if is_short_int or value is None or type(value) is bool or type(value) is float:
        return repr(value)
    return f"<{type(value).__name__}>"
