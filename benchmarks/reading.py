"""What reading costs: `python benchmarks/reading.py [scaling|limits]`.

`scaling` reads and validates 100,000 rows and a million. Each file has a fresh process, in which a small one is read
first: the time and memory of imports would flatter the ratio. `limits` gives `seqarena inspect` input past each limit,
in an address space of 2 GB.
"""

import gzip
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

SIZES = (100_000, 1_000_000)
STEPS = 1_000
MEGABYTE = 2**20
CAP = 2048 * MEGABYTE


def series(rows: int) -> Iterator[str]:
    times = [f"{datetime(2020, 1, 1) + timedelta(hours=step):%Y-%m-%d %H:%M}" for step in range(STEPS)]
    yield "store,time,sales\n"
    for row in range(rows):
        yield f"store {row // STEPS},{times[row % STEPS]},{row * 7919 % 1_000_003 / 100}\n"


def texts(rows: int) -> Iterator[str]:
    yield "text,label\n"
    for row in range(rows):
        yield f'"Order {row} came late, and the box had been opened",{("refund", "delivery", "other")[row % 3]}\n'


def megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (MEGABYTE if sys.platform == "darwin" else 2**10)


def measure(small: Path, large: Path) -> tuple[float, float]:
    from seqarena.components.data.tables.dataset import ReadOptions
    from seqarena.components.reading.reader import read_dataset
    from seqarena.pipelines.experiment.config import Data
    from seqarena.pipelines.intake.checks import check_files

    for path in (small, large):
        memory, start = megabytes(resource.getrusage(resource.RUSAGE_SELF)), time.process_time()
        check_files(Data(path=str(path)), {"path": read_dataset(path, ReadOptions())}, {"path": path})
    return time.process_time() - start, megabytes(resource.getrusage(resource.RUSAGE_SELF)) - memory


def scaling(folder: Path) -> None:
    print("| Table | Rows | CPU seconds | Peak MB |\n|---|---|---|---|")
    for write in (series, texts):
        costs = []
        for rows in (STEPS, *SIZES):
            with (folder / f"{rows}.csv").open("w") as file:
                file.writelines(write(rows))
        for rows in SIZES:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                costs.append(pool.submit(measure, folder / f"{STEPS}.csv", folder / f"{rows}.csv").result())
            print(f"| {write.__name__} | {rows:,} | {costs[-1][0]:.2f} | {costs[-1][1]:.0f} |")
        print(f"| {write.__name__} | ratio | {costs[1][0] / costs[0][0]:.1f} | {costs[1][1] / costs[0][1]:.1f} |")


def sparse(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(5000 * MEGABYTE)


def repeated(start: bytes, piece: bytes, size: int) -> Callable[[Path], object]:
    """A gzip file of `size` megabytes, made of one member over and over."""
    return lambda path: path.write_bytes(gzip.compress(start) + gzip.compress(piece * (MEGABYTE // len(piece))) * size)


def workbook(corner: bytes, padding: int) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        import pandas as pd

        pd.DataFrame({"step": [1, 2], "kg": [1.5, 2.5]}).to_excel(plain := io.BytesIO(), index=False)
        with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
            for name in old.namelist():
                with new.open(name, "w") as member:
                    member.write(old.read(name).replace(b'r="B3"', b'r="%s"' % corner))
                    member.writelines([b" " * MEGABYTE] * (padding if name.endswith("sheet1.xml") else 0))

    return write


def parquet(path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    cells = pa.DictionaryArray.from_arrays([0] * 1_000_000, ["word " * 100_000])
    pq.write_table(pa.table({"text": cells}), path, store_schema=False)


def aliases(path: Path) -> None:
    levels = (f"    a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    path.write_text(f"data: sample:airline\nfamilies:\n  lstm:\n    a0: &a0 [1]\n{''.join(levels)}")


PAST_A_LIMIT: dict[str, tuple[str, Callable[[Path], object]]] = {
    "A file of 5 GB": ("a.csv", sparse),
    "Gzip of 10 GB": ("a.csv.gz", repeated(b"step,kg\n", b"1,2\n", 10_000)),
    "A workbook that unpacks to 1.1 GB": ("a.xlsx", workbook(b"B3", 1100)),
    "A workbook with a cell at XFD1048576": ("a.xlsx", workbook(b"XFD1048576", 0)),
    "Parquet that repeats a text to 500 GB": ("a.parquet", parquet),
    "A field of 20 MB": ("a.csv.gz", repeated(b"text,label\n", b"word ", 20)),
    "A field of 900 MB": ("a.csv.gz", repeated(b"text,label\n", b"word ", 900)),
    "60 million rows": ("a.csv.gz", repeated(b"step,kg\n", b"1,2\n", 240)),
    "10 million columns": ("a.csv.gz", repeated(b"", b"a,", 20)),
    "JSON nested 100 million deep": ("a.json.gz", repeated(b"", b"[", 100)),
    "YAML nested 500,000 deep": ("a.yaml", lambda path: path.write_text("[" * 500_000)),
    "YAML whose aliases make 10^11 values": ("a.yaml", aliases),
}


def limits(folder: Path) -> None:
    print("| Input | Exit status | CPU seconds | Peak MB | Message |\n|---|---|---|---|---|")
    for title, (name, write) in PAST_A_LIMIT.items():
        write(folder / name)
        command = f'ulimit -v {CAP // 2**10} && ulimit -t 60 && exec "$0" -m seqarena inspect {name}'
        with subprocess.Popen(["sh", "-c", command, sys.executable], cwd=folder, stderr=subprocess.PIPE) as process:
            assert process.stderr
            message = process.stderr.read().decode().strip().rpartition("\n")[2]
            _, status, usage = os.wait4(process.pid, 0)
        cost = f"{usage.ru_utime + usage.ru_stime:.1f} | {megabytes(usage):.0f}"
        print(f"| {title} | {os.waitstatus_to_exitcode(status)} | {cost} | {message[:150]} |", flush=True)


def main() -> None:
    parts = {"scaling": scaling, "limits": limits}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
