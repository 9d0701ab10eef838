"""Training any family's encoder-decoder on pairs of texts."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Overrides
from seqarena.components.core.task import EvaluationSet
from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.rewrite import pieces
from seqarena.components.tasks.rewrite.model import RewriteModel
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.tasks.rewrite.task import TRANSLATION, Rewrite
from seqarena.components.training.batches import Indices
from seqarena.components.training.context import FitContext
from seqarena.components.writing import timing
from seqarena.components.writing.learner import WriterLearner
from seqarena.components.writing.pairs import PairConfig, Pairs
from seqarena.components.writing.search import BEAM_SIZE, GREEDY, ScoringCost, Search
from seqarena.components.writing.teacher_forcing import Example

_TOKENS_IN_A_WORD = 1.4
_TOKENISED_AT_ONCE = 2000
_BEAM_SHARE = 0.2  # of the time left; beyond that, more training is worth more than a beam
_PROBED_WORDS, _MOST_PROBES = 2400, 48


class _Tokenised(NamedTuple):
    """The examples made from one pair of texts, and whether both texts fit whole in one."""

    examples: list[Example]
    fits: bool


class RewriteLearner(WriterLearner[Source, str]):
    """Trains an encoder-decoder. Epochs are validated by their loss; only the final weights have to generate text."""

    TaskConfig = PairConfig
    slack = 0.03  # outputs go on improving for a while after the loss has turned
    task: Rewrite

    def tokens(self) -> float:
        spec = self.task.spec
        return spec.rows * (max(spec.source_words, spec.target_words) * _TOKENS_IN_A_WORD + 1)

    def prepare(self, overrides: Overrides, echo: Callable[[str], None]) -> Overrides:
        if self.task.translates and "prefix" not in overrides and (note := self.family.note_on_prefixes(TRANSLATION)):
            echo(note)
        return overrides

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Source] | None, config: Any, fit_context: FitContext
    ) -> RewriteModel:
        writer = self.new_writer(self.task.texts(train), config, fit_context, self.task.published)
        tokenise = partial(self._tokenise, writer)
        shuffled = train.iloc[np.random.default_rng(fit_context.seed).permutation(len(train))]
        tokenised = timing.tokenise_in_time(tokenise, _texts(shuffled), _TOKENISED_AT_ONCE, fit_context)
        notes = self._check_lengths(writer, tokenised)
        pairs = Pairs(_examples(tokenised), config.batch_tokens)
        model = RewriteModel(writer, _search(config, pairs.lengths), translates=self.task.translates)
        if (count := len(tokenised)) < len(train):
            notes.insert(
                0, f"There was time to tokenise and train on a sample of {count:,} of the {len(train):,} pairs."
            )
        model.notes += notes

        cases = zip(validation.instances, validation.truth, strict=True) if validation else ()
        held_out = [(source.text, references[0]) for source, references in cases]
        if checks := _examples(tokenise(held_out)):
            # Scoring reads all of each source, whereas a validation example may hold only a part.
            read = sum(map(len, writer.source_tokens([source for source, _ in held_out])))
            passes = read / sum(len(check.source) for check in checks)
            fit_context = timing.reserve(self._choose_beam(model, checks, passes, config, fit_context), fit_context)

        def make_batches(rows: pd.DataFrame) -> Pairs:
            return Pairs(_examples(tokenise(_texts(rows))), config.batch_tokens)

        size = max(sum(len(writer.text(check.output).encode()) for check in checks), 1)
        self.train(model, pairs, checks, size, config, fit_context, make_batches)
        return model

    def load(self, folder: Path, config: Any) -> RewriteModel:
        return RewriteModel(self.load_writer(folder, config), Search.read(folder), translates=self.task.translates)

    def _tokenise(self, writer: Writer, pairs: Sequence[tuple[str, str]]) -> list[_Tokenised]:
        """The examples of each pair of a source and a target."""
        sources, targets = pieces.from_texts(writer, [source for source, _ in pairs]), [target for _, target in pairs]
        tokenised = []
        for source, target, tokens in zip(sources, targets, writer.tokens(targets), strict=True):
            if _fits(writer, example := Example([*tokens, writer.end], source.tokens)):
                tokenised.append(_Tokenised([example], fits=True))
            elif self.task.translates:
                tokenised.append(_Tokenised(_sentence_pairs(writer, source, target), fits=False))
            else:
                tokenised.append(_Tokenised([_excerpt(writer, source, example)], fits=False))
        return tokenised

    def _check_lengths(self, writer: Writer, tokenised: Sequence[_Tokenised]) -> list[str]:
        """Return a note on the training pairs that did not fit. Refuses if most had to be left out."""
        limits = f"{writer.max_source_length:,} tokens of source and {writer.max_length:,} of target"
        long, lost = sum(not pair.fits for pair in tokenised), sum(not pair.examples for pair in tokenised)
        if 2 * lost > len(tokenised):
            raise InputError(
                f"Most training pairs do not fit in {limits}, and cannot be split into matching sentences. "
                "Give shorter pairs, or raise the family's 'max_source_length' and 'max_length' if it allows that."
            )
        if self.task.translates:
            outcome = f"{long - lost:,} could be split into matching sentences, and {lost:,} had to be left out"
        else:
            outcome = "as much of each summary as fits was learnt, from the piece of its source that is most like it"
        return [f"{counted(long, 'training pair')} did not fit in {limits}: {outcome}."] if long else []

    def _choose_beam(
        self, model: RewriteModel, checks: Sequence[Example], passes: float, config: Any, fit_context: FitContext
    ) -> float:
        """Give up a beam that is too slow, and return the seconds that scoring takes: `passes` over the `checks`."""
        cases = [(check.source, len(check.output)) for check in checks]
        probes = min(int(_PROBED_WORDS / max(self.task.spec.source_words, 1)), _MOST_PROBES)
        cost = ScoringCost(model.writer, model.search, cases, probes, fit_context, passes)
        if config.beam_size != "auto":
            return cost.seconds(config.beam_size)
        beam_size, seconds = cost.choose_beam(_BEAM_SHARE)
        model.search = model.search.model_copy(update={"beam_size": beam_size})
        model.notes += [GREEDY] if beam_size == 1 else []
        return seconds


def _search(config: Any, lengths: Indices) -> Search:
    """Limit outputs to what nearly every training target is within, with room for longer sources to vary more."""
    sources, outputs = lengths.T
    ratio = 1.25 * float(outputs.sum() / sources.sum())
    margin = max(math.ceil(np.quantile(outputs - ratio * sources, 0.995)), 0) + 4
    beam_size = BEAM_SIZE if config.beam_size == "auto" else config.beam_size
    return Search(beam_size=beam_size, length_penalty=config.length_penalty, ratio=ratio, margin=margin)


def _texts(rows: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(rows["text"], rows["target"], strict=True))


def _examples(tokenised: Sequence[_Tokenised]) -> list[Example]:
    return [example for pair in tokenised for example in pair.examples]


def _fits(writer: Writer, example: Example) -> bool:
    return len(example.source) <= writer.max_source_length and len(example.output) <= writer.max_length


def _sentence_pairs(writer: Writer, source: pieces.Piece, target: str) -> list[Example]:
    """Split a pair into sentence pairs, if they match one to one. Mismatched sides teach a model to invent or omit."""
    read = pieces.split_once(writer, source, by_sentence=True) if len(pieces.sentences(source.text.strip())) > 1 else []
    wanted = writer.tokens([sentence.strip() for sentence in pieces.sentences(target.strip())])
    if len(read) != len(wanted):
        return []
    examples = (Example([*tokens, writer.end], piece.tokens) for tokens, piece in zip(wanted, read, strict=True))
    return [example for example in examples if _fits(writer, example)]


def _excerpt(writer: Writer, source: pieces.Piece, example: Example) -> Example:
    """Pair the summary with the most similar piece of its source. A truncated summary loses its end token too."""
    wanted = set(example.output)
    read = pieces.split_to_fit(writer, source, by_sentence=False)
    best = max(read, key=lambda piece: len(wanted.intersection(piece.tokens)))
    return Example(example.output[: writer.max_length], best.tokens)
