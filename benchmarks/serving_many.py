"""The memory of `seqarena serve --all`, while many small models are asked in turn, so that every request loads one.

python benchmarks/serving_many.py [--models 300] [--max-models 50] [--rounds 4]
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from serving_load import SEQARENA, started

from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace

CHECKOUT = Path(__file__).parents[1]
STORED = CHECKOUT / "tests" / "stored" / "v1"
KINDS = [(STORED / "classify-tfidf", "a fine story"), (STORED / "forecast-gru", {"values": list(range(1, 40))})]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--max-models", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=4)
    given = parser.parse_args()
    apply_defaults()
    sys.path.append(str(CHECKOUT))
    from tests.registered import register

    def seconds_to_answer(number: int) -> float:
        began = time.perf_counter()
        server.call(f"/v1/models/m{number}:predict", {"instances": [KINDS[number % 2][1]]})
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace.at(scratch)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{workspace.database}"  # never the user's own registry
        for number in range(given.models):
            register(workspace, f"m{number}", KINDS[number % 2][0])
        with started(
            *SEQARENA, "serve", "--all", f"--max-models={given.max_models}", f"--workspace={scratch}"
        ) as server:
            assert len(server.wait_for("/v1/models")["models"]) == given.models
            print("| Round | Median ms, loading | Median ms, loaded | Replica, MiB |\n|---|---|---|---|")
            for round_ in range(1, given.rounds + 1):
                pairs = [(seconds_to_answer(number), seconds_to_answer(number)) for number in range(given.models)]
                cold, warm = (1000 * statistics.median(seconds) for seconds in zip(*pairs, strict=True))
                print(f"| {round_} | {cold:.0f} | {warm:.1f} | {server.memory_mib('ServeReplica'):,.0f} |", flush=True)
            register(workspace, f"m{given.models}", KINDS[given.models % 2][0])
            print(f"A newly registered model answered in {1000 * seconds_to_answer(given.models):.0f} ms.")


if __name__ == "__main__":
    main()
