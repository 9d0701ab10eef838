"""Whether the winner really beat the naive baseline on the test part, as a label and as a sentence."""

from typing import Literal, NamedTuple

from seqarena.components.evaluation.scorecard import Metric, Scorecard

SIGNIFICANCE = 0.05
MIN_IMPROVEMENT = 0.01

Verdict = Literal["beats_baseline", "no_better_than_baseline", "untested"]


class Comparison(NamedTuple):
    """A model against `baseline` on the same test cases. `improvement` is relative, and positive when it is better."""

    baseline: str
    improvement: float | None = None
    p_value: float | None = None
    score: float | None = None
    baseline_score: float | None = None
    difference: float | None = None
    """`score` minus `baseline_score`."""
    difference_interval: tuple[float, float] | None = None
    """Its paired 95% interval."""

    @property
    def verdict(self) -> Verdict:
        if self.improvement is None or self.p_value is None:
            return "untested"
        beats = self.p_value < SIGNIFICANCE and self.improvement >= MIN_IMPROVEMENT
        return "beats_baseline" if beats else "no_better_than_baseline"

    @property
    def is_clearly_worse(self) -> bool:
        """Whether the baseline's lead is as large and as certain as the verdict asks of the model's."""
        low, high = self.difference_interval or (0.0, 0.0)
        return (self.improvement or 0.0) <= -MIN_IMPROVEMENT and not low <= 0 <= high


def compare(cards: dict[str, Scorecard], family: str, baseline: str, name: str, metric: Metric) -> Comparison:
    """`family` against `baseline` by the metric called `name`. `cards` is empty where there is no test part."""
    if not cards or name not in cards[family].metrics:
        return Comparison(baseline)
    ours, theirs = cards[family].metrics[name], cards[baseline].metrics[name]
    if family == baseline:
        return Comparison(baseline, 0.0, 1.0, ours, theirs, 0.0, (0.0, 0.0))
    gain = metric.error(theirs) - metric.error(ours)
    # If the baseline scores zero, the gain is taken relative to the model's own score.
    improvement = gain / (abs(theirs) or abs(ours) or 1.0)
    p_value = cards[family].p_value(cards[baseline], name)
    interval = None if p_value is None else cards[family].difference_interval(cards[baseline], name)
    return Comparison(baseline, improvement, p_value, ours, theirs, ours - theirs, interval)


def sentence(winner: str, metric: str, naive: Comparison, simple: Comparison | None, *, contested: bool = True) -> str:
    """The verdict with its statistics.

    `simple` compares a network or an ensemble with the best simple model. `contested` says that there were other
    families than the naive ones, and that all of them were eligible to win.
    """
    if naive.improvement is None:
        return f"{winner} won on validation, and is untested: there is no test part on which {metric} can be scored."
    if winner == naive.baseline and not contested:
        return f"The winner is the naive baseline itself, {winner}: other families did not run, or were not eligible."
    if winner == naive.baseline:
        return f"Nothing beat the naive baseline: {winner} is the winner. That is a normal result."
    figures = _figures(naive, metric)
    text = {
        "beats_baseline": f"{winner} beats the naive baseline, {naive.baseline}: {figures}.",
        "no_better_than_baseline": f"{winner} is no better than the naive baseline, {naive.baseline}: {figures}.",
        "untested": (
            f"{winner} is untested against the naive baseline, {naive.baseline}: {figures}, but there are too few "
            "independent cases to tell that from luck. A larger --test-size would give more."
        ),
    }[naive.verdict]
    if simple is None or simple.baseline == naive.baseline:
        return text
    outcome = {
        "beats_baseline": "beats",
        "no_better_than_baseline": "loses to" if simple.is_clearly_worse else "does not clearly beat",
        "untested": "is untested against",
    }
    rival = f"the best simple model, {simple.baseline}"
    text = f"{text} It {outcome[simple.verdict]} {rival}: {_figures(simple, metric)}."
    if simple.difference_interval is None:
        return text
    low, high = simple.difference_interval
    return f"{text} The difference is {simple.difference:+.3g}, with a 95% interval from {low:+.3g} to {high:+.3g}."


def _figures(comparison: Comparison, metric: str) -> str:
    improvement, p = comparison.improvement or 0.0, comparison.p_value
    text = f"its test {metric} is {comparison.score:.4g} against {comparison.baseline_score:.4g}"
    if abs(improvement) < 1:  # a larger percentage only shows that one score is near zero
        text += f", or {abs(improvement):.1%} {'better' if improvement >= 0 else 'worse'}"
    return text if p is None else f"{text} ({'p < 0.001' if p < 0.001 else f'p = {p:.3f}'})"
