"""A linear head on a pretrained encoder's embeddings, which are frozen or were first fine-tuned contrastively."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Value
from seqarena.components.text import contrastive, frozen, linear
from seqarena.components.text.examples import Example, Examples
from seqarena.components.text.linear import Vectors
from seqarena.components.text.network import Network
from seqarena.components.training.batches import Indices
from seqarena.components.training.context import FitContext
from seqarena.components.training.distributed.process_group import ProcessGroup

_LEAST_EPOCHS = 0.5  # of a contrastive training; a shorter one leaves the embeddings as they were
_HEAD_SHARE = 0.1  # of the time, which contrastive trainings leave for the linear heads


class Embeddings(NamedTuple):
    """The vectors of some examples, and of the labels' names if the head offers those as further examples."""

    rows: Vectors
    names: Vectors | None


class EmbeddingFit:
    """Fits the linear head of `network`, and keeps what it chose and what the user should know."""

    def __init__(self, network: Network[Any, Any], config: Any, fit_context: FitContext) -> None:
        self.network, self.head, self.config, self.fit_context = network, network.head, config, fit_context
        self.use_names: bool | None = getattr(config, "label_names", False)
        self.names = [] if self.use_names is False else self.head.label_examples()
        self.l2: float | None = config.l2
        self.epochs: float | None = None
        """Those of the last contrastive training, if there was one."""

    @property
    def settled(self) -> dict[str, Value]:
        chosen: dict[str, Value] = {"l2": self.l2, **({"label_names": self.use_names} if self.names else {})}
        return chosen | ({"frozen": True} if self.epochs is None else {"epochs": self.epochs})

    @property
    def notes(self) -> list[str]:
        tuned = f"The encoder was fine-tuned contrastively for {self.epochs:.2g} epochs. " if self.epochs else ""
        names = f", and learnt from {counted(len(self.names), 'label name')} as examples too"
        return [f"{tuned}Its linear head has the penalty l2={self.l2:g}{names * bool(self.names and self.use_names)}."]

    def embed(self, examples: Examples) -> Embeddings:
        """With the encoder as it is now. Examples that hold its features are not encoded again."""
        cached = frozen.cache_features(self.network, examples) if examples.examples[0].windows else examples
        names = frozen.cache_features(self.network, Examples(self.names))
        return Embeddings(Vectors.of(self.head, cached), Vectors.of(self.head, names) if self.names else None)

    def embed_contrastively(
        self, examples: Examples, trainings: Sequence[Indices], checks: Examples
    ) -> tuple[list[Embeddings], float]:
        """Embed all `examples` after each of the `trainings` on some of them, which start from the same weights.

        Also returns the seconds of the last, whose weights the encoder keeps. Time is left to score `checks`.
        """
        if ProcessGroup(self.fit_context.device).size > 1:
            raise SkippedError("contrastive fine-tuning compares all the texts of a batch, so it needs one worker")
        end, encoding = self._plan(examples, trainings, checks)
        trained = {name: one for name, one in self.network.named_parameters() if one.requires_grad}
        start = {name: one.detach().to("cpu", copy=True) for name, one in trained.items()}
        embeddings, began = [], time.time()
        for done, rows in enumerate(trainings):
            self.network.load_state_dict(start, strict=False)
            began, to_come = time.time(), trainings[done:]
            share = len(rows) / sum(map(len, to_come))
            deadline = end and began + share * (end - began - encoding * len(to_come))
            chosen: list[Example] = [*(examples.examples[row] for row in rows), *self.names]
            context = replace(self.fit_context, deadline=deadline)
            self.epochs = contrastive.fine_tune(self.network, chosen, self.config, context)
            embeddings.append(self.embed(examples))
        return embeddings, time.time() - began

    def choose(self, splits: Sequence[tuple[Embeddings, Indices, Indices]]) -> list[list[Any]]:
        """Settle the open settings on `splits`, each with rows to fit on and rows to hold out, and predict those."""

        def validate(*, with_names: bool) -> tuple[float, list[linear.Solution]]:
            pairs = [
                (vectors.take(train).joined(names if with_names else None), vectors.take(held_out))
                for (vectors, names), train, held_out in splits
            ]
            return linear.validate(self.head, pairs, self.l2, self.fit_context.deadline)

        loss, solutions = validate(with_names=bool(self.use_names))
        self.l2 = solutions[0].l2
        if self.names and self.use_names is None:
            loss_with_names, with_names = validate(with_names=True)
            self.use_names = loss_with_names < loss
            solutions = with_names if self.use_names else solutions
        held_out = (embeddings.rows.take(rows) for embeddings, _, rows in splits)
        return [self.head.decode(one.scores(rows), {}) for one, rows in zip(solutions, held_out, strict=True)]

    def finish(self, embeddings: Embeddings, rows: Indices) -> None:
        """Fit the head on `rows`. Settings that are still open are chosen on the other rows, or on a fifth of these."""
        if self.l2 is None or (self.names and self.use_names is None):
            others = np.setdiff1d(np.arange(len(embeddings.rows.inputs)), rows)
            shuffled, fifth = np.random.default_rng(0).permutation(rows), max(len(rows) // 5, 1)
            self.choose(
                [(embeddings, rows, others) if len(others) else (embeddings, shuffled[fifth:], shuffled[:fifth])]
            )
        assert self.l2 is not None
        train = embeddings.rows.take(rows).joined(embeddings.names if self.use_names else None)
        linear.solve(self.head, train, self.l2).install(self.head)

    def _plan(self, examples: Examples, trainings: Sequence[Indices], checks: Examples) -> tuple[float | None, float]:
        """When the contrastive trainings must be over, and the seconds of one encoding of the `examples`."""
        if (deadline := self.fit_context.deadline) is None:
            return None, 0.0
        speed = frozen.measure(self.network, examples, 1, self.config)
        encoding, seconds = speed.inference * int(examples.sizes.sum()), deadline - time.time()
        reserve = _HEAD_SHARE * seconds + speed.inference * int(checks.sizes.sum()) * self.fit_context.scoring_passes
        epoch = speed.training * sum(int(examples.sizes[rows].sum()) for rows in trainings)
        needed = min(_LEAST_EPOCHS, self.config.epochs) * epoch + len(trainings) * encoding + reserve
        if len(checks) and needed > seconds:  # a refit, which has no checks, must end with a model
            raise SkippedError(
                f"too slow for the budget: {counted(len(trainings), 'contrastive training')} and the scoring need at "
                f"least {needed:,.0f} s, and {max(seconds, 0):,.0f} s are left"
            )
        return deadline - reserve, encoding
