"""`seqarena serve` beside `mlflow models serve`: one fine-tuned MiniLM, one short question in each request.

python benchmarks/serving.py DATA_FOLDER --bundle FOLDER [--seconds 30] [--runtimes auto,pytorch,int8]

The servers run one after the other, each with its defaults, and share the machine with wrk.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from serving_load import SEQARENA, Load, Server, runtime_is_settled, started

from seqarena.runtime.environment import apply_defaults

FAMILY = "hf:sentence-transformers/all-MiniLM-L6-v2"
TRAINING_ROWS = 1500
CONNECTIONS = (1, 32)


def fine_tune(data: Path, bundle: Path) -> None:
    from seqarena.components.core import catalog
    from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
    from seqarena.components.drift import write_profile
    from seqarena.components.fitting import fit
    from seqarena.components.reading.reader import read_frame
    from seqarena.components.training.context import FitContext

    rows = pd.read_csv(data / "classify" / "trec_train.csv").head(TRAINING_ROWS)
    parts = catalog.task_class("classify").prepare(read_frame(rows, ReadOptions(), "classify"), SplitOptions())
    fit(parts.task, FAMILY, {"epochs": 1}, parts.train, None, FitContext("accuracy")).bundle.save(bundle)
    write_profile(bundle, parts.train)  # as a run does, so that watching for drift is part of the cost


def save_peer(bundle: Path, folder: Path) -> None:
    """In a process of its own, so that this one shares no library's pages with the servers that it measures."""
    script = (
        "import sys, mlflow; mlflow.pyfunc.save_model("
        "sys.argv[1], python_model=sys.argv[2], artifacts={'bundle': sys.argv[3]}, pip_requirements=[])"
    )
    peer = Path(__file__).with_name("serving_peer.py")
    subprocess.run([sys.executable, "-P", "-c", script, folder, peer, bundle], check=True)


def measure(
    server: Server, route: str, body: Callable[[list[str]], object], texts: list[str], seconds: int
) -> tuple[list[str], list[Load], float]:
    """Its labels, its figures at each number of connections, and its memory after them."""
    labels = [prediction["label"] for prediction in server.call(route, body(texts))["predictions"]]
    bodies = [body([text]) for text in texts]
    server.load(route, bodies, 1, max(seconds // 6, 1))  # to warm up
    return labels, [server.load(route, bodies, count, seconds) for count in CONNECTIONS], server.memory_mib()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds classify/trec_train.csv and classify/trec_test.csv")
    parser.add_argument("--bundle", type=Path, required=True, help="the classifier; fine-tuned first if not there")
    parser.add_argument("--seconds", type=int, default=30, help="of each measurement")
    parser.add_argument("--runtimes", default="auto", help="values of --runtime, with commas between")
    parser.add_argument("--workspace", type=Path, help="keeps the ONNX exports between runs")
    parser.add_argument("--haproxy", action="store_true", help="with no key: only in a network namespace of its own")
    given = parser.parse_args()
    apply_defaults()
    if not given.bundle.exists():
        fine_tune(given.data, given.bundle)
    test = pd.read_csv(given.data / "classify" / "trec_test.csv")
    texts, results = list(test["text"]), {}

    with tempfile.TemporaryDirectory() as scratch:
        save_peer(given.bundle, peer := Path(scratch, "peer"))
        with started(sys.executable, "-P", "-m", "mlflow", "models", "serve", "-m", peer, "--env-manager=local") as one:
            one.wait_for("/ping")
            results["mlflow models serve"] = measure(one, "/invocations", lambda x: {"inputs": x}, texts, given.seconds)
        flags = [f"--workspace={given.workspace or scratch}", *["--haproxy", "--no-auth"] * given.haproxy]
        for runtime in given.runtimes.split(","):
            with started(*SEQARENA, "serve", given.bundle, f"--runtime={runtime}", *flags) as one:
                model = f"/v1/models/{one.wait_for('/v1/models')['models'][0]}"
                used = one.wait_for(model, runtime_is_settled)["runtime"]["name"]
                row = f"seqarena serve --runtime {runtime} ({used})"
                results[row] = measure(one, f"{model}:predict", lambda x: {"instances": x}, texts, given.seconds)

    their_labels, their_loads, _ = results["mlflow models serve"]
    print("| Server | Connections | Requests a second | Times the peer's | p50, ms | p99, ms | Failed | Memory, MiB |")
    print("|---|---|---|---|---|---|---|---|")
    for row, (_, loads, memory) in results.items():
        for count, load, theirs in zip(CONNECTIONS, loads, their_loads, strict=True):
            figures = f"{load.rate:.0f} | {load.rate / theirs.rate:.1f} | {load.p50_ms:.1f} | {load.p99_ms:.1f}"
            print(f"| `{row}` | {count} | {figures} | {load.failed} | {memory:,.0f} |")
    for row, (labels, _, _) in results.items():
        same = sum(ours == theirs for ours, theirs in zip(labels, their_labels, strict=True))
        print(f"{row}: accuracy {(test['label'] == labels).mean():.3f}; {same} of {len(texts)} labels are the peer's")
        if same < len(texts) and "int8" not in row:
            raise SystemExit("The servers do not run the same model.")


if __name__ == "__main__":
    main()
