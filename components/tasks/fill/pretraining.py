"""The learner that trains an encoder on BERT's two objectives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings, Space, Value, combine
from seqarena.components.core.family import Family, MaskedEncoder, MaskedFamily
from seqarena.components.core.task import EvaluationSet, Task
from seqarena.components.data.values.words import split_words
from seqarena.components.tasks.fill.mlm_batches import UNLABELLED, MLMDataset
from seqarena.components.tasks.fill.model import FillModel
from seqarena.components.tasks.fill.schema import Cloze, Filling
from seqarena.components.text.tuning import TuningLearner
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch, pick
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.lora import merge_adapters

_LARGE_CORPUS = 10**7  # characters
_SAMPLED_LINES = 2000
_PASSES_FOR_A_PASSAGE = 3  # an estimate: one pass, plus one for each further piece of a hidden word
_PAIR_BATCHES, _PAIR_BATCH_SIZE = 12, 32


class PretrainingConfig(Settings):
    max_length: int = Field(64, ge=8)
    """The most tokens in a training sequence. An encoder that takes fewer lowers it."""


class _Objectives(nn.Module):
    """The mean loss on the chosen tokens, plus the mean loss on the pairs."""

    def __init__(self, encoder: MaskedEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        chosen, places = batch["chosen"], batch["places"]
        words, relation = self.encoder.mlm_logits(batch["ids"], batch["segments"], batch["mask"], places)
        loss = nn.functional.cross_entropy(words.float(), pick(batch["originals"], places), reduction="sum")
        if relation is not None:
            # The loop divides by the number of chosen tokens, so each pair's loss is weighted by its own number.
            pairs = nn.functional.cross_entropy(
                relation.float(), batch["relation"], ignore_index=UNLABELLED, reduction="none"
            )
            loss = loss + (pairs * chosen.sum(1)).sum()
        return loss, chosen.sum()


class Pretraining(TuningLearner[Cloze, Filling]):
    """Trains a `MaskedFamily` on masked words and, if it has the head, on whether two segments are adjacent."""

    def __init__(self, task: Task[Any, Cloze, Filling], family: Family[Any]) -> None:
        if not isinstance(family, MaskedFamily):
            raise InputError("Only the family bert, or a masked-word model named hf:NAME, can be pretrained.")
        self.task, self.family = task, family
        self.kind = "pretrained" if family.pretrained else "neural"
        family_config: type[Settings] = family.Config
        self.Config = combine(family_config, PretrainingConfig, TrainConfig)

    def defaults(self) -> dict[str, Value]:
        characters = self.task.spec.characters
        # While the rate is high, the held-out loss can stand still for many epochs before it falls again.
        own: dict[str, Value] = {"max_length": 128 if characters >= _LARGE_CORPUS else 64, "patience": 15}
        return own | self.family.corpus_defaults(characters)

    def space(self) -> Space:
        return self.family.space("tokens")

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Cloze] | None, config: Any, fit_context: FitContext
    ) -> FillModel:
        torch.manual_seed(fit_context.seed)
        lines = list(train["text"])
        encoder = self.family.encoder(config, lines, cased=False)

        def make_batches(rows: pd.DataFrame) -> MLMDataset:
            return MLMDataset(list(rows["text"]), encoder, config.max_length)

        batches = MLMDataset(lines, encoder, config.max_length)
        if not len(batches):
            raise InputError("The model's tokenizer finds no text in the corpus.")
        # A new network has never read more than a training sequence, and is misled by a longer text.
        context = None if self.family.pretrained else config.max_length
        model = FillModel(encoder, _pieces_in_a_word(lines, encoder), context)
        check = None
        if cases := validation:

            def validate() -> tuple[float, float]:
                scores = self.task.score_outputs(model.predict(cases.instances), {}, cases).metrics
                return scores["masked_loss"], self.task.metrics[fit_context.metric].error(scores[fit_context.metric])

            check = loop.Validation(validate, _PASSES_FOR_A_PASSAGE * len(cases.instances))
        model.history = loop.train(_Objectives(encoder), batches, check, config, fit_context, make_batches)
        merge_adapters(encoder)
        model.parameters = sum(parameter.numel() for parameter in encoder.parameters())

        documents = "Blank lines separate its documents" if batches.has_documents else "It is read as one document"
        notes = [f"The training text has {len(batches.ids):,} tokens. {documents}."]
        if not encoder.has_nsp_head:
            notes.append("The model has no next-sentence head, so it was trained on masked words alone.")
        elif validation:
            notes += _note_on_pairs(encoder, MLMDataset(validation.truth, encoder, config.max_length))
        model.notes = notes
        return model

    def load(self, folder: Path, config: Any) -> FillModel:
        return FillModel.load(self.family.restore_encoder(config, folder), folder)


def _pieces_in_a_word(lines: Sequence[str], encoder: MaskedEncoder) -> float:
    sample = [" ".join(line.split()) for line in lines[:: len(lines) // _SAMPLED_LINES + 1]]
    pieces = sum(map(len, encoder.tokenizer.encode_batch(sample, add_special_tokens=False)))
    return max(pieces / max(sum(len(split_words(line)) for line in sample), 1), 1.0)


@torch.no_grad()
def _note_on_pairs(encoder: MaskedEncoder, held_out: MLMDataset) -> list[str]:
    if len(held_out) < 2:
        return []
    right, scored, device = 0, 0, next(encoder.parameters()).device
    for indices in held_out.epoch(_PAIR_BATCH_SIZE, np.random.default_rng(0))[:_PAIR_BATCHES]:
        batch = {name: tensor.to(device) for name, tensor in held_out.collate(indices).items()}
        _, relation = encoder.mlm_logits(batch["ids"], batch["segments"], batch["mask"], batch["chosen"])
        assert relation is not None
        right += int((relation.argmax(1) == batch["relation"]).sum())
        scored += int((batch["relation"] != UNLABELLED).sum())
    if not scored:
        return []
    return [f"Next-sentence accuracy is {right / scored:.2f} on {scored} validation pairs; chance is 0.5."]
