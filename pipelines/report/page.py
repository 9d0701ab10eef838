"""Gathers what the stages found, and fills the page. Jinja escapes everything that came from the user."""

from pathlib import Path
from typing import Any

import jinja2

from seqarena.pipelines import wording
from seqarena.pipelines.project import CHECKS, EVALUATION, OUTLINE, STANDINGS, Project
from seqarena.pipelines.report import figures
from seqarena.pipelines.search.records import Standings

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

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = wording.figure
    series = outline.get("series", [])
    return environment.get_template("page.html").render(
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
    )
