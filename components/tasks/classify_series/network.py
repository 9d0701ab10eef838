"""The networks of `classify_series`."""

from torch import Tensor, nn

from seqarena.components.sequences.models.neural import NeuralLearner


class NeuralClassifier(NeuralLearner):
    @staticmethod
    def loss(scores: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(scores, targets, reduction="sum")
