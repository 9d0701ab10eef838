"""The networks of `regress_series`."""

from torch import Tensor, nn

from seqarena.components.sequences.models.neural import NeuralLearner


class NeuralRegressor(NeuralLearner):
    @staticmethod
    def loss(scores: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.mse_loss(scores, targets, reduction="sum")
