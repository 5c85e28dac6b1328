"""Loads a run's files as its validators do, and prints how many seconds that took."""

import json
import sys
import time
from pathlib import Path

import pandas


def load(path: Path) -> object:
    if path.suffix == ".csv":
        return pandas.read_csv(path)
    with path.open() as file:
        return json.load(file)


start = time.perf_counter()
loaded = [load(path) for path in Path(sys.argv[1]).iterdir()]
print(time.perf_counter() - start)
