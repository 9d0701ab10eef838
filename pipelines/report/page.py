"""Render the report page from the stages' outputs: the sections that every task has, and the task's own."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.evaluation.report import Section
from seqarena.pipelines.experiment.project import (
    CHECKS,
    EVALUATION,
    FINAL,
    OUTLINE,
    TEST,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import read_table
from seqarena.pipelines.report import attention_maps, figures, picker
from seqarena.pipelines.report.formatting import leaderboard, passed, render_template
from seqarena.pipelines.report.heatmaps import Heatmap, Labels, mean
from seqarena.pipelines.report.search import search_sections
from seqarena.pipelines.search.records import Standings
from seqarena.runtime.workspace import BUNDLE

_DATA_ROWS_SHOWN = 40


def render(project: Project, result: dict[str, Any], preview: Any = None) -> str:
    """The page of a `result`. `preview` is what the task's `preview` gave for the model that ships."""
    outline, standings, checks = project.read(OUTLINE), Standings.of(project), project.read(CHECKS)
    task = catalog.task_class(result["task"])
    report = task.Report(result, project.read(EVALUATION)["details"], partial(_held_out, project), preview)
    sections = [*report.sections(), *search_sections(standings)]
    sections.append(Section("Score against latency", chart=partial(figures.latency, result), question="race"))
    if trained := [trial for trial in standings.finalists if trial.history]:
        chart = partial(figures.losses, trained)
        sections.append(Section("Loss curves of each family's best trial", chart=chart, question="race"))
    sections += (replace(_shortened(section), question="data") for section in report.data_sections(outline))
    script, script_hash = picker.script()

    def attention(instance: object) -> tuple[Labels, Heatmap] | None:
        if not standings.has_network(standings.winner):
            return None
        bundle = Bundle.load(project.root / FINAL / BUNDLE)
        found = bundle.model.attention(bundle.task.parse(instance))
        return (Labels.of(found), Heatmap.of(mean(found.layers))) if found else None

    return render_template(
        "page.html",
        result=result,
        outline=outline,
        checks=checks,
        passed=passed(len(checks)),
        leaderboard=leaderboard(result),
        scores=partial(figures.scores, result),
        sections=sections,
        svg=figures.svg,
        packed=picker.packed,
        script=script,
        script_hash=script_hash,
        attention=attention,
        legend=attention_maps.legend(task.mode),
        with_attention=attention_maps.WITH_ATTENTION,
    )


def _held_out(project: Project) -> pd.DataFrame:
    return test if len(test := read_table(project.root / TEST)) else read_table(project.root / VALIDATION)


def _shortened(section: Section) -> Section:
    if (total := len(section.rows)) <= _DATA_ROWS_SHOWN:
        return section
    note = f"These are the first {_DATA_ROWS_SHOWN} of {total:,}; seqarena inspect --json lists them all."
    return replace(section, text=f"{section.text} {note}", rows=section.rows[:_DATA_ROWS_SHOWN])
