"""Fitting a linear head on fixed vectors with a convex solver, and choosing its regularisation on held-out ones."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from seqarena.components.base.errors import DivergedError
from seqarena.components.text.examples import Examples
from seqarena.components.text.network import Head

# For vectors whose mean squared length is 1, against the summed loss. Each fit starts from the one before.
_PENALTIES = (30.0, 6.0, 1.2, 0.25, 0.05, 0.01)
# A penalty also shrinks the scores of classes, which the temperature undoes later. So it is judged at their best scale.
_SCALES = tuple(1.3**power for power in range(8))
_ITERATIONS = 30
_SHRINKAGE = 0.7  # of the covariance towards a multiple of the identity: few rows estimate it poorly
_COVARIANCE_ROWS = 20_000
_LEAST_VARIANCE = 1e-8


class Vectors(NamedTuple):
    """What a linear head reads of each example, [examples, width], and what its loss compares the scores with."""

    inputs: Tensor
    targets: Tensor

    @classmethod
    def of(cls, head: Head[Any, Any], cached: Examples) -> Self:
        """From examples that hold the encoder's `features`."""
        order, inputs, targets = [], [], []
        for indices, batch in cached.sweep(head.input_layer().weight.device):
            order += indices.tolist()
            inputs.append(head.vectors(batch["features"].float(), batch))
            targets.append(batch["targets"])
        if not all(part.isfinite().all() for part in inputs):
            raise DivergedError("the encoder's outputs are not finite")
        return cls(torch.cat(inputs), torch.cat(targets)).take(torch.tensor(order).argsort())

    def take(self, rows: Any) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows])

    def joined(self, other: Self | None) -> Self:
        return self if other is None else type(self)(*map(torch.cat, zip(self, other, strict=True)))


class Solution(NamedTuple):
    """A linear layer on the vectors as they come, and the penalty that it was fitted with."""

    weight: Tensor
    bias: Tensor
    l2: float

    def scores(self, vectors: Vectors) -> Tensor:
        return nn.functional.linear(vectors.inputs, self.weight, self.bias)

    @torch.no_grad()
    def install(self, head: Head[Any, Any]) -> None:
        head.input_layer().weight.copy_(self.weight)
        head.input_layer().bias.copy_(self.bias)


def solve(head: Head[Any, Any], train: Vectors, l2: float) -> Solution:
    """The layer that minimises the head's own loss plus `l2` / 2 times the squared weights."""
    *_, last = _path(head, train, _down_to(l2))
    return last


def validate(
    head: Head[Any, Any], splits: Sequence[tuple[Vectors, Vectors]], l2: float | None, deadline: float | None
) -> tuple[float, list[Solution]]:
    """Fit on the first of each pair in `splits`. Return the summed loss on the second ones, and the solutions.

    Without `l2`, ever weaker penalties are tried until that loss rises or the `deadline` passes.
    """
    lowest, best = math.inf, list[Solution]()
    targets = torch.cat([held_out.targets for _, held_out in splits])
    scales = (1.0,) if head.classes(targets) is None else _SCALES
    paths = [_path(head, train, _PENALTIES if l2 is None else _down_to(l2)) for train, _ in splits]
    for solutions in zip(*paths, strict=True):
        scores = torch.cat([one.scores(held_out) for one, (_, held_out) in zip(solutions, splits, strict=True)])
        loss = min(float(head.loss(scale * scores, {"targets": targets})[0]) for scale in scales)
        if l2 is None and best and loss >= lowest:
            break
        lowest, best = loss, list(solutions)
        if l2 is None and deadline is not None and time.time() > deadline and best[0].l2 < 1:
            break
    return lowest, best


def _down_to(l2: float) -> list[float]:
    return [*(penalty for penalty in _PENALTIES if penalty > l2), l2]


def _path(head: Head[Any, Any], train: Vectors, penalties: Sequence[float]) -> Iterator[Solution]:
    mean, whitening = _whitening(train.inputs, head.classes(train.targets))
    inputs, outputs = (train.inputs - mean) @ whitening, head.input_layer().out_features
    weight = inputs.new_zeros(outputs, inputs.shape[1], requires_grad=True)
    bias = inputs.new_zeros(outputs, requires_grad=True)

    def minimise(l2: float) -> None:
        optimizer = torch.optim.LBFGS(
            [weight, bias], max_iter=_ITERATIONS, history_size=8, tolerance_change=1e-7, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss, _ = head.loss(nn.functional.linear(inputs, weight, bias), {"targets": train.targets})
            (mean_loss := (loss + l2 / 2 * weight.square().sum()) / len(inputs)).backward()
            return mean_loss.detach()

        optimizer.step(objective)

    for l2 in penalties:
        minimise(l2)
        folded = weight.detach() @ whitening.T
        yield Solution(folded, bias.detach() - folded @ mean, l2)


def _whitening(inputs: Tensor, classes: Tensor | None) -> tuple[Tensor, Tensor]:
    """The mean, and a matrix that shrinks the directions in which the rows of one class differ most.

    It is that of shrinkage LDA, or without classes of the whole covariance, scaled to a mean squared length of 1.
    """
    step, mean = len(inputs) // _COVARIANCE_ROWS + 1, inputs.mean(0)
    residuals = centred = (inputs[::step] - mean).double()
    if classes is not None:
        _, members, sizes = classes[::step].unique(return_inverse=True, return_counts=True)
        centres = centred.new_zeros(len(sizes), centred.shape[1]).index_add(0, members, centred) / sizes[:, None]
        residuals = centred - centres[members]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitening = axes / variances.lerp(variances.mean(), _SHRINKAGE).clamp(min=_LEAST_VARIANCE).sqrt()
    length = (centred @ whitening).square().sum(1).mean().clamp(min=_LEAST_VARIANCE).sqrt()
    return mean, (whitening / length).float()
