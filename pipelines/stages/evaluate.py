"""Score each family's best on the test part, once, and reach the verdict. The winner cannot change here."""

import math
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.bundle import Bundle
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.evaluation.verdict import compare, sentence
from seqarena.components.fitting import fit
from seqarena.components.training.control import Control
from seqarena.pipelines.channel import Channel
from seqarena.pipelines.project import EVALUATION, FINALISTS, STANDINGS, TEST, TESTED, TRAIN, VALIDATION, Project
from seqarena.pipelines.search.budget import is_cheap
from seqarena.pipelines.search.records import Standings, Trial
from seqarena.pipelines.tables import joined, read_table, read_task


def run(project: Project, channel: Channel) -> None:
    task, standings = read_task(project), Standings.model_validate(project.read(STANDINGS))
    past = joined(read_table(project.root / TRAIN), read_table(project.root / VALIDATION))
    test = read_table(project.root / TEST)
    cases = task.cases(test, past) if len(test) else None
    if cases:
        channel.say(f"Scoring {len(standings.finalists)} finalists on {len(cases.instances):,} test cases.")

    cards: dict[str, Scorecard] = {}
    for trial in standings.finalists if cases else [standings.finalist(standings.winner)]:
        family = trial.order.family
        folder = project.root / FINALISTS / standings.folder(family)
        with tempfile.TemporaryDirectory(dir=project.root) as scratch:
            if is_cheap(trial, project.experiment.search.budget_seconds):
                folder = _refit(folder, trial, past, standings.metric, Path(scratch) / "bundle")
            if cases:
                cards[family] = task.score(Bundle.load(folder).predict(cases.instances), cases)
            if family == standings.winner:
                shutil.copytree(folder, project.root / TESTED)

    metric = task.metrics[standings.metric]
    naive = compare(cards, standings.winner, standings.naive, standings.metric, metric)
    non_neural = None
    if standings.finalist(standings.winner).order.is_neural:
        rival = min((t for t in standings.finalists if not t.order.is_neural), key=lambda trial: trial.rank(None))
        non_neural = compare(cards, standings.winner, rival.order.family, standings.metric, metric)
    rivals = [trial for trial in standings.finalists if trial.order.kind != "naive"]
    limit = project.experiment.search.max_latency_ms or math.inf
    contested = bool(rivals) and project.invocation.command == "run" and all(t.latency_ms <= limit for t in rivals)
    evaluation: dict[str, Any] = {
        "verdict": naive.verdict,
        "sentence": sentence(standings.winner, standings.metric, naive, non_neural, contested=contested),
        "comparison": naive._asdict(),
        "non_neural_comparison": non_neural and non_neural._asdict(),
        "test": {family: card.metrics for family, card in cards.items()},
        "intervals": {
            f: card.interval(standings.metric) for f, card in cards.items() if standings.metric in card.metrics
        },
        "details": {family: card.details() for family, card in cards.items()},
    }
    project.write(EVALUATION, evaluation)
    project.write_metrics("evaluate", evaluation["test"].get(standings.winner, {}))


def _refit(source: Path, trial: Trial, rows: pd.DataFrame, metric: str, target: Path) -> Path:
    """The same settings on more rows. The calibration stays, since no held-out rows are left to fit another."""
    validated, order = Bundle.load(source), trial.order
    deadline = order.seconds and time.time() + 1.2 * order.seconds
    refitted = fit(
        validated.task, order.family, order.settings, rows, None, Control(metric, order.seed, "cpu", deadline)
    )
    replace(refitted.bundle, manifest=validated.manifest).save(target)
    return target
