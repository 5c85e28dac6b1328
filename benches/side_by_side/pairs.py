"""What the guard adds to a whole run of the idle tool, or of no tool, and how sure that figure is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import comb, inf
from statistics import median


@dataclass(frozen=True)
class Pair:
    """The CPU seconds of two runs that were made together."""

    floor_s: float
    guard_s: float

    @property
    def added_ms(self) -> float:
        return (self.guard_s - self.floor_s) * 1e3

    @property
    def added_share(self) -> float:
        return self.guard_s / self.floor_s - 1


@dataclass(frozen=True)
class Estimate:
    """A median and its 95% interval. The interval is unbounded for fewer than six values."""

    middle: float
    low: float
    high: float

    def __format__(self, style: str) -> str:
        interval = "too few pairs" if self.high == inf else f"{self.low:{style}} to {self.high:{style}}"
        return f"{self.middle:{style}} ({interval})"


def estimate(values: Iterable[float]) -> Estimate:
    """By the sign test, which assumes no distribution: one run can take several times the usual."""
    ordered = [-inf, *sorted(values), inf]
    count = len(ordered) - 2
    rank, ways = 0, 1
    # The values can fall about the true median in 2**count ways. At most 1 in 40 may miss it on each side.
    while 40 * ways <= 2**count:
        rank += 1
        ways += comb(count, rank)
    return Estimate(median(ordered), ordered[rank], ordered[-1 - rank])
