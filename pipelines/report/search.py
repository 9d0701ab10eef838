"""The report's sections on the search: its progress over time, and the hyperparameters that mattered."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seqarena.components.evaluation.report import INK_COLOR, OTHER_COLOR, WINNER_COLOR, Section, short_name
from seqarena.pipelines.search.records import Standings, Trial

_FEWEST_TRIALS = 10
_FAMILIES_SHOWN, _SETTINGS_SHOWN = 3, 6
_PAUSE_SECONDS = 30.0  # the most time between trials that counts; more is a search that was stopped and resumed
_PROGRESS = "Each point is a trial, when it ended. A line that still moves at the end suggests a larger --budget."
_IMPORTANCE = (
    "How sharply the best quarter of a family's trials differ from all of them in each setting, by Optuna's PED-ANOVA. "
    "A family's shares add up to 100%. With few trials they are rough."
)
_TOO_FEW = f"No family had the {_FEWEST_TRIALS} trials that it takes to tell. Name fewer --families, or give more time."


def search_sections(standings: Standings) -> Iterator[Section]:
    trials = [trial for trial in standings.trials if standings.metric in trial.validation and not trial.order.repeat]
    if len(timed := [trial for trial in trials if trial.ended_at]) > 2:
        chart = partial(_draw_progress, sorted(timed, key=lambda trial: trial.ended_at or 0.0), standings)
        yield Section("Progress of the search", _PROGRESS, chart=chart, question="race")
    leaders = sorted(standings.finalists, key=lambda trial: trial.rank(None))
    tuned = [[t for t in trials if t.order.family == best.order.family and not t.order.probe] for best in leaders]
    rows = [row for own in [one for one in tuned if len(one) >= _FEWEST_TRIALS][:_FAMILIES_SHOWN] for row in _rows(own)]
    if rows or any(trial.order.is_neural for trial in trials):
        yield Section("Which hyperparameters mattered", _IMPORTANCE if rows else _TOO_FEW, rows, question="race")


def importances(trials: Sequence[Trial]) -> dict[str, float]:
    """The share of each setting that varies among one family's `trials`, the largest first."""
    import optuna  # takes a second

    keys = [key for key in trials[0].order.settings if all(key in trial.order.settings for trial in trials)]
    columns = {key: [trial.order.settings[key] for trial in trials] for key in keys}
    if not (varied := {key: _comparable(own) for key, own in columns.items() if len({*map(str, own)}) > 1}):
        return {}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, distributions = optuna.create_study(), {key: _distribution(values) for key, values in varied.items()}
    for place, trial in enumerate(trials):
        settings = {key: values[place] for key, values in varied.items()}
        study.add_trial(optuna.trial.create_trial(params=settings, distributions=distributions, value=trial.error))
    with warnings.catch_warnings(action="ignore"):  # about ties
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _comparable(values: Sequence[Any]) -> list[Any]:
    """Numbers as they are, and any other values as words."""
    return list(values) if all(type(value) in (int, float) for value in values) else list(map(str, values))


def _distribution(values: Sequence[Any]) -> Any:
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    if isinstance(values[0], str):
        return CategoricalDistribution(sorted(set(values)))
    return FloatDistribution(min(values), max(values), log=max(values) >= 8 * min(values) > 0)


def _rows(trials: Sequence[Trial]) -> Iterator[Mapping[str, str]]:
    best = min(trials, key=lambda trial: (trial.status != "scored", trial.rank(None))).order
    for key, share in list(importances(trials).items())[:_SETTINGS_SHOWN]:
        value = best.settings[key]
        yield {
            "family": f"{short_name(best.family)} ({len(trials):,} trials)",
            "setting": key,
            "importance": f"{share:.0%}",
            "best value": f"{value:.3g}" if isinstance(value, float) else str(value),
        }


def _draw_progress(trials: Sequence[Trial], standings: Standings, figure: Figure) -> None:
    ends = np.array([trial.ended_at for trial in trials], float)
    durations = np.array([trial.seconds for trial in trials])
    minutes = np.minimum(np.diff(ends, prepend=ends[0] - durations[0]), durations + _PAUSE_SECONDS).cumsum() / 60
    scores = np.array([trial.validation[standings.metric] for trial in trials])
    errors = np.array([trial.rank(None)[1] for trial in trials])
    leads = np.flatnonzero(errors < np.minimum.accumulate(np.r_[np.inf, errors[:-1]]))
    figure.set_figheight(2.8)
    axes = figure.subplots()
    axes.plot(minutes, scores, ".", color=OTHER_COLOR, alpha=0.7)
    steps = [*minutes[leads], minutes[-1]], [*scores[leads], scores[leads[-1]]]
    axes.step(*steps, where="post", color=WINNER_COLOR, label="best so far")
    axes.plot(
        minutes[leads[-1]], scores[leads[-1]], "o", color=INK_COLOR, label=short_name(trials[leads[-1]].order.family)
    )
    # A few very bad trials would flatten all the rest.
    near = scores[errors <= np.quantile(errors, 0.9, method="higher")]
    if margin := 0.08 * np.ptp(near):
        axes.set_ylim(near.min() - margin, near.max() + margin)
    axes.set(xlabel="minutes of search", ylabel=f"validation {standings.metric}", xlim=(0, None))
    figure.legend(loc="outside upper right", ncols=2)
