"""The base of the heads that answer once for a whole text: pool each window's states, then the windows."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Space
from seqarena.components.core.exportable import ExportableEncoder, LinearHead, Pooling, Probe
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.responses import Prediction
from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.counts import Floats
from seqarena.components.text.documents import Document, DocumentSpec
from seqarena.components.text.examples import Example
from seqarena.components.text.long_texts import LongText, select_tokens, share_room
from seqarena.components.text.network import EmbeddingConfig, Head, HeadConfig, PretrainedConfig
from seqarena.components.text.windows import tokenize
from seqarena.components.training.batches import Batch

_LONG_WORDS = 150  # texts of more words may not fit the default window
_TRAINING_WINDOWS = 16  # of one text: its activations must fit in memory together
_READS_OF_A_LONG_TEXT = {
    "head": "seqarena does the same.",
    "head_tail": "seqarena reads its start and its end, so the answers can differ.",
    "windows": "seqarena reads all of it, in windows that it pools, so the answers can differ.",
    "sentences": "seqarena reads its most distinctive sentences, so the answers can differ.",
}


class PooledConfig(HeadConfig):
    pooling: Literal["first", "last", "mean", "max", "attention"] = "mean"
    long_text: LongText = "windows"
    """How a text of more than `max_length` tokens is read. Only `windows` reads all of it."""


class PooledHead(Head[Document, Floats]):
    """One linear layer on the pooled states of all of a text's windows. A task adds its `targets` and its `loss`."""

    Pretrained: ClassVar[type[PretrainedConfig]] = EmbeddingConfig
    idf: Tensor

    def __init__(self, spec: DocumentSpec, encoder: TokenEncoder, config: PooledConfig, outputs: int) -> None:
        super().__init__(spec, encoder, config, pair=spec.pairs)
        # A zero query equals mean pooling. With a frozen encoder it is never trained, and so stays zero.
        self.query = nn.Parameter(torch.zeros(encoder.width)) if config.pooling == "attention" else None
        self.output = nn.Sequential(nn.Dropout(config.head_dropout), nn.Linear(encoder.width, outputs))
        vocabulary = max(self.tokenizer.get_vocab().values()) + 1 if config.long_text == "sentences" else 0
        self.register_buffer("idf", torch.zeros(vocabulary))

    @classmethod
    def space(cls, spec: Any, *, pretrained: bool) -> Space:
        if spec.lengths.p95 <= _LONG_WORDS:
            return {}
        return {"long_text": ["windows", "head", "head_tail", "sentences"], "max_length": [128, 256, 512]}

    @abstractmethod
    def targets(self, truth: Any) -> NDArray[Any]:
        """What `loss` compares the scores with, as [cases] or [cases, outputs]. A batch has [batch, 1 or outputs]."""

    def learnable(self, cases: EvaluationSet[Document]) -> tuple[EvaluationSet[Document], list[str]]:
        """The cases that it can learn from, and notes on any others."""
        return cases, []

    def linear_layer(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that turn the pooled state into what `decode` returns."""
        return self.output.get_parameter("1.weight").detach(), self.output.get_parameter("1.bias").detach()

    def examples(self, instances: Sequence[Document]) -> list[Example]:
        idf = self.idf.cpu().numpy()
        return [self._read(document, idf)[0] for document in instances]

    def labelled(self, cases: EvaluationSet[Document]) -> list[Example]:
        return list(map(_with_target, self.examples(cases.instances), self.targets(cases.truth)))

    def training_set(self, cases: EvaluationSet[Document]) -> tuple[list[Example], list[str]]:
        if len(self.idf) and not self.idf.any():  # later chunks of a stream reuse the first chunk's IDF
            texts = [f"{document.text}\n{document.text_pair}" for document in cases.instances]
            found_in = np.zeros(len(self.idf))
            for tokens in self.tokenizer.encode_batch(texts, add_special_tokens=False):
                found_in[list(set(tokens.ids))] += 1
            self.idf.copy_(torch.from_numpy(np.log((1 + len(texts)) / (1 + found_in))))
        (cases, notes), idf = self.learnable(cases), self.idf.cpu().numpy()
        if not cases.instances:  # a chunk of a stream may have only labels that its sample lacked
            return [], notes
        examples, lengths, read = zip(
            *(self._read(one, idf, _TRAINING_WINDOWS) for one in cases.instances), strict=True
        )
        if long := sum(length > self.template.room for length in lengths):
            dropped = sum(lengths) - sum(read)
            loss = f"{dropped:,} tokens ({dropped / sum(lengths):.1%} of the training text)" if dropped else "nothing"
            notes.append(
                f"{long:,} of {counted(len(examples), 'training text')} did not fit a window of {self.max_length} "
                f"tokens; long_text={self.config.long_text} dropped {loss}."
            )
        return list(map(_with_target, examples, self.targets(cases.truth))), notes

    def features(self, encoder: TokenEncoder, states: Tensor, batch: Batch) -> Tensor:
        pooled = _pool(self.config.pooling, self.query, encoder, states, batch["mask"])
        windows = batch["first_window"][:, None] + torch.arange(batch["items"].shape[1], device=states.device)
        return pooled[windows * batch["items"]]

    def vectors(self, features: Tensor, batch: Batch) -> Tensor:
        windows = batch["items"][..., None]
        if self.config.pooling == "max":
            return features.masked_fill(~windows, -torch.inf).amax(1)
        return (features * windows).sum(1) / windows.sum(1)

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        scores: Tensor = self.output(self.vectors(features, batch))
        return scores

    def decode(self, scores: Tensor, batch: Batch) -> list[Floats]:
        return list(scores.double().cpu().numpy())

    def _exportable(
        self,
        encoder: TokenEncoder,
        labels: Sequence[str],
        scores: Callable[[Prediction], Sequence[float]],
        config: dict[str, Any],
        *,
        slope: float = 1.0,
        intercept: float = 0.0,
        notes: Sequence[str] = (),
    ) -> ExportableEncoder:
        """The export of a task's head.

        Args:
            encoder: The encoder under this head.
            labels: The names of the outputs.
            scores: Finds the number for each of them in a prediction.
            config: The `problem_type`, and any further keys of config.json.
            slope: What the task's calibration multiplies the outputs by.
            intercept: What it then adds.
            notes: Where else the task's answers differ from the export's.
        """

        def probe(document: Document, predict: Callable[[], Prediction]) -> Probe:
            texts = (document.text, document.text_pair) if self.spec.pairs else (document.text,)
            return Probe(texts, self.examples([document])[0].windows[0].ids, scores(predict()))

        (weight, bias), query = self.linear_layer(), None if self.query is None else self.query.detach()
        longer = f"A text of more than {self.max_length} tokens is cut there, if you ask for truncation."
        return ExportableEncoder(
            kind="SequenceClassification",
            encoder=encoder,
            max_length=self.max_length,
            pooling=Pooling(self.config.pooling, partial(_pool, self.config.pooling, query, encoder)),
            head=LinearHead(weight * slope, bias * slope + intercept),
            labels=labels,
            config=config,
            pairs=self.spec.needs_pair,
            normalizer="NFC",
            probe=probe,
            notes=[f"{longer} {_READS_OF_A_LONG_TEXT[self.config.long_text]}", *notes],
        )

    def _read(
        self, document: Document, idf: NDArray[np.float32], most_windows: int | None = None
    ) -> tuple[Example, int, int]:
        """The example, the number of tokens in the document, and how many of those the example holds."""
        texts = [document.text, document.text_pair] if self.spec.pairs else [document.text]
        tokens = [tokenize(self.tokenizer, text) for text in texts]
        rooms = share_room(self.template.room, list(map(len, tokens)))
        sides = [select_tokens(self.config.long_text, *side, idf) for side in zip(texts, tokens, rooms, strict=True)]
        count = max(map(len, sides))
        count = min(count, most_windows or count)
        # Spread over the whole text; the side of a pair that has fewer windows repeats them.
        sides = [[side[i * len(side) // count] for i in range(count)] for side in sides]
        ids = [side.ids for side in tokens]
        windows = [
            self.template.fill(*([side[p] for p in positions] for side, positions in zip(ids, window, strict=True)))
            for window in zip(*sides, strict=True)
        ]
        return Example(windows, count), sum(map(len, ids)), sum(len(set().union(*side)) for side in sides)


def _pool(how: str, query: Tensor | None, encoder: TokenEncoder, states: Tensor, mask: Tensor) -> Tensor:
    """[windows, time, width] -> [windows, width]"""
    padding = ~mask[..., None]
    if how == "first":
        return states[:, 0]
    if how == "last":
        return encoder.last(states, mask)
    if how == "max":
        return states.masked_fill(padding, -torch.inf).amax(1)
    states = states.masked_fill(padding, 0)
    if query is None:
        return states.sum(1) / mask.sum(1, keepdim=True)
    salience = (states @ query)[..., None]
    return (salience.masked_fill(padding, -torch.inf).softmax(1) * states).sum(1)


def _with_target(example: Example, target: Any) -> Example:
    return example.with_arrays(targets=np.atleast_1d(target))
