"""Render the report page from the stages' outputs."""

from typing import Any

from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.pipelines.experiment.project import (
    CHECKS,
    EVALUATION,
    FINAL,
    OUTLINE,
    STANDINGS,
    TEST,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import read_table
from seqarena.pipelines.report import explaining, figures, wording
from seqarena.pipelines.report.heat import Frame, Heat, mean
from seqarena.pipelines.report.templates import fill
from seqarena.pipelines.search.records import Standings
from seqarena.runtime.workspace import BUNDLE

_SERIES_SHOWN = 40


def render(project: Project, result: dict[str, Any]) -> str:
    outline, details = project.read(OUTLINE), project.read(EVALUATION)["details"]
    standings = Standings.model_validate(project.read(STANDINGS))
    pair = (standings.winner, standings.naive)
    own = details.get(standings.winner, {})

    charts = {"scores": figures.scores(result), "latency": figures.score_against_latency(result)}
    if trained := [trial for trial in standings.finalists if trial.history]:
        charts["losses"] = figures.loss_curves(trained)
    if own.get("windows"):
        charts["forecasts"] = figures.forecasts(own["windows"], details[standings.naive]["windows"], pair)
    if len(own.get("by_step", [])) > 1:
        charts["steps"] = figures.error_by_step({family: details[family]["by_step"] for family in pair}, result)

    series, part = outline.get("series", []), "test" if result["winner"]["test"] else "validation"
    task = catalog.task_class(result["task"])
    rewrites = task.mode == "seq2seq"
    return fill(
        "page.html",
        result=result,
        outline=outline,
        checks=project.read(CHECKS),
        charts=charts,
        details=details,
        own=own,
        leaderboard=wording.leaderboard(result),
        series=series[:_SERIES_SHOWN],
        stationarity=wording.stationarity(series[:_SERIES_SHOWN]),
        more_series=max(len(series) - _SERIES_SHOWN, 0),
        main_metric=next(iter(task.metrics)),
        part=part,
        intervals=wording.intervals(result, part) if "coverage" in task.metrics else [],
        covariates=wording.covariates(outline.get("covariates", [])),
        rewrites=rewrites,
        attention=_attention(project, own) if rewrites and standings.has_network(standings.winner) else None,
        with_attention=explaining.WITH_ATTENTION,
    )


def _attention(project: Project, details: dict[str, Any]) -> dict[str, Any] | None:
    """The winner's attention map for a held-out text of median length, taken from the report's samples if any."""
    held_out = read_table(project.root / TEST)
    texts = list((held_out if len(held_out) else read_table(project.root / VALIDATION))["text"])
    starts = tuple(sample["source"].removesuffix("…") for sample in details.get("samples", ()))  # a long one is cut
    texts = sorted([text for text in texts if text.startswith(starts)] or texts, key=len)
    bundle, text = Bundle.load(project.root / FINAL / BUNDLE), texts[len(texts) // 2]
    if (found := bundle.model.attention(bundle.task.parse(text))) is None:
        return None
    return {
        "frame": Frame.of(found),
        "heat": Heat.of(mean(found.layers)),
        "legend": explaining.legend(bundle.task.mode),
    }
