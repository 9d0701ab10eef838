"""The neural answerer: one softmax over all spans of a context, from encoder states and word-match features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Value
from seqarena.components.core.exportable import ExportableEncoder, LinearHead
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Calibration, EvaluationSet
from seqarena.components.evaluation.counts import Ints
from seqarena.components.tasks.answer.matching import MATCH_FEATURES, Matches, question_kind
from seqarena.components.tasks.answer.reading import QuestionTokenizer, best_span
from seqarena.components.tasks.answer.schema import AnswerSpec, GoldAnswers, Question, Span
from seqarena.components.text.examples import Example
from seqarena.components.text.network import HEAD_LR_SCALE, Head, HeadConfig, PretrainedConfig
from seqarena.components.training.batches import Batch
from seqarena.components.training.weights import scale_learning_rate

_NO_ANSWER, _UNLEARNABLE = -1, -2  # in place of a span's first token
_HIDDEN = 64
_INSIDE_SCALE = 0.3  # a span adds up many inside scores, and only one start and one end
_IMPOSSIBLE = -1e9  # finite, so that a context with no span at all still has a gradient
_MATCH_RATE = 0.015  # a match feature's few weights must grow large, whereas a state has hundreds that all move at once
_FEW_QUESTIONS = 5000


class AnswererConfig(HeadConfig):
    head: Literal["matching", "linear"] = "matching"
    """`linear` is BERT's start and end layer, which can be exported. It needs far more questions to learn from."""
    max_answer_length: int = Field(40, ge=1)
    """The most tokens in an answer."""
    excerpt_length: int = Field(512, ge=1)
    """The most tokens of a context that training reads, from around the answer. Prediction reads all of it."""


