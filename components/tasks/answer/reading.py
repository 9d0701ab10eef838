"""From a question to the windows that an encoder reads, and from the scores of their tokens back to a span."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from seqarena.components.core.exportable import ExportableEncoder, Probe
from seqarena.components.core.family import TokenEncoder
from seqarena.components.data.values.words import UNSPACED, marks
from seqarena.components.evaluation.counts import Ints
from seqarena.components.tasks.answer.schema import Question, Span
from seqarena.components.text.examples import Example
from seqarena.components.text.windows import Template, tokenize

_LONGEST_ANSWER = 30  # tokens


class QuestionTokenizer:
    """Puts a context into windows that each begin with the question. An example's items are the context's tokens.

    Its arrays are each token's `window` and `position`; its `offsets` in the context, without spaces at either end;
    and its `edges`, which say whether an answer may start on it and end on it.
    """

    def __init__(self, template: Template) -> None:
        self.template = template

    def read(self, question: Question) -> Example:
        """Overlapping windows that cover all of the context."""
        return self.arrange(question.question, *self.tokenise(question.context))

    def exportable(self, encoder: TokenEncoder, max_length: int, longest: int = _LONGEST_ANSWER) -> ExportableEncoder:
        """The export of an `encoder` that gives start and end logits, for answers of up to `longest` tokens."""
        return ExportableEncoder(
            kind="QuestionAnswering",
            encoder=encoder,
            max_length=max_length,
            pairs=True,
            probe=lambda asked, _: Probe((asked.question, asked.context), self.read(asked).windows[0].ids),
            notes=[
                f"seqarena takes the span of whole words, of at most {longest} tokens, whose logits add up to most.",
                f"A question and context of more than {max_length} tokens are cut there. seqarena reads all of the "
                "context, in windows.",
            ],
        )

    def tokenise(self, context: str) -> tuple[list[int], Ints, NDArray[np.bool_]]:
        """The ids of a context, with their `offsets` and `edges`."""
        tokens = tokenize(self.template.tokenizer, context)
        trimmed = [_trim(context, start, end) for start, end in tokens.offsets]
        offsets = np.array(trimmed, dtype=np.int64).reshape(-1, 2)
        inside = np.zeros(len(context) + 1, dtype=np.bool_)
        for word in _whole_word().finditer(context):
            inside[word.start() + 1 : word.end()] = True
        return tokens.ids, offsets, ~inside[offsets] & (offsets[:, :1] < offsets[:, 1:])

    def arrange(self, question: str, ids: list[int], offsets: Ints, edges: NDArray[np.bool_]) -> Example:
        """Build the example of a tokenised context, or of any slice of its tokens."""
        asked = self.template.ids(question)
        if len(asked) > (most := self.template.room // 2):  # a long question has its point at the start or the end
            asked = asked[: most // 2] + asked[len(asked) - (most - most // 2) :]
        windows, window, position = self.template.slide(ids, overlap=3, first=asked)
        return Example(windows, len(ids), {"window": window, "position": position, "offsets": offsets, "edges": edges})


def bert_span(example: Example, logits: Sequence[NDArray[Any]]) -> Span:
    """The answer of a model that gives [time, 2] start and end logits for each window, as BERT does."""
    own = example.arrays
    scores = np.stack(logits)[own["window"], own["position"]].astype(np.float64)
    return best_span(scores, own["offsets"], own["edges"], longest=_LONGEST_ANSWER, may_abstain=False)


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
