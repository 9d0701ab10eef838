"""A trained writer's decoding settings, and whether there is time to score it with a beam."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from seqarena.components.base.settings import Settings
from seqarena.components.decoding.options import MAX_NEW_TOKENS, Decoding
from seqarena.components.decoding.search import decode
from seqarena.components.decoding.writer import Writer
from seqarena.components.training.context import FitContext
from seqarena.components.writing import timing

BEAM_SIZE = 4
GREEDY = "Outputs are found by greedy search: a beam would have taken too much of the time."

_FILE = "search.json"
_BEAM_COST = 2.5  # the least multiple of greedy search's time; under 4 because the source is encoded once


class Search(Settings):
    """A model's default beam search settings and output length limit. A request can override them."""

    beam_size: int
    length_penalty: float
    ratio: float
    margin: int
    """An output has at most `ratio` tokens for each of its source's, and this many more."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _FILE).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json())

    def limit(self, source: Sequence[int]) -> int:
        return math.ceil(self.ratio * len(source)) + self.margin

    def generation_config(self, max_new_tokens: int) -> dict[str, float]:
        """These settings as keys of Transformers' generation_config.json."""
        beams = {"num_beams": self.beam_size, "length_penalty": self.length_penalty} if self.beam_size > 1 else {}
        return {**beams, "max_new_tokens": max_new_tokens}


class ScoringCost(NamedTuple):
    """Times a writer on `probes` of the validation `cases`, which scoring reads `passes` times."""

    writer: Writer
    search: Search
    cases: Sequence[tuple[Sequence[int], int]]
    """Each has the tokens of a source or a prompt, and the length of its true output."""
    probes: int
    fit_context: FitContext
    passes: float = 1.0

    def seconds(self, beam_size: int) -> float:
        """How long all the scoring after this fit will take."""
        write = partial(self._write, beam_size)
        return self.passes * timing.scoring_seconds(write, self.cases, self.probes, self.fit_context)

    def choose_beam(self, share: float) -> tuple[int, float]:
        """The usual beam size if scoring with it takes at most this `share` of the time left, or 1; and its seconds."""
        greedy, allowed = self.seconds(1), share * timing.seconds_left(self.fit_context)
        if _BEAM_COST * greedy <= allowed and (beam := self.seconds(BEAM_SIZE)) <= allowed:
            return BEAM_SIZE, beam
        return 1, greedy

    def _write(self, beam_size: int, cases: Sequence[tuple[Sequence[int], int]]) -> None:
        # An untrained network never stops, so it is stopped about where a trained one would.
        most = [min(round(1.25 * length) + 2, self.search.limit(read)) for read, length in cases]
        options, inputs = Decoding(max_new_tokens=MAX_NEW_TOKENS, beam_size=beam_size), [read for read, _ in cases]
        if self.writer.is_causal:
            decode(self.writer, inputs, None, options, most)
        else:
            decode(self.writer, [()] * len(inputs), inputs, options, most)
