"""Writes Python values as TOML, so that the library's one parser validates contracts from Python too."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from datetime import timedelta
from numbers import Integral, Real


def document(table: Mapping[str, object]) -> str:
    """A key whose value is None is left out."""
    return "\n".join(_pairs(table))


def _pairs(table: Mapping[str, object]) -> list[str]:
    return [f"{_value(str(key))} = {_value(value)}" for key, value in table.items() if value is not None]


def _value(value: object) -> str:
    if isinstance(value, (str, bool)):
        # JSON's escapes are TOML's too, but it leaves this one character bare.
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(value, timedelta):
        return repr(value.total_seconds())
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return f"[{', '.join(map(_value, value))}]"
    raise TypeError(f"a contract holds numbers, strings, lists and dicts, not {value!r}")
