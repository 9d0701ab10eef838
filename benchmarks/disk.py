"""The size of a workspace after each of two small runs in which Chronos races, and the most that it had meanwhile.

python benchmarks/disk.py
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from benchmarks.command import print_header, print_row, seqarena

RUNS = [["sample:airline", "--budget", "2m"], ["sample:co2"]]


def megabytes(folder: Path, *flags: str) -> int:
    """By `du`, which counts a file with several links once. It complains of files that go while it counts."""
    printed = subprocess.run(["du", "-sk", *flags, folder], capture_output=True, check=False).stdout
    return round(int(printed.split()[0]) * 1024 / 1e6)


if __name__ == "__main__":
    print_header("Run", "Chronos", "Winner", "MB after", "MB if links were copies", "Peak MB", "Seconds")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        for arguments in RUNS:
            running, peak = pool.submit(seqarena, "run", *arguments, "--workspace", scratch), 0
            while wait([running], timeout=0.5).not_done:
                peak = max(peak, megabytes(Path(scratch)))
            result, seconds = running.result()
            if not (raced := [row for row in result["leaderboard"] if row["family"] == "chronos"]):
                raise SystemExit(f"Chronos did not race: {result['skipped']}")
            winner = ", ".join(result["winner"]["members"] or [result["winner"]["family"]])
            sizes = megabytes(Path(scratch)), megabytes(Path(scratch), "-l"), peak
            print_row(" ".join(arguments), raced[0]["settings"]["model"], winner, *sizes, round(seconds))
