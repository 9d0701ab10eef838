"""The neural classifier: pool each window's states, then the windows, and score the labels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from tokenizers import Encoding
from torch import Tensor, nn

from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Space
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import sentence_ends
from seqarena.components.tasks.classify.schema import UNKNOWN, ClassifySpec, Document, Logits
from seqarena.components.text.examples import Example
from seqarena.components.text.network import Head, HeadConfig
from seqarena.components.text.windows import cover, tokenize
from seqarena.components.training.batches import Batch

LongText = Literal["head", "head_tail", "windows", "sentences"]

_GROUPS = 6  # about this many groups of sentences fill a window
_LONG_WORDS = 150  # texts of more words may not fit the default window
_TRAINING_WINDOWS = 16  # of one text: its activations must fit in memory together


class ClassifierConfig(HeadConfig):
    pooling: Literal["last", "mean", "max", "attention"] = "mean"
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    long_text: LongText = "windows"
    """How a text of more than `max_length` tokens is read. Only `windows` reads all of it."""


class ClassifierHead(Head[Document, Logits]):
    """Scores the labels from the pooled states of all of a text's windows."""

    Config = ClassifierConfig
    spec: ClassifySpec
    idf: Tensor

    def __init__(self, spec: ClassifySpec, encoder: TokenEncoder, config: ClassifierConfig) -> None:
        super().__init__(spec, encoder, config, pair=spec.pairs)
        # A zero query equals mean pooling. With a frozen encoder it is never trained, and so stays zero.
        self.query = nn.Parameter(torch.zeros(encoder.width)) if config.pooling == "attention" else None
        self.output = nn.Sequential(nn.Dropout(config.head_dropout), nn.Linear(encoder.width, len(spec.labels)))
        vocabulary = max(self.tokenizer.get_vocab().values()) + 1 if config.long_text == "sentences" else 0
        self.register_buffer("idf", torch.zeros(vocabulary))

    @classmethod
    def space(cls, spec: ClassifySpec, *, pretrained: bool) -> Space:
        space: Space = {"label_smoothing": [0.0, 0.1]}
        if spec.lengths.p95 > _LONG_WORDS:
            space |= {"long_text": ["windows", "head", "head_tail", "sentences"], "max_length": [128, 256, 512]}
        return space

    def examples(self, instances: Sequence[Document]) -> list[Example]:
        idf = self.idf.cpu().numpy()
        return [self._read(document, idf)[0] for document in instances]

    def labelled(self, cases: EvaluationSet[Document]) -> list[Example]:
        return list(map(_with_target, self.examples(cases.instances), self.spec.targets(cases.truth)))

    def training_set(self, cases: EvaluationSet[Document]) -> tuple[list[Example], list[str]]:
        if len(self.idf) and not self.idf.any():  # later chunks of a stream reuse the first chunk's IDF
            texts = [f"{document.text}\n{document.text_pair}" for document in cases.instances]
            found_in = np.zeros(len(self.idf))
            for tokens in self.tokenizer.encode_batch(texts, add_special_tokens=False):
                found_in[list(set(tokens.ids))] += 1
            self.idf.copy_(torch.from_numpy(np.log((1 + len(texts)) / (1 + found_in))))
        (cases, notes), idf = self.spec.learnable(cases), self.idf.cpu().numpy()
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
        return list(map(_with_target, examples, self.spec.targets(cases.truth))), notes

    def features(self, encoder: TokenEncoder, states: Tensor, batch: Batch) -> Tensor:
        padding = ~batch["mask"][..., None]
        if self.config.pooling == "last":
            pooled = encoder.last(states, batch["mask"])
        elif self.config.pooling == "max":
            pooled = states.masked_fill(padding, -torch.inf).amax(1)
        elif self.query is None:
            pooled = states.masked_fill(padding, 0).sum(1) / batch["mask"].sum(1, keepdim=True)
        else:
            states = states.masked_fill(padding, 0)
            salience = (states @ self.query)[..., None]
            pooled = (salience.masked_fill(padding, -torch.inf).softmax(1) * states).sum(1)
        windows = batch["first_window"][:, None] + torch.arange(batch["items"].shape[1], device=states.device)
        return pooled[windows * batch["items"]]

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        windows = batch["items"][..., None]
        if self.config.pooling == "max":
            pooled = features.masked_fill(~windows, -torch.inf).amax(1)
        else:
            pooled = (features * windows).sum(1) / windows.sum(1)
        logits: Tensor = self.output(pooled)
        return logits

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        targets = batch["targets"][:, 0]
        total = nn.functional.cross_entropy(
            scores, targets, ignore_index=UNKNOWN, reduction="sum", label_smoothing=self.config.label_smoothing
        )
        return total, (targets != UNKNOWN).sum()

    def decode(self, scores: Tensor, batch: Batch) -> list[Logits]:
        return list(scores.double().cpu().numpy())

    def _read(
        self, document: Document, idf: NDArray[np.float32], most_windows: int | None = None
    ) -> tuple[Example, int, int]:
        """The example, the number of tokens in the document, and how many of those the example holds."""
        texts = [document.text, document.text_pair] if self.spec.pairs else [document.text]
        tokens = [tokenize(self.tokenizer, text) for text in texts]
        rooms = _share(self.template.room, list(map(len, tokens)))
        sides = [_select(self.config.long_text, *side, idf) for side in zip(texts, tokens, rooms, strict=True)]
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


def _with_target(example: Example, target: int) -> Example:
    return example.with_arrays(targets=np.array([target], dtype=np.int64))


def _share(room: int, lengths: list[int]) -> list[int]:
    """Divide a window's tokens between the texts. In a pair each may have half, and what the other does not use."""
    if len(lengths) == 1:
        return [room]
    first = min(lengths[0], max(room // 2, room - lengths[1]))
    return [first, room - first]


def _select(how: LongText, text: str, tokens: Encoding, room: int, idf: NDArray[np.float32]) -> list[Sequence[int]]:
    """For each window, the positions of the at most `room` tokens that it holds."""
    length = len(tokens)
    if length <= room:
        return [range(length)]
    match how:
        case "head":
            return [range(room)]
        case "head_tail":  # a quarter and three quarters, the best split in Sun et al. (2019)
            return [[*range(room // 4), *range(length - (room - room // 4), length)]]
        case "windows":
            return [*cover(length, room, room // 8)]
        case "sentences":
            return [_highest_tfidf(_sentence_groups(text, tokens, max(room // _GROUPS, 1)), tokens, room, idf)]


def _sentence_groups(text: str, tokens: Encoding, size: int) -> list[range]:
    """Runs of whole sentences of at least `size` tokens. Text without punctuation is cut at three times that."""
    ends = np.searchsorted([end for _, end in tokens.offsets], sentence_ends(text), "right")
    cuts = [0]
    for end in [*ends.tolist(), len(tokens)]:
        while end - cuts[-1] > 3 * size:
            cuts.append(cuts[-1] + 2 * size)
        if end - cuts[-1] >= size or cuts[-1] < end == len(tokens):
            cuts.append(end)
    return [range(start, end) for start, end in pairwise(cuts)]


def _highest_tfidf(groups: list[range], tokens: Encoding, room: int, idf: NDArray[np.float32]) -> Sequence[int]:
    """The groups of highest mean TF-IDF that fit together, in the text's own order."""
    ids = np.array(tokens.ids)
    weights = (1 + np.log(np.bincount(ids)[ids])) * idf[ids]
    chosen: list[int] = []
    for group in sorted(groups, key=lambda group: -weights[group.start : group.stop].mean()):
        if len(chosen) + len(group) <= room:
            chosen += group
    return sorted(chosen)
