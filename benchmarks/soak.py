"""The memory of `seqarena serve` under steady load, while its champion is swapped back and forth.

python benchmarks/soak.py DATA_FOLDER --bundle FOLDER [--minutes 10] [--swaps 10]

FOLDER is a text classifier, such as the one that serving.py leaves. It exits with 1 if a request fails or memory grows.
Run it alone: a library's pages count less for the server while another process shares them.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from serving_load import SEQARENA, runtime_is_settled, started

from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace

MODEL = "/v1/models/soak"
CONNECTIONS = 16
FLAT = 0.03  # the growth, from the second quarter of the run to the last, that still counts as none


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds classify/trec_train.csv")
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--swaps", type=int, default=10, help="at least 4")
    given = parser.parse_args()
    apply_defaults()
    sys.path.append(str(Path(__file__).parents[1]))
    from seqarena.runtime.registry import CHAMPION
    from seqarena.runtime.store import open_store
    from tests.registered import register

    bodies = [{"instances": [text]} for text in pd.read_csv(given.data / "classify" / "trec_train.csv")["text"]]
    seconds, swaps = round(60 * given.minutes), max(given.swaps, 4)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        workspace = Workspace.at(scratch)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{workspace.database}"  # never the user's own registry
        versions = [register(workspace, "soak", given.bundle) for _ in range(2)]
        with started(*SEQARENA, "serve", "soak", f"--workspace={scratch}") as server:
            print(f"Runtime: {server.wait_for(MODEL, runtime_is_settled)['runtime']['name']}\n")
            print("| Seconds | Version | Swap took, s | Replica, MiB | All processes, MiB |\n|---|---|---|---|---|")
            loading = pool.submit(server.load, f"{MODEL}:predict", bodies, CONNECTIONS, seconds)
            began, memory = time.monotonic(), []
            for swap in range(1, swaps + 1):
                version, moved = versions[swap % 2], time.monotonic()
                open_store(workspace).set_registered_model_alias("soak", CHAMPION, str(version))
                server.wait_for(MODEL, lambda status, version=version: status["version"] == version)
                took = time.monotonic() - moved
                time.sleep(max(began + seconds * swap / swaps - 1 - time.monotonic(), 0))
                memory.append(server.memory_mib())
                figures = f"{took:.0f} | {server.memory_mib('ServeReplica'):,.0f} | {memory[-1]:,.0f}"
                print(f"| {time.monotonic() - began:.0f} | {version} | {figures} |", flush=True)
            load = loading.result()

    quarter = swaps // 4
    growth = statistics.mean(memory[-quarter:]) / statistics.mean(memory[quarter : 2 * quarter]) - 1
    print(f"\n{load.requests:,} requests, {load.failed} failed; p50 {load.p50_ms:.1f} ms, p99 {load.p99_ms:.1f} ms.")
    print(f"Memory changed by {growth:+.1%} from the second quarter to the last.")
    raise SystemExit(bool(load.failed or growth > FLAT))


if __name__ == "__main__":
    main()
