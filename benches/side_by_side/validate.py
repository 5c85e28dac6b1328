"""validate.py CSV LAUNCHES: the check that follows rocprofv3, on its kernel trace or its counter collection.

It asks what the guard's run asks, and no more, from the format that is quickest to write and to read.
It exits with 3 if the file is readable and wrong.
"""

import sys

import pandas


def main(path: str, launches: int) -> None:
    rows = pandas.read_csv(path)
    checks = {
        "each launch has one row": rows["Kernel_Name"].str.startswith("add(").sum() == launches,
        "the ids run from 1": rows["Dispatch_Id"].is_unique and rows["Dispatch_Id"].max() == len(rows),
        "no kernel ends before it starts": (rows["End_Timestamp"] >= rows["Start_Timestamp"]).all(),
        "each count is above 0": "Counter_Value" not in rows or (rows["Counter_Value"] > 0).all(),
    }
    failed = [claim for claim, holds in checks.items() if not holds]
    if failed:
        print(f"{path}: it is not true that {', or that '.join(failed)}", file=sys.stderr)
        sys.exit(3)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
