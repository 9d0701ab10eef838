"""The neural tagger: the state of each word's first subword, scored by a softmax or a CRF."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Space, Value
from seqarena.components.core.exportable import ExportableEncoder, LinearHead, Probe
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Calibration, EvaluationSet
from seqarena.components.data.values.tagging_schemes import OUTSIDE, to_iob2
from seqarena.components.tasks.tag.crf import Crf
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec
from seqarena.components.text.examples import Example
from seqarena.components.text.network import Head, HeadConfig
from seqarena.components.training.batches import Batch
from seqarena.components.training.context import TrainConfig
from seqarena.components.training.weights import scale_learning_rate

_TRANSITION_LR_SCALE = 10.0  # a transition is one weight, where an emission sums hundreds that all move at once
_PRETRAINED_LR_SCALE, _STEPS_IN_AN_EPOCH, _SMALLEST_BATCH = 1.5, 128, 8
_LETTERS = 14  # of a longer word, the two ends are read
_BUCKETS = 1021  # code points share embeddings modulo this prime, so there is no alphabet to save
_PAD, _EDGE = 0, 1


class TaggerConfig(HeadConfig):
    head: Literal["linear", "softmax", "crf"] = "crf"
    """`linear` tags each word by itself, as Transformers does. `softmax` decodes the best legal path."""
    char_width: int = Field(0, ge=0)
    """The size of the features drawn from a word's characters; 0 turns them off."""


class CharCNN(nn.Module):
    """A max-pooled convolution over each word's letters (Ma and Hovy, 2016), which describes unseen words too."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(_BUCKETS + 2, 16, padding_idx=_PAD)
        self.filters = nn.Linear(3 * 16, width)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[batch, words, letters], [batch, words] -> [batch, words, width]."""
        if not ids.is_cpu:  # padding gives zeros, and on a GPU computing them is faster than indexing by the mask
            return self._read(ids.flatten(0, 1)).view(*mask.shape, -1)
        pooled = self._read(ids[mask])
        return pooled.new_zeros(*mask.shape, pooled.shape[1]).masked_scatter(mask[..., None], pooled)

    def _read(self, ids: Tensor) -> Tensor:
        """[words, letters] -> [words, width]"""
        x = self.letters(ids)
        found = self.filters(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], dim=-1)).relu()
        pooled: Tensor = (found * (ids[:, 1:-1, None] != _PAD)).amax(1)
        return pooled


