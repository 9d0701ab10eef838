"""From a question to the windows that an encoder reads, and from the scores of their tokens back to a span."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tokenizers import Tokenizer

from seqarena.components.data.values.words import UNSPACED, marks
from seqarena.components.evaluation.counts import Ints
from seqarena.components.tasks.answer.schema import Question, Span
from seqarena.components.text.windows import Template, Window, anchor, cover

_LONGEST_ANSWER = 30  # tokens


@dataclass(frozen=True)
class ContextWindows:
    """A context, or a part of one, in windows that each begin with the question. Arrays have one row per token."""

    windows: list[Window]
    window: Ints
    """The window in which the token has most context, and from which its scores are taken."""
    position: Ints
    """The token's position in that window."""
    offsets: Ints
    """[tokens, 2]: its characters in the context, without spaces at either end."""
    edges: NDArray[np.bool_]
    """[tokens, 2]: whether an answer may start on it, and end on it."""

    def span(self, logits: Sequence[NDArray[Any]]) -> Span:
        """The answer of a model that gives [time, 2] start and end logits for each window, as BERT does."""
        scores = np.stack(logits)[self.window, self.position].astype(np.float64)
        return best_span(scores, self.offsets, self.edges, longest=_LONGEST_ANSWER, may_abstain=False)


class QuestionTokenizer:
    """Tokenises questions for an encoder that takes `max_length` tokens at once."""

    def __init__(self, tokenizer: Tokenizer, max_length: int) -> None:
        self.tokenizer = tokenizer
        self.template = Template(tokenizer, max_length, pair=True)

    def read(self, question: Question) -> ContextWindows:
        """Overlapping windows that cover all of the context."""
        return self.arrange(question.question, *self.tokenise(question.context))

    def tokenise(self, context: str) -> tuple[list[int], Ints, NDArray[np.bool_]]:
        """The ids of a context, with their `offsets` and `edges`."""
        tokens = self.tokenizer.encode(context, add_special_tokens=False)
        trimmed = [_trim(context, start, end) for start, end in tokens.offsets]
        offsets = np.array(trimmed, dtype=np.int64).reshape(-1, 2)
        inside = np.zeros(len(context) + 1, dtype=np.bool_)
        for word in _whole_word().finditer(context):
            inside[word.start() + 1 : word.end()] = True
        return tokens.ids, offsets, ~inside[offsets] & (offsets[:, :1] < offsets[:, 1:])

    def arrange(self, question: str, ids: list[int], offsets: Ints, edges: NDArray[np.bool_]) -> ContextWindows:
        """Build the `ContextWindows` of a tokenised context, or of any slice of its tokens."""
        asked = self.tokenizer.encode(question, add_special_tokens=False).ids
        if len(asked) > (most := self.template.room // 2):  # a long question has its point at the start or the end
            asked = asked[: most // 2] + asked[len(asked) - (most - most // 2) :]
        room = self.template.room - len(asked)
        spans = cover(len(ids), room, room // 3)
        window, position = anchor(np.arange(len(ids)), spans)
        windows = [self.template.fill(asked, ids[span.start : span.stop]) for span in spans]
        return ContextWindows(windows, window, position + self.template.leading + len(asked), offsets, edges)


def best_span(
    scores: NDArray[np.float64], offsets: Ints, edges: NDArray[np.bool_], *, longest: int, may_abstain: bool
) -> Span:
    """The span of at most `longest` tokens whose [tokens, 2] start and end `scores` add up to most.

    All the spans of a context share one softmax, whichever windows they lie in. No answer, if allowed, scores 0.
    """
    if not len(scores):
        return Span(0, 0, 0.0)
    starts, ends = np.where(edges, scores, -np.inf).T
    ends = np.pad(ends, (0, longest - 1), constant_values=-np.inf)
    spans = starts[:, None] + sliding_window_view(ends, longest)  # [first token, length - 1]
    first, extra = divmod(int(spans.argmax()), longest)
    best, abstention = spans[first, extra], 0.0 if may_abstain else -np.inf
    if best == -np.inf:
        return Span(0, 0, 0.0)
    top = max(best, abstention)
    probability = float(1 / (np.exp(spans - top).sum() + np.exp(abstention - top)))
    if abstention > best:
        return Span(0, 0, probability)
    return Span(int(offsets[first, 0]), int(offsets[first + extra, 1]), probability)


def _trim(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end].lstrip()
    return end - len(piece), end - len(piece) + len(piece.rstrip())


@cache
def _whole_word() -> re.Pattern[str]:
    """The pattern of a word that an answer never splits. Korean is excluded: its answers omit a final particle."""
    return re.compile(rf"(?:[^\W_{UNSPACED}\uac00-\ud7af]+[{marks()}]*)+")
