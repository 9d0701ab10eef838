"""Our training loop's throughput over a bare PyTorch loop's, on the same model and the same batches.

The bare loop zeroes, runs forwards and backwards, clips, and steps `torch.optim.AdamW` and a `LambdaLR`. It is timed
with AdamW as it comes, which on a CPU updates one tensor at a time, and with `fused=True`, which ours uses.
Each timing is a whole training, with the making of its optimiser. The three take turns, and their medians are compared.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqarena.components.families.scratch.blocks import Transformer
from seqarena.components.families.scratch.recurrent import Lstm
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch, Indices
from seqarena.components.training.context import FitContext, TrainConfig

CONFIG = TrainConfig(epochs=1, learning_rate=1e-4)
VOCABULARY = 4000
# A family, its settings, the rows and tokens of a batch, and the steps of one timing.
MODELS = {
    "LSTM, 1 x 32": (Lstm(), {"width": 32, "layers": 1}, 16, 16, 200),
    "Transformer, 2 x 128": (Transformer(), {"width": 128, "layers": 2}, 32, 24, 24),
    "MiniLM-sized, 6 x 384": (Transformer(), {"width": 384, "layers": 6, "heads": 12, "feed_forward": 4}, 16, 24, 6),
}


class Classifier(nn.Module):
    def __init__(self, backbone: nn.Module, width: int) -> None:
        super().__init__()
        self.embed, self.backbone, self.head = nn.Embedding(VOCABULARY, width), backbone, nn.Linear(width, 2)

    def forward(self, batch: Batch) -> tuple[Tensor, int]:
        logits = self.head(self.backbone(self.embed(batch["ids"]), batch["mask"]).mean(1))
        return F.cross_entropy(logits, batch["labels"], reduction="sum"), len(logits)


class Ready:
    """Batches that are already collated, as the training loop's `Batches`."""

    def __init__(self, rows: int, tokens: int, steps: int) -> None:
        self.rows, mask = rows, torch.ones(rows, tokens, dtype=torch.bool)
        self.batches = [
            {"ids": torch.randint(VOCABULARY, mask.shape), "mask": mask, "labels": torch.randint(2, (rows,))}
            for _ in range(steps)
        ]

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        return list(np.arange(len(self.batches) * self.rows).reshape(-1, self.rows))

    def collate(self, indices: Indices) -> Batch:
        return self.batches[indices[0] // self.rows]


def ours(network: nn.Module, ready: Ready) -> None:
    loop.train(network, ready, None, CONFIG, FitContext("accuracy"))


def bare(network: nn.Module, ready: Ready, *, fused: bool | None) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), CONFIG.learning_rate, fused=fused)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / len(ready.batches))
    network.train()
    for batch in ready.batches:
        optimizer.zero_grad()
        loss, terms = network(batch)
        (loss / terms).backward()
        nn.utils.clip_grad_norm_(network.parameters(), CONFIG.clip)
        optimizer.step()
        schedule.step()


def compare(name: str, repeats: int, clock: Callable[[], float]) -> str:
    family, settings, *shape = MODELS[name]
    torch.manual_seed(0)
    config = family.Config.parse(settings)
    network, ready = Classifier(family.backbone(config, "encode"), config.width), Ready(*shape)
    weights = {key: value.clone() for key, value in network.state_dict().items()}
    loops = [ours, partial(bare, fused=None), partial(bare, fused=True)]
    for train in loops:  # pays for imports and allocations
        train(network, Ready(*shape[:2], 1))

    seconds: list[list[float]] = [[] for _ in loops]
    for repeat in range(repeats):
        for turn in np.roll(range(len(loops)), repeat):
            network.load_state_dict(weights)
            began = clock()
            loops[turn](network, ready)
            seconds[turn].append(clock() - began)
    our, default, fused = (len(ready.batches) / statistics.median(times) for times in seconds)
    cells = [name, *(f"{pace:.1f}" for pace in (our, default, fused)), f"{our / default:.2f}", f"{our / fused:.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, for one thread on a busy machine")
    options = parser.parse_args()
    print(f"Steps a second, the median of {options.repeats}, on {torch.get_num_threads()} threads.\n")
    print("| Model | Ours | Bare, default AdamW | Bare, fused AdamW | Ours / default | Ours / fused |")
    print("|---|---|---|---|---|---|")
    for name in MODELS:
        print(compare(name, options.repeats, time.process_time if options.cpu_time else time.perf_counter), flush=True)


if __name__ == "__main__":
    main()
