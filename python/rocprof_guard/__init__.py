"""Call regions and GPU assertions for Python programs on AMD GPUs.

Importing this package loads the guard, which watches the GPU from when HIP starts. Import it before
CuPy, PyTorch or anything else that uses HIP.
"""

from ._blocks import (
    noprofile,
    pop_region,
    profile,
    push_region,
    region,
    start_thread_trace,
    start_trace,
    stop_thread_trace,
    stop_trace,
)
from ._expect import Clauses, checkpoint, expect, load_rules
from ._library import get_include, get_library
from ._native import VERSION as __version__  # noqa: N811
from ._options import configure
from ._outcome import ExpectationError, NotWatchingError
from ._tree import CallNode, call_tree

__all__ = [
    "CallNode",
    "Clauses",
    "ExpectationError",
    "NotWatchingError",
    "__version__",
    "call_tree",
    "checkpoint",
    "configure",
    "expect",
    "get_include",
    "get_library",
    "load_rules",
    "noprofile",
    "pop_region",
    "profile",
    "push_region",
    "region",
    "start_thread_trace",
    "start_trace",
    "stop_thread_trace",
    "stop_trace",
]
