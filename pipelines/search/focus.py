"""Narrows the default race of a task whose networks learn slowly to the few that its budget can make useful.

Ten networks that each get a tenth of the time all end untrained. The choice rests on sizes and never on a timing, so
a search that is resumed makes it again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from seqarena.components.base.settings import Value
from seqarena.components.core.task import Task
from seqarena.components.text.task import TokenTask
from seqarena.components.writing.sampling import evenly_spaced
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import CandidateFamily, candidate_family
from seqarena.pipelines.search.trial import TrialData

_SAMPLED_ROWS, _BYTES_IN_A_TOKEN = 2000, 4
_CORE_TOKENS, _GPU_TOKENS = 5000, 150_000  # that a recurrent writer of the default size learns from in a second
_ENCODER_SPEED = 3  # against a writer, whose output layer it lacks
_THREAD_SCALING, _MOST_THREADS = 0.8, 8
_LEAST_FIT_SECONDS = 30.0  # a small file's steps are small, and take their time in Python
# A recurrent network with attention learns soonest. A Transformer passes it after this much training on a large corpus.
_SOONEST, _STRONGEST = ("lstm", "transformer", "gru"), ("transformer", "lstm", "gru")
_TRANSFORMER_TOKENS, _TRANSFORMER_PASSES = 14e6, 8
_SMALL_CORPUS, _LARGE_CORPUS = 4e5, 2e6  # tokens
_SMALL_CORPUS_SHARE, _LARGE_CORPUS_SHARE = 0.85, 0.5  # of the time, for a pretrained model
_RIVAL_PASSES = 1.5  # with fewer, a network from scratch is no rival to a pretrained one
_DROPOUT_PASSES = 3  # a shorter fit has no time to overfit
_NARROW_TOKENS, _NARROW_PASSES, _NARROW_SUBWORDS = 3e6, 2, 3000  # in a shorter fit, a smaller network gets further
_CURE = "raise --budget, or name it in --families"
NO_TIME_FROM_SCRATCH = f"the budget is too short to train a network from scratch on this much text; {_CURE}"


@dataclass(frozen=True)
class Focus:
    """The sizes of a race, from which follow its networks and their shares of the time."""

    mode: str
    tokens: float
    """In the training part."""
    alphabet: int
    """About how many different characters it has."""
    seconds: float
    cores: int
    gpu: bool

    @classmethod
    def of(cls, data: TrialData, budget: Budget, *, gpu: bool) -> Self | None:
        """The focus of a race on `data`, or None if the task can afford all its networks."""
        if not (isinstance(task := data.task, TokenTask) and task.learns_slowly):
            return None
        sample = data.train.iloc[evenly_spaced(range(len(data.train)), _SAMPLED_ROWS)]
        text = "".join(task.texts(sample))
        rows = data.shards.rows if data.shards else len(data.train)
        tokens = max(len(text.encode()) / _BYTES_IN_A_TOKEN * rows / len(sample), 1)
        return cls(task.mode, tokens, len(set(text)), budget.seconds, budget.cores, gpu)

    @property
    def pretrained_share(self) -> float:
        """The share of the time for a pretrained model. Only an encoder-decoder catches up with one, on many pairs."""
        growth = math.log(self.tokens / _SMALL_CORPUS, _LARGE_CORPUS / _SMALL_CORPUS) if self.mode == "seq2seq" else 0
        share = _SMALL_CORPUS_SHARE + (_LARGE_CORPUS_SHARE - _SMALL_CORPUS_SHARE) * min(max(growth, 0), 1)
        return share if self._passes((1 - share) * self.seconds) >= _RIVAL_PASSES else 1.0

    @property
    def keeps_network_in_reserve(self) -> bool:
        """Whether a pretrained model has all the time. One network takes its place if it then proves too slow."""
        return self.pretrained_share == 1

    def narrow(
        self, task: Task[Any, Any, Any], candidates: Sequence[CandidateFamily]
    ) -> tuple[list[CandidateFamily], dict[str, str]]:
        """The `candidates` that stay in the race, with settings that suit their time, and why each other is out."""
        has_pretrained = any(candidate.kind == "pretrained" for candidate in candidates)
        in_reserve = has_pretrained and self.keeps_network_in_reserve
        seconds = self.seconds if in_reserve else self.seconds * (1 - self.pretrained_share * has_pretrained)
        networks = {candidate.name: candidate for candidate in candidates if candidate.kind == "neural"}
        count = 1 if in_reserve else self._full_fits(seconds, networks[_SOONEST[0]].first["epochs"])
        if count >= len(networks):
            return list(candidates), {}
        passes = self._passes(seconds)
        is_long = passes >= _TRANSFORMER_PASSES and passes * self.tokens >= _TRANSFORMER_TOKENS
        order = _STRONGEST if is_long and self.tokens >= _SMALL_CORPUS else _SOONEST
        kept = order[: max(count, 1)]
        few = f"the budget can train only a few networks, so their time went to {' and '.join(kept)}"
        reason = NO_TIME_FROM_SCRATCH if in_reserve else f"{few}; {_CURE}"
        settings = self._short_fit(passes)
        racing = [
            candidate_family(task, one.name, settings) if settings and one.name in kept else one
            for one in candidates
            if one.name in kept or one.name not in networks
        ]
        return racing, {name: reason for name in networks if name not in kept}

    def _speed(self, threads: int) -> float:
        """The tokens that one network learns from in a second."""
        tokens = _GPU_TOKENS if self.gpu else _CORE_TOKENS * math.pow(min(threads, _MOST_THREADS), _THREAD_SCALING)
        return tokens * (_ENCODER_SPEED if self.mode == "encode" else 1)

    def _passes(self, seconds: float) -> float:
        """Over the training part, by one network that has all the cores."""
        return seconds * self._speed(self.cores) / self.tokens

    def _full_fits(self, seconds: float, epochs: float) -> int:
        """How many networks can finish their default fit, side by side on a core each."""
        one = max(epochs * self.tokens / self._speed(1), _LEAST_FIT_SECONDS)
        return int(seconds / one) * (1 if self.gpu else self.cores)

    def _short_fit(self, passes: float) -> dict[str, Value]:
        """The settings in which a writer that makes so few `passes` differs from its family's defaults."""
        if self.mode == "encode" or passes >= _DROPOUT_PASSES:
            return {}
        settings: dict[str, Value] = {"dropout": 0.0, "embedding_dropout": 0.0}
        if passes < _NARROW_PASSES and passes * self.tokens < _NARROW_TOKENS:
            settings |= {"width": 128, "vocabulary": _NARROW_SUBWORDS + self.alphabet, "batch_tokens": 600}
        return settings
