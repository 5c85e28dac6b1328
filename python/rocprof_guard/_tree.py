"""The call tree, as the report has it."""

from __future__ import annotations

import json
from dataclasses import dataclass

from . import _native
from ._blocks import unrecorded


@dataclass(frozen=True)
class CallNode:
    """The calls of one label under one parent. The GPU work includes that of all nodes below."""

    label: str
    thread: int
    depth: int
    count: int
    launches: int
    copies: int
    syncs: int


@unrecorded
def call_tree() -> list[CallNode]:
    """The tree so far, each node before its children."""
    return [CallNode(**node) for node in json.loads(_native.call_tree())]


def table(tree: list[CallNode]) -> str:
    def row(node: CallNode) -> str:
        label = node.label if node.label.isprintable() else ascii(node.label)
        numbers = [node.count, node.launches, node.copies, node.syncs, node.thread]
        return "".join(f"{number:>10}" for number in numbers) + "  " * (node.depth + 1) + label

    header = "".join(f"{title:>10}" for title in ["calls", "launches", "copies", "syncs", "thread"])
    return "\n".join([f"{header}  label", *map(row, tree)])
