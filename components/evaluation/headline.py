"""The outcome of a run in plain words: what to use, and how wrong it was beside the baselines."""

from collections.abc import Mapping

from seqarena.components.evaluation.report import short_name
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.evaluation.verdict import Comparison


def headline(
    winner: str,
    scores: Mapping[str, Mapping[str, float]],
    metrics: Mapping[str, Metric],
    race_metric: str,
    naive: Comparison,
    simple: Comparison | None,
    *,
    is_tested: bool,
) -> str:
    """A few sentences without statistics. `scores` holds each family's on the test part, or else on validation."""
    rivals = {naive.baseline: "the naive baseline"}
    if simple:
        rivals.setdefault(simple.baseline, "the best simple model")
    rivals.pop(winner, None)
    with_words = [name for name in (race_metric, *metrics) if metrics[name].words]
    shown = next((name for name in with_words if all(name in scores[one] for one in (winner, *rivals))), race_metric)
    words = metrics[shown].words or PlainWords(f"had a {shown} of {{}}")
    claim = words.claim.format(words.figure(scores[winner][shown]))
    others = [f"{words.figure(scores[one][shown])} for {role} ({short_name(one)})" for one, role in rivals.items()]
    against = f", against {' and '.join(others)}" if others else ""
    figures = f"On the {'test' if is_tested else 'validation'} data it {claim}{against}."

    name = short_name(winner)
    if not is_tested:
        return f"Use {name}, but check it on new data: it has not been tested. {figures}"
    if winner == naive.baseline:
        return f"Use the naive baseline, {name}: no other family earned the win. {figures}"
    if naive.verdict == "untested":
        return f"Use {name} with care: there is too little test data to tell skill from luck. {figures}"
    if naive.verdict == "no_better_than_baseline":
        return f"Do not expect {name} to beat the naive baseline: the test shows no clear lead. {figures}"
    lead = "Its lead" if shown == race_metric else f"Going by {race_metric}, which ranked the models, its lead"
    if simple is None or simple.baseline == naive.baseline:
        return f"Use {name}. {figures} {lead} is too large to be luck."
    if simple.verdict == "beats_baseline":
        return f"Use {name}. {figures} {lead} over both is too large to be luck."
    rival = "did better still" if simple.is_clearly_worse else "may be just as good"
    return (
        f"Use {name}. {figures} {lead} over the naive baseline is too large to be luck, but "
        f"{short_name(simple.baseline)} {rival}."
    )
