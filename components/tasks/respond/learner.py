"""Training any family's encoder-decoder, or a pretrained language model, on the responses in conversations."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Value
from seqarena.components.core.family import Mode
from seqarena.components.core.task import EvaluationSet
from seqarena.components.decoding.options import MAX_NEW_TOKENS
from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.respond.examples import ConversationTokenizer, Tokenised, examples_of
from seqarena.components.tasks.respond.model import RespondModel, prompt_limit
from seqarena.components.tasks.respond.schema import Conversation
from seqarena.components.tasks.respond.task import CHAT, Respond, exchanges
from seqarena.components.training.context import FitContext
from seqarena.components.writing import timing
from seqarena.components.writing.learner import WriterLearner
from seqarena.components.writing.pairs import PairConfig, Pairs
from seqarena.components.writing.search import BEAM_SIZE, GREEDY, ScoringCost, Search
from seqarena.components.writing.teacher_forcing import Example

_TOKENISED_AT_ONCE = 2000
_TEMPLATE_TOKENS = 20  # about what a chat template adds
_CAUSAL_BATCH_TOKENS = 768  # enough examples to share a system message, and few enough for 4 GB at 135M weights
_BEAM_SHARE = 0.4  # of the time left; a beam is worth more here than in translation, where outputs vary less
_PROBED_TOKENS, _MOST_PROBES, _MOST_PRETRAINED_PROBES = 3000, 48, 16
_USUAL_CONTEXT, _LONGEST_CONTEXT = 512, 4096  # of a network that is trained from scratch
_LEAST_LIMIT = 32


class RespondLearner(WriterLearner[Conversation, str]):
    """Epochs are validated by their loss on the responses; only the final weights have to generate text."""

    TaskConfig = PairConfig
    slack = 0.03  # outputs go on improving for a while after the loss has turned
    task: Respond

    @property
    def mode(self) -> Mode:
        """A pretrained model's own. Loading a Bundle never asks, so it does not need the model's source."""
        if not self.family.pretrained or "seq2seq" in self.family.modes:
            return "seq2seq"
        return "causal"

    def tokens(self) -> float:
        spec = self.task.spec
        if self.mode == "causal":
            return spec.rows * (spec.prompt_tokens + spec.response_tokens + _TEMPLATE_TOKENS)
        return spec.rows * spec.turns * (max(spec.prompt_tokens, spec.response_tokens) + 1)

    def family_defaults(self) -> dict[str, Value]:
        defaults = super().family_defaults()
        if self.mode == "causal":
            return defaults | {"batch_tokens": _CAUSAL_BATCH_TOKENS}
        if self.family.pretrained:
            return defaults
        context = int(np.clip(2 * self.task.spec.longest_prompt, _USUAL_CONTEXT, _LONGEST_CONTEXT))
        return defaults | self.known({"max_source_length": context})

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Conversation] | None, config: Any, fit_context: FitContext
    ) -> RespondModel:
        if self.mode == "causal" and config.prefix:
            raise InputError("'prefix' is for an encoder-decoder. Give a language model a system message instead.")
        writer = self.new_writer([] if self.family.pretrained else self.task.texts(train), config, fit_context, CHAT)
        tokenise = ConversationTokenizer(writer)
        shuffled = train.iloc[np.random.default_rng(fit_context.seed).permutation(len(train))]
        tokenised = timing.tokenise_in_time(tokenise, list(exchanges(shuffled)), _TOKENISED_AT_ONCE, fit_context)
        notes = _check_lengths(writer, tokenised)
        if (count := len(tokenised)) < len(train):
            notes.insert(0, f"There was time to tokenise and train on a sample of {count:,} of {len(train):,} rows.")
        beam_size = config.beam_size if config.beam_size != "auto" else 1 if writer.is_causal else BEAM_SIZE
        lengths = [length for conversation in tokenised for length in conversation.responses]
        model = RespondModel(writer, search_for(lengths, beam_size, config.length_penalty))
        model.notes += notes

        cases = zip(validation.instances, validation.truth, strict=True) if validation else ()
        held_out = tokenise([[(conversation.messages, references[0])] for conversation, references in cases])
        if unread := sum(not conversation.examples for conversation in held_out):
            model.notes.append(f"{counted(unread, 'validation prompt')} did not fit, and scored as an empty response.")
        if checks := examples_of(held_out):
            fit_context = timing.reserve(self._scoring_seconds(model, checks, config, fit_context), fit_context)

        def batches(conversations: Sequence[Tokenised]) -> Pairs:
            # Under FSDP all workers must make the same passes, and a layer that is run again would cache twice.
            shares = writer.is_causal and not (fit_context.sharded_on or config.gradient_checkpointing)
            return Pairs(examples_of(conversations), config.batch_tokens, share_prefix=shares)

        def make_batches(rows: pd.DataFrame) -> Pairs:
            return batches(tokenise(list(exchanges(rows))))

        size = max(sum(len(writer.text(check.output[check.places[0] :]).encode()) for check in checks), 1)
        self.train(model, batches(tokenised), checks, size, config, fit_context, make_batches)
        return model

    def load(self, folder: Path, config: Any) -> RespondModel:
        return RespondModel(self.load_writer(folder, config), Search.read(folder))

    def _scoring_seconds(
        self, model: RespondModel, checks: Sequence[Example], config: Any, fit_context: FitContext
    ) -> float:
        """Give up a beam that is too slow, and return the seconds that scoring takes."""
        spec, writer = self.task.spec, model.writer
        cases = [(check.source or check.output[: check.places[0]], len(check.places)) for check in checks]
        most = _MOST_PRETRAINED_PROBES if self.family.pretrained else _MOST_PROBES
        probes = min(int(_PROBED_TOKENS / max(spec.prompt_tokens + spec.response_tokens, 1)), most)
        cost = ScoringCost(writer, model.search, cases, probes, fit_context)
        if config.beam_size != "auto" or writer.is_causal:
            return cost.seconds(model.search.beam_size)
        beam_size, seconds = cost.choose_beam(_BEAM_SHARE)
        model.search = model.search.model_copy(update={"beam_size": beam_size})
        model.notes += [GREEDY] if beam_size == 1 else []
        return seconds


def search_for(lengths: Sequence[int], beam_size: int = 1, length_penalty: float = 1.0) -> Search:
    """Limit responses to somewhat more than nearly all the training responses have, whose `lengths` these are."""
    most = int(np.clip(math.ceil(1.25 * np.quantile(lengths, 0.995)), _LEAST_LIMIT, MAX_NEW_TOKENS))
    return Search(beam_size=beam_size, length_penalty=length_penalty, ratio=0, margin=most)


def _check_lengths(writer: Writer, tokenised: Sequence[Tokenised]) -> list[str]:
    """Return a note on the training rows that did not fit. Refuses if most had to be left out."""
    long, lost = sum(not row.fits for row in tokenised), sum(not row.examples for row in tokenised)
    context = f"the model's context of {prompt_limit(writer):,} tokens"
    if 2 * lost > len(tokenised):
        raise InputError(
            f"Most training prompts do not fit in {context}. Give shorter ones, or a family with a longer context, "
            "or raise 'max_source_length' if this one allows that."
        )
    if not long:
        return []
    return [
        f"{counted(long, 'training row')} did not fit in {context}: {lost:,} left out, and the rest learnt in part."
    ]
