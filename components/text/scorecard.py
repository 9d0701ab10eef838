"""The scorecard of the tasks whose report shows sample outputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from seqarena.components.data.values.words import count_words
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.evaluation.scorecard import Metric

_SAMPLES = 8


class TextScorecard(CountScorecard):
    """Takes each metric to be a weighted mean, unless `measure` is overridden."""

    def __init__(
        self, metrics: Mapping[str, Metric], counts: ArrayLike, samples: list[dict[str, str]], texts: Sequence[str] = ()
    ) -> None:
        """A row of `counts` has a weight, then a sum for each metric. With each row's text, details go by length."""
        super().__init__(counts)
        self.names, self.samples, self.texts = list(metrics), samples, texts
        self.losses = tuple(name for name, metric in metrics.items() if not metric.higher_is_better)

    def measure(self, totals: Floats) -> dict[str, Floats]:
        return {name: ratio(totals[..., i], totals[..., 0]) for i, name in enumerate(self.names, start=1)}

    def details(self) -> dict[str, Any]:
        lengths = list(map(count_words, self.texts))
        return {**({"by_length": self.by_length(lengths, self.names[0])} if lengths else {}), "samples": self.samples}


def sample_indices(count: int) -> range:
    """The few of `count` cases that the report shows."""
    return range(0, count, max(count // _SAMPLES, 1))[:_SAMPLES]
