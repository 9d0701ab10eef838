"""The `respond` task."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.chat import Message, transcript
from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.task import EvaluationSet, Prediction, Prepared
from seqarena.components.data.tables.dataset import Dataset, SplitOptions
from seqarena.components.data.values.words import fold, split_words
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.evaluation.counts import Ints
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.hub.choice import Choice, detect_language
from seqarena.components.splitting import hashing
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.splitting.near_copies import components
from seqarena.components.tasks.respond.choice import choose_to_fine_tune
from seqarena.components.tasks.respond.layout import RespondLayout, are_few_labels
from seqarena.components.tasks.respond.schema import (
    Conversation,
    Reply,
    RespondParameters,
    RespondRequest,
    RespondSpec,
    spoken,
)
from seqarena.components.text.task import TextTask
from seqarena.components.writing.evaluation import BleuReport, BleuScorecard, choose_tokenizer
from seqarena.components.writing.sampling import evenly_spaced

CHAT = PublishedTask("conversational", "chat", has_target_language=False, is_chat=True)

Exchange = tuple[tuple[Message, ...], str]
"""The messages so far, and the response to them."""

_SAMPLED_ROWS = 1000
_TOKENS_IN_A_WORD = 1.2  # where a punctuation mark is a word too
_BEYOND_PROSE = re.compile(r"[\n\t{}<\\^~`]")
_MOST_BEYOND_PROSE = 0.02  # of the responses
# Every trial writes a response for each validation case, and a written token costs several that are read.
_THINNED_TOKENS, _WRITING_COST, _THINNED_CASES = 20_000, 3, (50, 400)


def exchanges(frame: pd.DataFrame) -> Iterator[list[Exchange]]:
    """For each row, every response that it teaches, in order."""
    for turns, target in zip(frame["messages"], frame["target"], strict=True):
        messages = _messages(turns)
        earlier = [
            (messages[:i], turn["content"]) for i, turn in enumerate(turns) if turn["learnt"] and turn["content"]
        ]
        yield [*earlier, (messages, target)]


class RespondEvaluator(RowEvaluator):
    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        """Every model takes the same requests, whichever columns its training file had."""
        yield from ()


class Respond(TextTask[RespondSpec, Conversation, str]):
    """Writes the response to a prompt, or the assistant's next message in a conversation."""

    name = "respond"
    layout = RespondLayout()
    Spec = RespondSpec
    Request = RespondRequest
    Response = Reply
    Parameters = RespondParameters
    Evaluator = RespondEvaluator
    Report = BleuReport
    metrics = {
        "chrf": Metric(True, words=PlainWords("scored {} of 100 for overlap with your own responses (chrF)")),
        "bleu": Metric(True),
        "exact_match": Metric(True),
    }
    naive = {"nearest": "nearest:Nearest"}
    zero_shot = {"untuned": "untuned:UntunedLearner"}
    network = "learner:RespondLearner"
    imported = "imported:Responder"
    mode = "seq2seq"  # of the families that start from scratch; a pretrained model may be causal
    streams = True
    cased = True
    learns_slowly = True
    sides = ("prompt", "response")
    most_test_rows = 1000  # every family writes a response for each

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        """The prompts, and then the responses."""
        return [*(transcript(_messages(turns)) for turns in frame["messages"]), *frame["target"]]

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [frame["text"], frame["target"]]

    @classmethod
    def split_keys(cls, frame: pd.DataFrame, group: Ints) -> tuple[list[str], str]:
        """A conversation that goes on from another row's prompt teaches a response to it, so the two stay together."""
        group_of = dict(zip(frame["text"], group.tolist(), strict=True))
        links = [
            (own, group_of.get(spoken(messages), own))
            for own, row in zip(group.tolist(), exchanges(frame), strict=True)
            for messages, _ in row[:-1]
        ]
        if links:
            group = components(int(group.max()) + 1, *np.array(links).T)[group]
        return hashing.representatives(list(frame["text"]), group), "prompt"

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        prepared = super().prepare(data, options, validation, test)
        parts = {"train": prepared.train, "validation": prepared.validation, "test": prepared.test}
        cases = {name: len(set(map(_messages, part["messages"]))) for name, part in parts.items()}
        notes = [*prepared.notes, *_advice(data.frame)]
        return replace(prepared, notes=notes, findings={**prepared.findings, "cases": cases})

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[RespondSpec, list[str]]:
        sample = train.iloc[evenly_spaced(range(len(train)), _SAMPLED_ROWS)]
        texts = cls.texts(sample)
        prompts, responses = texts[: len(sample)], texts[len(sample) :]
        read, written = ([_TOKENS_IN_A_WORD * len(split_words(text)) for text in side] for side in (prompts, responses))
        # One side may be code or a record, which has none of the common words by which English is told.
        is_english = "English" in map(detect_language, (prompts, responses))
        spec = RespondSpec(
            rows=len(train),
            turns=round(fmean(map(len, exchanges(sample))), 2),
            prompt_tokens=round(fmean(read), 1),
            response_tokens=round(fmean(written), 1),
            longest_prompt=int(np.quantile(read, 0.99)),
            is_english=is_english and fmean(c.isascii() for text in texts for c in text[:200]) > 0.98,
            is_prose=fmean(bool(_BEYOND_PROSE.search(text)) for text in responses) <= _MOST_BEYOND_PROSE,
            bleu_tokenizer=choose_tokenizer(responses),
        )
        return spec, []

    def findings(self, rows: pd.DataFrame) -> dict[str, Any]:
        return {"tokens": {"prompt": self.spec.prompt_tokens, "response": self.spec.response_tokens}}

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu_memory: float
    ) -> Choice:
        cases = len(self.cases(validation, train, thin=True).instances)
        return choose_to_fine_tune(self.spec, cases, seconds, gpu_memory or None)

    def thinned_rows(self) -> int:
        cost = self.spec.prompt_tokens + _WRITING_COST * self.spec.response_tokens
        return int(np.clip(_THINNED_TOKENS / max(cost, 1), *_THINNED_CASES))

    def cases(
        self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False
    ) -> EvaluationSet[Conversation]:
        """The sample is one of prompts and not of rows, so that each keeps all its references."""
        cases = super().cases(held_out, past)
        if not thin:
            return cases
        kept = np.sort(np.random.default_rng(0).permutation(len(cases.instances))[: self.thinned_rows()])
        return EvaluationSet([cases.instances[i] for i in kept], [cases.truth[i] for i in kept])

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Conversation]:
        """One case for each different prompt. Its truth is the references of all its rows."""
        if not len(frame):
            raise InputError("No row has both a prompt and a response.")
        references: dict[tuple[Message, ...], dict[str, None]] = {}
        for turns, texts in zip(frame["messages"], frame["references"], strict=True):
            references.setdefault(_messages(turns), {}).update(dict.fromkeys(filter(str.strip, texts)))
        conversations = [Conversation.of(messages, is_scored=True) for messages in references]
        return EvaluationSet(conversations, list(map(list, references.values())))

    def chat_instance(self, messages: Sequence[Mapping[str, str]]) -> object:
        return {"messages": list(messages)}

    def prediction(self, instance: Conversation, output: str) -> Prediction:
        return {"text": output}

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Conversation]) -> BleuScorecard:
        return BleuScorecard(self.metrics, predictions, cases, self.spec.bleu_tokenizer)


def _messages(turns: Iterable[Mapping[str, Any]]) -> tuple[Message, ...]:
    return tuple(Message(turn["role"], turn["content"]) for turn in turns)


def _advice(rows: pd.DataFrame) -> Iterator[str]:
    labels = {fold(text) for text in rows["target"].unique()} - {""}
    if are_few_labels(rows["text"].nunique(), len(labels)):
        yield (
            f"There are only {len(labels)} different responses. If they are labels, --task classify serves them "
            "better: it is quicker, never writes another label, and says how sure it is."
        )
    if all(len(turns) and turns[0]["role"] == "system" for turns in rows["messages"]):
        yield "Every conversation begins with a system message. Send it with each request too: none is added."
