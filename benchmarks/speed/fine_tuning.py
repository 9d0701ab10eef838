"""The time to fine-tune MiniLM to one validation accuracy on SST-2, beside Hugging Face's Trainer.

    python -m benchmarks.speed.fine_tuning DATA_FOLDER [--peer PYTHON]

Each tool has its own process and every core. It validates after each epoch, and stops at the first that reaches the
target. PYTHON has torch, transformers, accelerate and pandas.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.command import print_header, print_row, timed
from seqarena.components.hub.snapshots import download
from seqarena.components.training.cpu_kernels import has_native_bfloat16

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TARGET = 0.87  # about 1% under the accuracy at which either tool ends: the margin within which scores count as alike


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", default=sys.executable, metavar="PYTHON")
    arguments = parser.parse_args()
    files = [arguments.data / "classify" / f"sst2_{part}.csv" for part in ("train", "dev")]
    shared, here = [download(MODEL), *files, str(TARGET)], Path(__file__)
    peer = [arguments.peer, here.with_name("fine_tuning_peer.py"), *shared]
    tools = {
        "seqarena": [sys.executable, here.with_name("fine_tuning_ours.py"), *shared],
        "Trainer, its defaults": peer,
        "Trainer, with our batches and precision": [*peer, "--grouped", *["--bf16"] * has_native_bfloat16()],
    }

    print_header("Tool", "Validation accuracy by epoch", "Seconds of the process", "Times ours")
    ours = None
    for tool, command in tools.items():
        outcome, seconds = timed(*command)
        curve, ours = outcome["validation"], ours or seconds
        ratio = f"{seconds / ours:.1f}" if curve[-1] >= TARGET else "did not reach the target"
        print_row(tool, ", ".join(f"{score:.3f}" for score in curve), round(seconds), ratio)


if __name__ == "__main__":
    main()
