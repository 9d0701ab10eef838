"""Made-up data for each task, and made-up Hugging Face models."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.core import catalog
from seqarena.components.core.task import Prepared
from seqarena.components.data.tables.dataset import Dataset, Roles, SplitOptions

WIDTH = 64  # so that eight heads are still of a size that the fused kernels take
_ROWS = 72
_WORDS = ["the", "film", "was", "very", "and", "so", "we", "saw", "it", "today"]
_NAMES = ["Ada", "Paris"]


def prepare(task: str) -> Prepared:
    data = _series() if task == "forecast" else _texts(task)
    options = SplitOptions(test_size=0, horizon=4 if task == "forecast" else None)
    return catalog.task_class(task).prepare(data, options)


def write_model(kind: str, folder: Path) -> Path:
    """A model with random weights, as the Hub would give it."""
    import torch
    import transformers

    from seqarena.components.families.tokenization.tokenizer import END, PAD, START, build_tokenizer
    from seqarena.components.hub.quiet import quiet

    tokenizer = build_tokenizer([*_WORDS, *_NAMES, "."], cased=True)
    roles = {"pad_token": "[PAD]", "unk_token": "[UNK]", "eos_token": "[SEP]"}
    ids = {"pad_token_id": PAD, "bos_token_id": START, "eos_token_id": END}
    shape = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 4, "max_position_embeddings": 64}
    decoder = {"decoder_layers": 1, "decoder_attention_heads": 4, "decoder_start_token_id": END}
    auto_class, own = {
        "bert": ("AutoModel", {"intermediate_size": WIDTH}),
        "gpt2": ("AutoModelForCausalLM", {"pad_token_id": None}),
        "bart": ("AutoModelForSeq2SeqLM", {"encoder_ffn_dim": WIDTH, "decoder_ffn_dim": WIDTH, **decoder}),
    }[kind]
    torch.manual_seed(0)
    with quiet():
        config = transformers.AutoConfig.for_model(kind, vocab_size=tokenizer.get_vocab_size(), **ids | shape | own)
        getattr(transformers, auto_class).from_config(config).save_pretrained(folder)
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **roles).save_pretrained(folder)
    return folder


def _texts(task: str) -> Dataset:
    """Runs of words in their usual order, with a name among them."""
    rng, rows = random.Random(0), []
    for row in range(_ROWS * (4 if task == "fill" else 1)):
        first, name = rng.randrange(len(_WORDS)), rng.choice(_NAMES)
        words = (_WORDS * 2)[first : first + rng.randint(3, 9)]
        words.insert(rng.randrange(len(words)), name)
        rows.append(_row(task, words, name) | {"line": row + 2})
    frame = pd.DataFrame(rows)
    return Dataset(task, frame, Roles(), list(frame), len(frame))


def _row(task: str, words: list[str], name: str) -> dict[str, Any]:
    text = " ".join(words)
    match task:
        case "classify":
            return {"text": text, "label": name}
        case "tag":
            return {"tokens": words, "tags": ["B-NAME" if word == name else "O" for word in words]}
        case "translate":
            return {"text": text, "target": (target := " ".join(words[::-1])), "references": [target]}
        case "answer":
            return {"question": "who", "context": text, "title": text, "answers": [name], "starts": [text.index(name)]}
        case _:
            return {"text": f"{text} .\n"}


def _series() -> Dataset:
    """A weekly pattern, lifted on the day after each event."""
    rng, days = np.random.default_rng(0), np.arange(140)
    event = (rng.random(len(days)) < 0.3).astype(float)
    values = 20 + np.sin(2 * np.pi * days / 7) + 3 * np.roll(event, 1) + 0.1 * rng.normal(size=len(days))
    times = pd.date_range("2020-01-01", periods=len(days))
    frame = pd.DataFrame({"id": "y", "time": times, "value": values, "covariate:event": event, "line": days + 2})
    roles = Roles(id="id", time="time", target="value", past_covariates=("event",))
    return Dataset("forecast", frame, roles, ["id", "time", "value", "event"], len(frame), "D")
