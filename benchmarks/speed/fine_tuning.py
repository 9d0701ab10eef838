"""The time to fine-tune MiniLM on SST-2, beside Hugging Face's Trainer with its defaults.

    python benchmarks/speed/fine_tuning.py DATA_FOLDER --peer PYTHON

PYTHON has torch, transformers, accelerate and pandas. `seqarena train` keeps its defaults, but the epochs rise
until its validation accuracy is within 1% of Trainer's: the margin within which a race calls two scores alike.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.command import print_header, print_row, seqarena, timed
from seqarena.components.hub.snapshots import download

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EPOCHS = (2, 3, 4)
TOLERANCE = 0.01


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", required=True, metavar="PYTHON")
    arguments = parser.parse_args()
    train, dev, test = (arguments.data / "classify" / f"sst2_{part}.csv" for part in ("train", "dev", "test"))
    folder = download(MODEL)

    print_header("Tool", "Epochs", "Validation", "Test", "Seconds an epoch", "Seconds in all", "Times faster")
    peer, peer_seconds = timed(
        arguments.peer, Path(__file__).with_name("fine_tuning_peer.py"), folder, train, dev, test
    )
    epochs, curve = len(peer["validation"]), ", ".join(f"{score:.3f}" for score in peer["validation"])
    print_row(
        "Trainer", epochs, curve, f"{peer['test']:.3f}", round(peer["fit_seconds"] / epochs), round(peer_seconds), ""
    )

    for epochs in EPOCHS:
        flags = [
            f"--validation={dev}",
            f"--test={test}",
            f"--family=hf:{MODEL}",
            f"--set=families.hf:{MODEL}.epochs={epochs}",
        ]
        with tempfile.TemporaryDirectory() as workspace:
            result, seconds = seqarena("train", train, *flags, "--trials=1", f"--workspace={workspace}")
        row = next(row for row in result["leaderboard"] if row["kind"] == "pretrained")
        scores = [f"{row[part]['accuracy']:.3f}" for part in ("validation", "test")]
        costs = round(row["fit_seconds"] / epochs), round(seconds), f"{peer_seconds / seconds:.1f}"
        print_row("`seqarena train`", epochs, *scores, *costs)
        if row["validation"]["accuracy"] >= (1 - TOLERANCE) * peer["validation"][-1]:
            return
    raise SystemExit("Trainer's accuracy was not reached.")


if __name__ == "__main__":
    main()
