"""Time and memory of reading 100,000 rows and a million: `python benchmarks/reading.py`.

Each file is read in a fresh process, and the memory that the imports take is left out, which would flatter the ratio.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

from seqarena.components.data.dataset import ReadOptions
from seqarena.components.data.reader import read_dataset

SIZES = (100_000, 1_000_000)
STEPS = 1_000


def series(rows: int) -> Iterator[str]:
    times = [f"{datetime(2020, 1, 1) + timedelta(hours=step):%Y-%m-%d %H:%M}" for step in range(STEPS)]
    yield "store,time,sales\n"
    for row in range(rows):
        yield f"store {row // STEPS},{times[row % STEPS]},{row * 7919 % 1_000_003 / 100}\n"


def texts(rows: int) -> Iterator[str]:
    yield "text,label\n"
    for row in range(rows):
        yield f'"Order {row} came late, and the box had been opened",{("refund", "delivery", "other")[row % 3]}\n'


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(path: Path) -> tuple[float, float]:
    memory, start = peak_megabytes(), time.process_time()
    read_dataset(path, ReadOptions())
    return time.process_time() - start, peak_megabytes() - memory


def main() -> None:
    print("| Table | Rows | CPU seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for write in (series, texts):
            costs = []
            for rows in SIZES:
                path = Path(folder, "table.csv")
                with path.open("w") as file:
                    file.writelines(write(rows))
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    costs.append(pool.submit(measure, path).result())
                print(f"| {write.__name__} | {rows:,} | {costs[-1][0]:.2f} | {costs[-1][1]:.0f} |")
            print(f"| {write.__name__} | ratio | {costs[1][0] / costs[0][0]:.1f} | {costs[1][1] / costs[0][1]:.1f} |")


if __name__ == "__main__":
    main()
