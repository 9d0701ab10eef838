"""The neural classifier: a softmax over the labels, on a text's pooled states."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.settings import Space
from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Calibration, EvaluationSet
from seqarena.components.labelling.abstention import MIN_CONFIDENCE
from seqarena.components.tasks.classify.schema import UNKNOWN, ClassifySpec
from seqarena.components.text.documents import Document
from seqarena.components.text.examples import Example
from seqarena.components.text.network import EmbeddingConfig
from seqarena.components.text.pooling import PooledConfig, PooledHead
from seqarena.components.training.batches import Batch

_WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\u9fff]")
_JOINT = re.compile(r"[_./-]+|(?<=[a-z])(?=[A-Z])")


class FewShotConfig(EmbeddingConfig):
    label_names: bool | None = None
    """Whether a head on embeddings also learns from each label's name. If unset, held-out rows decide."""


class ClassifierConfig(PooledConfig):
    label_smoothing: float = Field(0.0, ge=0, lt=1)


class ClassifierHead(PooledHead):
    """Gives a logit for each label."""

    Config = ClassifierConfig
    Pretrained = FewShotConfig
    spec: ClassifySpec

    def __init__(self, spec: ClassifySpec, encoder: TokenEncoder, config: ClassifierConfig) -> None:
        super().__init__(spec, encoder, config, len(spec.labels))

    @classmethod
    def space(cls, spec: ClassifySpec, *, pretrained: bool) -> Space:
        return {"label_smoothing": [0.0, 0.1], **super().space(spec, pretrained=pretrained)}

    def targets(self, truth: Sequence[str]) -> NDArray[np.int64]:
        return self.spec.targets(truth)

    def learnable(self, cases: EvaluationSet[Document]) -> tuple[EvaluationSet[Document], list[str]]:
        return self.spec.learnable(cases)

    def classes(self, targets: Tensor) -> Tensor:
        return targets[:, 0]

    def strata(self, targets: Tensor) -> Tensor:
        return self.classes(targets)

    def label_examples(self) -> list[Example]:
        names = {label: " ".join(_JOINT.sub(" ", label).split()) for label in self.spec.labels if _WORD.search(label)}
        documents = [self.spec.document(name, "") for name in names.values()]
        return [] if self.spec.pairs else self.labelled(EvaluationSet(documents, list(names)))

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        targets = batch["targets"][:, 0]
        total = nn.functional.cross_entropy(
            scores, targets, ignore_index=UNKNOWN, reduction="sum", label_smoothing=self.config.label_smoothing
        )
        return total, (targets != UNKNOWN).sum()

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> ExportableEncoder:
        labels, least = self.spec.labels, calibration.get(MIN_CONFIDENCE)
        abstains = {} if least is None else {MIN_CONFIDENCE: least}
        rule = f"seqarena gives no label if the best score is below `{MIN_CONFIDENCE}`, which is in config.json."
        return self._exportable(
            encoder,
            labels,
            lambda prediction: [prediction["scores"][label] for label in labels],
            {"problem_type": "single_label_classification", **abstains},
            slope=1 / calibration.get("temperature", 1.0),
            notes=[rule] if abstains else [],
        )
