"""Tokens and model operations a second, in training an encoder-decoder Transformer on made-up pairs."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from tokenizers import Tokenizer, models

from seqarena.components.base.settings import combine
from seqarena.components.families.scratch.blocks import Transformer
from seqarena.components.families.writers.network import ScratchWriter
from seqarena.components.training import loop
from seqarena.components.training.context import FitContext
from seqarena.components.writing.pairs import PairConfig, Pairs
from seqarena.components.writing.teacher_forcing import Example, TeacherForcing

Pace: TypeAlias = tuple[float, float, float]
"""Tokens a second, model operations a second, and the seconds of the first epoch, which counts in neither."""

_SIZES = {
    "cuda": {"preset": "base", "vocabulary": 32_000, "batch_tokens": 32_768, "epochs": 6},
    "cpu": {"preset": "tiny", "vocabulary": 2000, "batch_tokens": 512, "epochs": 3},
}
_LENGTHS = {"cuda": range(128, 32, -4), "cpu": range(32, 16, -4)}  # a step for each: its longest text
# Dense bf16 TFLOP/s by NVIDIA's data sheets. The first that is in the device's name counts.
_PEAKS = {"H100 PCIe": 756, "H100 NVL": 835, "H200 NVL": 835, "H100": 989, "H200": 989, "A100": 312}


def peak(device: str, tflops: float | None) -> tuple[float, str]:
    """Operations a second, and where that figure comes from."""
    if tflops:
        return tflops * 1e12, "as given"
    name = torch.cuda.get_device_name() if device == "cuda" else ""
    if card := next((card for card in _PEAKS if card in name and "MIG" not in name), None):
        return _PEAKS[card] * 1e12, f"the data sheet's dense bf16 figure for the {card}"
    size, dtype = (8192, torch.bfloat16) if device == "cuda" else (1024, torch.float32)
    matrix, times = torch.randn(size, size, dtype=dtype, device=device), []
    for _ in range(10):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - began)
    return 2 * size**3 / min(times), f"measured on a product of {size} x {size} matrices of {dtype}"


def ours(device: str, batch_tokens: int | None, settings: dict[str, Any]) -> Pace:
    """Through the product's loop, which shuffles, collates and sends each batch."""
    config, pairs = _problem(device, batch_tokens, settings)
    torch.manual_seed(0)
    tokenizer = Tokenizer(models.WordLevel({str(i): i for i in range(config.vocabulary)}, "0"))
    writer = ScratchWriter(tokenizer, Transformer().body(config, "seq2seq"), config)
    network = TeacherForcing(writer, config.label_smoothing)
    history = loop.train(network, pairs, None, config, FitContext("bleu", device=device))
    return _pace(config, pairs, [point.seconds for point in history.curve])  # each is read after the GPU has finished


def trainer(device: str, batch_tokens: int | None, python: str) -> Pace:
    """Through Hugging Face's, on the same batches, which it is given ready."""
    config, pairs = _problem(device, batch_tokens, {})
    batches = [pairs.collate(indices) for indices in pairs.epoch(config.batch_size, np.random.default_rng(0))]
    environment = dict(os.environ)
    if device == "cuda":  # it would take every GPU that it sees
        environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        torch.cuda.empty_cache()
    with tempfile.TemporaryDirectory() as folder:
        torch.save({"settings": config.model_dump(), "batches": batches, "device": device}, Path(folder) / "job.pt")
        command = [python, str(Path(__file__).with_name("trainer_peer.py")), folder]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        return _pace(config, pairs, json.loads((Path(folder) / "seconds.json").read_text()))


def model_flops(config: Any, lengths: np.ndarray) -> float:
    """Of the matrix products in training on pairs of these [pairs, 2] lengths. Padding counts for nothing."""
    source, output = lengths.T.astype(float)
    width, feed_forward = config.width, 2 * config.feed_forward * config.width**2
    # Self-attention has four matrices on each side. Of cross-attention's four, each side passes through two.
    weights = config.layers * (6 * width**2 + feed_forward) * (source + output) + config.vocabulary * width * output
    scores = config.layers * 2 * width * (source**2 + output * (output + 1) / 2 + source * output)
    return 6 * float((weights + scores).sum())  # a multiplication and an addition, once forwards and twice backwards


def _problem(device: str, batch_tokens: int | None, settings: dict[str, Any]) -> tuple[Any, Pairs]:
    """The family's defaults at the device's size, and pairs that fill one step for each length."""
    family, size = Transformer(), _SIZES[device] | ({"batch_tokens": batch_tokens} if batch_tokens else {})
    values = family.writer_defaults("seq2seq") | size | settings
    config: Any = combine(family.writer_config("seq2seq"), PairConfig).parse(values)
    rng, examples = np.random.default_rng(0), []
    for longest in _LENGTHS[device]:
        lengths = longest - rng.integers(4, size=(max(config.batch_tokens // longest, 1), 2))
        lengths[0] = longest
        examples += [Example(*(rng.integers(2, config.vocabulary, n).tolist() for n in pair)) for pair in lengths]
    return config, Pairs(examples, config.batch_tokens)


def _pace(config: Any, pairs: Pairs, ends: list[float]) -> Pace:
    """`ends` are the seconds at which the epochs ended."""
    epoch = statistics.median(np.diff(ends).tolist())
    return int(pairs.lengths.sum()) / epoch, model_flops(config, pairs.lengths) / epoch, ends[0]
