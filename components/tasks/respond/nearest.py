"""The naive baseline: the response to the most similar training prompt."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from seqarena.components.base.chat import Message
from seqarena.components.data.values.words import fold, split_words, word_spans
from seqarena.components.decoding.generation import IteratedGeneration
from seqarena.components.tasks.respond.schema import Conversation
from seqarena.components.tasks.respond.task import exchanges
from seqarena.components.text.baseline import JsonEstimator

_RECENT_MESSAGES = 3  # earlier ones would outweigh the question that is being asked
_SIMILARITIES_AT_ONCE = 4_000_000


class Nearest(JsonEstimator[Conversation, str]):
    """Compares prompts by the cosine of their TF-IDF over words and pairs of words.

    A prompt with several responses keeps the commonest, or else the first. Its tokens are words and marks.
    """

    file = "responses.json"
    training_text = "It stores the training prompts and their responses verbatim, and answers with those responses."
    thread_safe = True

    def train(self, rows: pd.DataFrame) -> None:
        responses: dict[str, Counter[str]] = defaultdict(Counter)
        for turns in exchanges(rows):
            for messages, response in turns:
                responses[_recent(messages)][response] += 1
        self.set_state({prompt: counts.most_common(1)[0][0] for prompt, counts in responses.items()})

    def set_state(self, state: Any) -> None:
        super().set_state(state)
        self.vectorizer, self.responses = TfidfVectorizer(analyzer=_terms, sublinear_tf=True), list(state.values())
        self.prompts = self.vectorizer.fit_transform(list(state)).T.tocsr()  # [terms, prompts]

    def predict(self, instances: Sequence[Conversation]) -> list[str]:
        found = zip(self._look_up(instances), instances, strict=True)
        return ["".join(_words(response)[: _limit(instance)]) for response, instance in found]

    def generation(self, instance: Conversation) -> IteratedGeneration:
        words = _words(*self._look_up([instance]))
        read = sum(len(_words(message.content)) for message in instance.messages)
        return IteratedGeneration(words, read, _limit(instance) or len(words) + 1)

    def _look_up(self, instances: Sequence[Conversation]) -> list[str]:
        prompts = [_recent(conversation.messages) for conversation in instances]
        size, nearest = max(_SIMILARITIES_AT_ONCE // len(self.responses), 1), []
        for start in range(0, len(prompts), size):
            similarities = self.vectorizer.transform(prompts[start : start + size]) @ self.prompts
            nearest += similarities.toarray().argmax(axis=1).tolist()
        return [self.state.get(prompt, self.responses[i]) for prompt, i in zip(prompts, nearest, strict=True)]


def _limit(instance: Conversation) -> int | None:
    return instance.parameters.max_new_tokens or instance.parameters.token_limit


def _words(text: str) -> list[str]:
    """Each word with the white space before it."""
    return [text[start:end] for start, end in pairwise([0, *(end for _, end in word_spans(text))])]


def _recent(messages: Sequence[Message]) -> str:
    return "\n".join(message.content for message in messages[-_RECENT_MESSAGES:])


def _terms(text: str) -> list[str]:
    words = split_words(fold(text))
    return [*words, *map(" ".join, pairwise(words))]