class TaggerHead(Head[Sentence, Tags]):
    """A text longer than a window is encoded in overlapping ones, and its tags are decoded as one path."""

    Config = TaggerConfig
    least_steps = 2000  # exact boundaries take longer to learn than one label a text
    spec: TagSpec

    def __init__(self, spec: TagSpec, encoder: TokenEncoder, config: TaggerConfig) -> None:
        super().__init__(spec, encoder, config)
        self.tags = spec.tags
        self.index = {tag: i for i, tag in enumerate(self.tags)}
        self.spelling = CharCNN(config.char_width) if config.char_width else None
        self.output = nn.Sequential(
            nn.Dropout(config.head_dropout), nn.Linear(encoder.width + config.char_width, len(self.tags))
        )
        self.crf = Crf(self.tags, learn=config.head == "crf")
        scale_learning_rate(self.crf, _TRANSITION_LR_SCALE)

    @classmethod
    def defaults(cls, spec: TagSpec, usual: dict[str, Value], *, pretrained: bool) -> dict[str, Value]:
        if not pretrained:
            characters: dict[str, Value] = {} if spec.words.by_character else {"char_width": 48}
            return {"head_dropout": 0.2, **characters, **usual}
        # Every word is an example, so small batches are steady enough, and a fit of one or two epochs needs the steps.
        schedule = TrainConfig.model_validate({key: usual[key] for key in usual.keys() & TrainConfig.model_fields})
        batch_size = min(schedule.batch_size, max(spec.rows // _STEPS_IN_AN_EPOCH, _SMALLEST_BATCH))
        learning_rate = _PRETRAINED_LR_SCALE * schedule.learning_rate
        return {"head": "linear", **usual, "batch_size": batch_size, "learning_rate": learning_rate}

    @classmethod
    def space(cls, spec: TagSpec, *, pretrained: bool) -> Space:
        if pretrained:  # another head could win by chance, and could then not be exported
            return {}
        characters: Space = {} if spec.words.by_character else {"char_width": [0, 48, 96]}
        return {"head": ["crf", "softmax"], **characters}

    def examples(self, instances: Sequence[Sentence]) -> list[Example]:
        return self._examples([(self.spec.read(sentence), None) for sentence in instances])

    def labelled(self, cases: EvaluationSet[Sentence]) -> list[Example]:
        return self._examples(self.spec.learnable(cases)[0])

    def training_set(self, cases: EvaluationSet[Sentence]) -> tuple[list[Example], list[str]]:
        sentences, notes = self.spec.learnable(cases)
        # A batch of whole documents would not fit in memory, so they are learnt from in pieces.
        pieces = [(words[part], tags[part]) for words, tags in sentences for part in _pieces(tags, self.template.room)]
        return self._examples(pieces), notes

    def background_bias(self) -> Tensor:
        return self.input_layer().bias.detach()[self.index[OUTSIDE]]

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        if self.spelling is not None:
            features = torch.cat([features, self.spelling(batch["spelling"], batch["items"])], dim=-1)
        emissions: Tensor = self.output(features)
        return emissions

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        words, targets = batch["items"], batch["targets"]
        if self.config.head == "crf":
            return -self.crf.log_likelihood(scores, targets, words).sum(), words.sum()
        losses = nn.functional.cross_entropy(scores.flatten(0, 1), targets.flatten(), reduction="none")
        return (losses * words.flatten()).sum(), words.sum()

    def decode(self, scores: Tensor, batch: Batch) -> list[Tags]:
        if self.config.head == "linear":
            paths = zip(scores.argmax(-1).tolist(), batch["items"].sum(1).tolist(), strict=True)
            return [to_iob2([self.tags[i] for i in path[:words]]) for path, words in paths]
        return [[self.tags[i] for i in path] for path in self.crf.decode(scores, batch["items"])]

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> ExportableEncoder:
        if self.config.head == "crf" or self.spelling is not None:
            part = "decodes with a CRF" if self.config.head == "crf" else "reads each word's letters"
            raise InputError(
                f"Its head {part}, which only seqarena can. Train it with 'head: linear' and 'char_width: 0'."
            )
        notes = [
            "Each word takes the tag of its first subword, and an I- tag that continues nothing opens an entity. "
            "Give the text as a list of words. The pipeline of Transformers finds words by its own rules, which with "
            "some tokenizers split one at a hyphen, and with others join a comma in a plain text to the word before.",
            f"A text of more than {self.max_length} tokens is cut there. seqarena tags all of it, in windows.",
        ]
        if self.config.head == "softmax":
            notes.append("Where the best tags are not valid IOB2, seqarena takes the best path that is.")
        if self.spec.stops:
            notes.append("seqarena also trims punctuation from the ends of an entity.")
        return ExportableEncoder(
            kind="TokenClassification",
            encoder=encoder,
            max_length=self.max_length,
            head=LinearHead(*(parameter.detach() for parameter in self.output.parameters())),
            labels=self.tags,
            normalizer="Lowercase" if self.spec.lowercase else None,
            probe=lambda sentence, _: Probe((sentence.tokens,), self.examples([sentence])[0].windows[0].ids),
            notes=notes,
        )

    def _examples(self, rows: Sequence[tuple[list[str], Tags | None]]) -> list[Example]:
        # Each word is tokenised by itself, so that none can merge with its neighbour. The space before it is for
        # byte-level tokenizers, to which it marks the start of a word.
        space = "" if self.spec.words.by_character else " "
        distinct = {word for words, _ in rows for word in words}
        subwords = {word: self.template.ids(space + word) or [self.template.unknown] for word in distinct}
        examples = []
        for words, tags in rows:
            windows, window, position = self.template.slide([i for word in words for i in subwords[word]], overlap=3)
            firsts = np.cumsum([0, *(len(subwords[word]) for word in words)])[:-1]
            arrays: dict[str, NDArray[Any]] = {"window": window[firsts], "position": position[firsts]}
            if self.spelling is not None:
                letters = [_character_ids(_ends(word)) for word in words]
                arrays["spelling"] = np.array(letters, dtype=np.int32).reshape(-1, _LETTERS + 2)
            if tags is not None:
                arrays["targets"] = np.array([self.index[tag] for tag in tags], dtype=np.int64)
            examples.append(Example(windows, len(words), arrays))
        return examples


def _pieces(tags: Tags, size: int) -> Iterator[slice]:
    """Runs of about `size` words that cover a sentence. No entity is cut."""
    start = 0
    while start < len(tags):
        end = start + size
        while end < len(tags) and tags[end].startswith("I-"):
            end += 1
        yield slice(start, end)
        start = end


def _ends(word: str) -> str:
    return word if len(word) <= _LETTERS else word[: _LETTERS // 2] + word[-_LETTERS // 2 :]


@lru_cache(maxsize=50_000)
def _character_ids(word: str) -> tuple[int, ...]:
    return (_EDGE, *(2 + ord(letter) % _BUCKETS for letter in word), _EDGE, *[_PAD] * (_LETTERS - len(word)))
