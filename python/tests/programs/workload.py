"""The work of rocprofiler-systems' Python examples. The first argument says which of them to be."""

import argparse
import sys
from random import random

import rocprof_guard


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def _sum(numbers):
    return sum(numbers)


def inefficient(n):
    numbers = [random() for _ in range(n)]
    return _sum(numbers) if sys.argv[1] == "source" else sum(numbers)


def run(n):
    return fib(n) + inefficient(n)


parser = argparse.ArgumentParser()
parser.add_argument("example", choices=["external", "builtin", "noprofile", "source"])
parser.add_argument("value", type=int)
example, value = vars(parser.parse_args()).values()

if example == "source":
    run = rocprof_guard.profile()(run)
    for turn in range(5):
        with rocprof_guard.region("main_loop"):
            if turn == 3:
                rocprof_guard.stop_trace()
            run(value)
else:
    if example != "external":
        run = profile(run)  # noqa: F821
    if example == "noprofile":
        fib, inefficient = noprofile(fib), noprofile(inefficient)  # noqa: F821
    for _ in range(5):
        run(value)
