"""The interface of a model's scores on held-out cases, with confidence intervals and paired tests."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from seqarena.components.base.phrases import format_amount, format_share


class PlainWords(NamedTuple):
    """How to state a score to a reader who does not know the metric."""

    claim: str
    """What a model did, such as "was off by {} on average"."""
    unit: Literal["amount", "share", "missed_share"] = "amount"
    """A share is shown in percent, and a `missed_share` as what the score lacks to 100%."""

    def figure(self, score: float) -> str:
        if self.unit == "amount":
            return format_amount(score)
        return format_share(score if self.unit == "share" else 1 - score)


@dataclass(frozen=True)
class Metric:
    """What the search needs to know about a metric."""

    higher_is_better: bool
    selectable: bool = True
    """False for a figure that is reported but cannot rank models, such as coverage."""
    replaceable: bool = False
    """True if a user's own metric of this name takes its place, as stored experiments may have one from before it."""
    words: PlainWords | None = None
    """For the headline of a run."""

    def error(self, value: float) -> float:
        """The value, negated if necessary so that lower is better."""
        return -value if self.higher_is_better else value


class Scorecard(ABC):
    """One model's results on one set of cases."""

    @property
    @abstractmethod
    def metrics(self) -> dict[str, float]:
        """Each of the task's metrics that is defined on these cases. All are finite."""

    @abstractmethod
    def interval(self, metric: str) -> tuple[float, float] | None:
        """A 95% confidence interval, the same on every call; None if the cases are too few."""

    def difference_interval(self, rival: Self, metric: str) -> tuple[float, float] | None:
        """A paired 95% interval of this model's score minus that of `rival`; None if the cases are too few."""
        return None

    @abstractmethod
    def p_value(self, rival: Self, metric: str) -> float | None:
        """A one-sided paired test that this model beats `rival` on the same cases; None if they are too few."""

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """The data for the report's charts and tables, as JSON of a bounded size."""

    def breakdown(self) -> dict[str, Any]:
        """Further details, which may grow with the data. Only the winner is asked for them."""
        return {}
