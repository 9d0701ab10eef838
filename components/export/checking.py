"""Check an export, loaded from its files, against the Bundle: the same tokens, logits and scores."""

import random
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.exportable import Exportable, ExportableEncoder, Probe
from seqarena.components.core.family import MaskedEncoder
from seqarena.components.core.responses import Prediction
from seqarena.components.export.comparison import vocabulary_words
from seqarena.components.export.tokenizer_files import padding_id
from seqarena.components.export.tracing import random_batch

TOLERANCE = 1e-3
_WORDS = (1, 2, 4, 7, 12, 24)
_AWKWARD = "Cafe\u0301, U.S."  # capitals, marks and an accent that is stored apart from its letter
_LONGEST = 160  # tokens in the longest input

Run: TypeAlias = Callable[[Mapping[str, Tensor]], Tensor]
"""Takes a tokenizer's outputs by name, and gives the export's logits. Start and end logits are stacked."""


class Logits(nn.Module):
    """The model's own encoder and head as one network, with the inputs of a Transformers model."""

    def __init__(self, model: ExportableEncoder) -> None:
        super().__init__()
        self.encoder, self.adapter = model.encoder, model.adapter or nn.Identity()
        self.pooling, self.head = model.pooling, model.head

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        mask = attention_mask.bool()
        if isinstance(self.encoder, MaskedEncoder):
            logits, _ = self.encoder.mlm_logits(input_ids, token_type_ids, mask, torch.ones_like(mask))
            return logits.view(mask.shape[0], mask.shape[1], -1)
        states: Tensor = self.encoder(input_ids, token_type_ids, mask)
        if self.head is None:
            return states
        features = self.adapter(self.pooling.function(states, mask) if self.pooling else states)
        return nn.functional.linear(features, *self.head)


def random_inputs(model: ExportableEncoder, lengths: list[int]) -> dict[str, Tensor]:
    """A padded batch of random tokens, as a tokenizer names its parts."""
    batch = random_batch(model.encoder, lengths)
    ids = batch["ids"].masked_fill(~batch["mask"], padding_id(model) or 0)
    return {"input_ids": ids, "attention_mask": batch["mask"].long(), "token_type_ids": batch["segments"]}


def probes(bundle: Bundle, model: Exportable, tokenizer: Tokenizer, max_length: int) -> list[Probe]:
    """Probes of random words, which are short enough to be read whole. A Bundle holds no real texts."""
    rng, task, words = random.Random(0), bundle.task, vocabulary_words(tokenizer)

    def request(index: int, count: int, ending: list[str]) -> object:
        def text(share: float) -> str:
            return " ".join([*rng.choices(words, k=max(round(share * count), 1)), *ending])

        return task.Request.random(task.spec, text, index)

    def predict(instance: Any) -> Prediction:
        return bundle.predict([instance])[0]

    requests = [*(request(i, count, []) for i, count in enumerate(_WORDS)), request(0, 1, [_AWKWARD])]
    found = [model.probe(instance, partial(predict, instance)) for instance in bundle.parse(requests)]
    return [found[0], *(probe for probe in found[1:] if len(probe.ids) <= max_length // 2)]


def require_same_tokens(probe: Probe, found: list[int]) -> None:
    if found != list(probe.ids):
        raise InputError("Its tokenizer cuts a text differently after Transformers has loaded it.")


@torch.no_grad()
def encoder_difference(bundle: Bundle, model: ExportableEncoder, tokenizer: Any, run: Run) -> float:
    """The largest difference of the export's outputs from the model's. Raises `InputError` if it is too large."""
    own, differences, scores = Logits(model).eval(), [], []
    longest = min(model.max_length, _LONGEST)
    for lengths in ([2], [longest], [3, 7, 5, 7]):
        inputs = random_inputs(model, lengths)
        expected, found = own(**inputs), run(inputs)
        real = inputs["attention_mask"].bool() if expected.ndim == 3 else slice(None)
        differences.append(difference(expected[real], found[real]))
    for probe in probes(bundle, model, model.encoder.tokenizer, model.max_length):
        inputs = tokenizer(*probe.texts, is_split_into_words=isinstance(probe.texts[0], list), return_tensors="pt")
        require_same_tokens(probe, inputs["input_ids"][0].tolist())
        if probe.scores is not None:
            scores.append((torch.tensor(probe.scores), _activated(run(inputs)[0], model.config["problem_type"])))
    if scores:
        differences.append(difference(*map(torch.stack, zip(*scores, strict=True))))
    return max(differences)


def difference(expected: Tensor, found: Tensor) -> float:
    """The largest difference, as a share of the largest value if that is over 1. Refuses one beyond `TOLERANCE`."""
    largest = float((found - expected).abs().max() / expected.abs().max().clamp(min=1))
    if not largest <= TOLERANCE:
        raise InputError(f"The export's outputs were off by {largest:.2g}, and {TOLERANCE:g} is allowed.")
    return largest


def _activated(logits: Tensor, problem_type: str) -> Tensor:
    if problem_type == "regression":
        return logits
    return logits.sigmoid() if problem_type == "multi_label_classification" else logits.softmax(-1)
