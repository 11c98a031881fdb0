"""Times describing a frame for `--with`, beside the library's own count of nulls. Medians."""

import time
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
import polars as pl

from acp_magic.context import describe

ROUNDS = 3


def mixed(rows):
    random = np.random.default_rng(0)
    cities = np.array([f"city {number}" for number in range(1_000)], dtype=object)
    return {
        "id": np.arange(rows),
        "price": random.random(rows),
        "weight": np.where(random.random(rows) < 0.1, np.nan, 1.0),
        "time": np.arange(rows).astype("datetime64[ms]"),
        "city": cities[random.integers(1_000, size=rows)],
    }


def wide(rows):
    random = np.random.default_rng(0)
    return {f"column_{number}": random.random(rows) for number in range(5_000)}


def seconds(work, *arguments):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return median(times)


def main():
    print("| frame | rows | columns | describe, ms | recorded, ms | null count, ms | characters |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    floors = {pd: pd.DataFrame.count, pl: pl.DataFrame.null_count}
    for make, rows in ((mixed, 100), (mixed, 10_000_000), (wide, 2_000)):
        columns = make(rows)
        for library, floor in floors.items():
            frame = library.DataFrame(columns)
            print(
                f"| {library.__name__} | {rows:,} | {len(columns):,} "
                f"| {seconds(describe, 'df', frame) * 1000:,.1f} "
                f"| {seconds(partial(describe, whole=True), 'df', frame) * 1000:,.1f} "
                f"| {seconds(floor, frame) * 1000:,.1f} | {len(describe('df', frame).text):,} |"
            )


if __name__ == "__main__":
    main()