class AnswererHead(Head[Question, Span]):
    """Scores a span as its first token's start score, its last token's end score, and its tokens' inside scores.

    Learning to match a question with its context takes an encoder tens of thousands of examples. The match features
    say where they match, which leaves it to learn what an answer looks like.
    """

    Config = AnswererConfig
    spec: AnswerSpec

    def __init__(self, spec: AnswerSpec, encoder: TokenEncoder, config: Any) -> None:
        super().__init__(spec, encoder, config, pair=True)
        self.reader = QuestionTokenizer(self.template)
        self.dropout = nn.Dropout(config.head_dropout)
        self.from_states = nn.Linear(encoder.width, 2 if config.head == "linear" else _HIDDEN + 3)
        if config.head == "linear":
            return
        self.from_clues = nn.Linear(MATCH_FEATURES + len(spec.question_words), _HIDDEN + 3)  # a stored weight's name
        self.output = nn.Linear(_HIDDEN, 3)
        head_rate = config.learning_rate * (HEAD_LR_SCALE if isinstance(config, PretrainedConfig) else 1)
        scale_learning_rate(self.from_clues, max(_MATCH_RATE / head_rate, 1))

    @classmethod
    def defaults(cls, spec: AnswerSpec, usual: dict[str, Value], *, pretrained: bool) -> dict[str, Value]:
        # A small file is usually trained on in minutes, where many cheap steps do more than a few thorough ones.
        return usual | {"excerpt_length": 80, "batch_size": 8} if pretrained and spec.rows < _FEW_QUESTIONS else usual

    def examples(self, instances: Sequence[Question]) -> list[Example]:
        return [self._with_matches(question, self.reader.read(question)) for question in instances]

    def labelled(self, cases: EvaluationSet[Question]) -> list[Example]:
        return list(map(self._with_target, self.examples(cases.instances), cases.truth))

    def training_set(self, cases: EvaluationSet[Question]) -> tuple[list[Example], list[str]]:
        rng = np.random.default_rng(0)
        read = [
            self._with_target(self._with_matches(question, self._excerpt(question, gold, rng)), gold)
            for question, gold in zip(cases.instances, cases.truth, strict=True)
        ]
        examples = [example for example in read if example.arrays["targets"][0] != _UNLEARNABLE]
        if not examples:
            raise InputError("No training answer is a run of whole words that fits in 'max_answer_length' tokens.")
        note = (
            f"Left out {counted(len(read) - len(examples), 'training question')} whose answer is not in the context, "
            f"or is longer than max_answer_length ({self.config.max_answer_length} tokens)."
        )
        return examples, [note] if len(examples) < len(read) else []

    def input_layer(self) -> nn.Linear:
        return self.from_states

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        if self.config.head == "linear":
            return nn.functional.pad(self.from_states(self.dropout(features)), (0, 1))  # with no inside scores
        kind = batch["kind"].expand(-1, features.shape[1], -1)
        mixed = self.from_states(self.dropout(features)) + self.from_clues(torch.cat([batch["matched"], kind], dim=-1))
        direct, hidden = mixed.split([3, _HIDDEN], dim=-1)
        scores: Tensor = direct + self.output(nn.functional.gelu(hidden))  # [batch, tokens, (start, end, inside)]
        return scores

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        longest = self.config.max_answer_length
        starts, ends = _two_ended(scores).masked_fill(~batch["edges"], _IMPOSSIBLE).unbind(-1)
        ends = nn.functional.pad(ends, (0, longest - 1), value=_IMPOSSIBLE).unfold(1, longest, 1)
        spans = (starts[..., None] + ends).flatten(1)  # [batch, tokens * longest]
        choices = nn.functional.pad(spans, (1, 0), value=0.0 if self.spec.unanswerable else _IMPOSSIBLE)
        first, last = batch["targets"].unbind(1)
        chosen = torch.where(first >= 0, 1 + first * longest + last - first, 0)
        counts = first != _UNLEARNABLE
        return (nn.functional.cross_entropy(choices, chosen, reduction="none") * counts).sum(), counts.sum()

    def decode(self, scores: Tensor, batch: Batch) -> list[Span]:
        tensors = _two_ended(scores.double()), batch["offsets"], batch["edges"]
        rows = zip(*(tensor.cpu().numpy() for tensor in tensors), strict=True)
        longest, may_abstain = self.config.max_answer_length, self.spec.unanswerable
        return [best_span(*row, longest=longest, may_abstain=may_abstain) for row in rows]

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> ExportableEncoder:
        if self.config.head != "linear":
            raise InputError(
                "Its head also reads which words of the context match the question, which only seqarena works out. "
                "Train it with 'head: linear'."
            )
        described = self.reader.exportable(encoder, self.max_length, self.config.max_answer_length)
        abstains = ["seqarena gives no answer if the best span's two logits add up to less than 0."]
        return replace(
            described,
            head=LinearHead(self.from_states.weight.detach(), self.from_states.bias.detach()),
            notes=[*described.notes, *abstains * self.spec.unanswerable],
        )

    def _excerpt(self, question: Question, gold: GoldAnswers, rng: np.random.Generator) -> Example:
        """Cut an excerpt of the context that holds the answer, at a random offset so that position gives no hint."""
        ids, offsets, edges = self.reader.tokenise(question.context)
        size = max(self.config.excerpt_length, self.config.max_answer_length)
        start, spare = 0, max(len(ids) - size, 0)
        if tokens := gold.span and _tokens_of(gold.span, offsets, edges):
            first, last = tokens
            start = min(max(first - int(rng.integers(max(size - (last - first), 1))), 0), spare)
        part = slice(start, start + size)
        return self.reader.arrange(question.question, ids[part], offsets[part], edges[part])

    def _with_matches(self, question: Question, example: Example) -> Example:
        if self.config.head == "linear":
            return example
        matches = Matches(question, self.spec)
        # A token takes the features of the word that it starts in. The extra row is for spaces at the very end.
        word = np.searchsorted(matches.spans[:, 1], example.arrays["offsets"][:, 0], side="right")
        matched = np.pad(matches.features(), ((0, 1), (0, 0)))[word]
        return example.with_arrays(matched=matched, kind=question_kind(question.question, self.spec)[None])

    def _with_target(self, example: Example, gold: GoldAnswers) -> Example:
        tokens = gold.span and _tokens_of(gold.span, example.arrays["offsets"], example.arrays["edges"])
        if not tokens or tokens[1] - tokens[0] >= self.config.max_answer_length:
            tokens = (_NO_ANSWER if self.spec.unanswerable and not gold.answers else _UNLEARNABLE, 0)
        return example.with_arrays(targets=np.array(tokens, dtype=np.int64))


def _two_ended(scores: Tensor) -> Tensor:
    """Fold the inside scores into the start and end scores: a span's total is a difference of two running sums."""
    start, end, inside = scores.unbind(-1)
    inside = _INSIDE_SCALE * inside
    through = inside.cumsum(1)
    return torch.stack([start - through + inside, end + through], dim=-1)


def _tokens_of(span: tuple[int, int], offsets: Ints, edges: NDArray[np.bool_]) -> tuple[int, int] | None:
    """The first and last token of the shortest answer that holds the characters of `span`."""
    firsts = np.flatnonzero(edges[:, 0] & (offsets[:, 0] <= span[0]))
    lasts = np.flatnonzero(edges[:, 1] & (offsets[:, 1] >= span[1]))
    if not len(firsts) or not len(lasts):
        return None
    # Several byte-level tokens can share one character.
    first, last = sorted((int(firsts[-1]), int(lasts[0])))
    return first, last
