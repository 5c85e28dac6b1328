"""Which calls are recorded, and how they are labelled."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

LABELS = ("args", "file", "line")


class Filter(NamedTuple):
    """Regular expressions that are searched for in a name."""

    restrict: tuple[re.Pattern[str], ...] = ()
    include: tuple[re.Pattern[str], ...] = ()
    exclude: tuple[re.Pattern[str], ...] = ()


class Options(NamedTuple):
    labels: frozenset[str] = frozenset()
    full_filepath: bool = False
    trace_c: bool = False
    annotate: bool = False
    functions: Filter = Filter()
    modules: Filter = Filter()


_options = Options()
_are_settled = False


def settle() -> Options:
    """The options, which cannot change from here on, since code objects remember what they decided."""
    global _are_settled
    _are_settled = True
    return _options


def configure(
    *,
    label: Iterable[str] = (),
    full_filepath: bool = False,
    trace_c: bool = False,
    annotate: bool = False,
    function_restrict: Iterable[str] = (),
    function_include: Iterable[str] = (),
    function_exclude: Iterable[str] = (),
    module_restrict: Iterable[str] = (),
    module_include: Iterable[str] = (),
    module_exclude: Iterable[str] = (),
) -> None:
    """Sets the options that ``python -m rocprof_guard`` has. It must come before any profile or region."""
    global _options
    if _are_settled:
        raise RuntimeError(
            "configure() must come before the first profile, noprofile or region; "
            "under `python -m rocprof_guard`, use that command's options"
        )
    labels = frozenset(_each(label))
    if unknown := labels.difference(LABELS):
        raise ValueError(f"unknown label {min(unknown)!r}; choose from {', '.join(LABELS)}")
    functions = Filter(*map(_compile, [function_restrict, function_include, function_exclude]))
    modules = Filter(*map(_compile, [module_restrict, module_include, module_exclude]))
    _options = Options(labels, full_filepath, trace_c, annotate, functions, modules)


def _each(texts: Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


def _compile(patterns: Iterable[str]) -> tuple[re.Pattern[str], ...]:
    try:
        return tuple(re.compile(pattern) for pattern in _each(patterns))
    except re.error as error:
        raise ValueError(f"{error.pattern!r} is not a regular expression: {error}") from None
