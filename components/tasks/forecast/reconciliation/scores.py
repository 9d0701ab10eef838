"""Score a hierarchy level by level, and choose its method of reconciliation on validation."""

from collections import Counter
from typing import Any

import numpy as np

from seqarena.components.core.task import EvaluationSet
from seqarena.components.tasks.forecast.data.hierarchy import BOTTOM, Hierarchy
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.evaluation.origins import Truth
from seqarena.components.tasks.forecast.evaluation.scorecard import METRICS, ForecastScorecard
from seqarena.components.tasks.forecast.reconciliation.coherence import METHODS, reconcile


class HierarchyScorecard(ForecastScorecard):
    """The scores of all the series together, with those of each level among its details."""

    def __init__(self, quantiles: Floats, truth: Truth, mean: Floats, hierarchy: Hierarchy) -> None:
        super().__init__(quantiles, truth, mean)
        self.levels = np.array([hierarchy.level_of.get(str(series.id), "") for series in truth.series])
        self.sizes = Counter(hierarchy.level_of.values())

    def details(self) -> dict[str, Any]:
        return super().details() | {"by_level": self.by_level()}

    def largest(self) -> Ints:
        """The total, and then the bottom series. Those between would repeat the total's picture."""
        order = super().largest()
        return order[np.isin(self.levels[order], [next(iter(self.sizes)), BOTTOM])]

    def by_level(self) -> list[dict[str, Any]]:
        """From the total down: each `level`, its number of `series`, and its metrics."""
        rows: list[dict[str, Any]] = [{"level": name, "series": size} for name, size in self.sizes.items()]
        chosen = [(self.levels == name)[self.truth.owner] for name in self.sizes]
        for metric in METRICS:
            loss, weight = (terms.sum(1) for terms in self.terms(metric))
            for row, cases in zip(rows, chosen, strict=True):
                if weight[cases].any():
                    ratio = loss[cases].sum() / weight[cases].sum()
                    row[metric] = float(np.sqrt(ratio) if metric == "rmse" else ratio)
        return rows


def choose_method(
    base: Distribution, cases: EvaluationSet[Series], hierarchy: Hierarchy, metric: str
) -> dict[str, Any]:
    """The `method` with the lowest `metric`, each method's score, and the winner's scores by level.

    Bottom-up, the simpler, wins a tie.
    """
    cards = {}
    for method in METHODS:
        coherent = reconcile(base, cases.instances, hierarchy, method)[0]
        cards[method] = HierarchyScorecard(coherent.deciles, cases.truth, coherent.mean, hierarchy)
    scores = {method: card.value(metric) or 0.0 for method, card in cards.items()}
    best = min(scores, key=scores.__getitem__)
    return {"method": best, "metric": metric, "methods": scores, "validation": cards[best].by_level()}
