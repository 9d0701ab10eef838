"""The speed and the peak memory of LoRA on SmolLM2-135M, beside Hugging Face's Trainer with `peft`.

    python -m benchmarks.speed.lora DATA_FOLDER [--pairs N] [--peer PYTHON]

Each tool has its own process and every core, and makes one pass over the same pairs of E2E, with adapters of rank 16
on every linear layer and the loss on the responses. Both use bfloat16 if the processor has it. Only the steps are
timed, and padding is not counted as tokens. PYTHON has torch, transformers, accelerate and peft.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.command import print_header, print_row, timed
from seqarena.components.hub.snapshots import download
from seqarena.components.training.cpu_kernels import has_native_bfloat16

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK, BATCH_SIZE = 16, 8  # the second is Trainer's default


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pairs", type=int, default=112, metavar="N")
    parser.add_argument("--peer", default=sys.executable, metavar="PYTHON")
    arguments = parser.parse_args()
    pairs = pd.read_json(arguments.data / "prompts" / "e2e_train.jsonl.gz", lines=True)

    with tempfile.TemporaryDirectory() as scratch:
        file, here = Path(scratch) / "pairs.json", Path(__file__)
        pairs.sample(arguments.pairs, random_state=0).to_json(file, orient="records")
        shared = [download(MODEL), file, str(RANK), str(BATCH_SIZE)]
        peer = [arguments.peer, here.with_name("lora_peer.py"), *shared, *["--bf16"] * has_native_bfloat16()]
        ours = [sys.executable, here.with_name("lora_ours.py"), *shared]
        tools = {
            f"Trainer, batches of {BATCH_SIZE}": peer,
            "Trainer, grouped by length": [*peer, "--grouped"],
            "seqarena, the first row's batches": [*ours, "--same-batches"],
            "seqarena, its own batches": ours,
        }
        print_header("Tool", "Tokens", "Mean loss", "Tokens a second", "Times the first", "Peak memory, GB")
        first = None
        for tool, command in tools.items():
            outcome = timed(*command).document
            speed = outcome["tokens"] / outcome["seconds"]
            first = first or speed
            cells = [f"{outcome['loss']:.2f}", round(speed), f"{speed / first:.2f}", f"{outcome['bytes'] / 1e9:.1f}"]
            print_row(tool, outcome["tokens"], *cells)


if __name__ == "__main__":
    main()
