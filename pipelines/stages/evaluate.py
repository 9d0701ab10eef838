"""Score each family's best on the test part, once, and reach the verdict. The winner cannot change here."""

import math
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.base.phrases import counted
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.ensemble import MemberOutputs, assemble, ensemble_learner
from seqarena.components.core.task import EvaluationSet, Task
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.evaluation.verdict import compare, sentence
from seqarena.components.fitting import fit
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import (
    EVALUATION,
    FINALISTS,
    STANDINGS,
    TEST,
    TESTED,
    TRAIN,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import joined, read_table, read_task
from seqarena.pipelines.search.budget import is_cheap
from seqarena.pipelines.search.records import Standings, Trial

_WORTH_SPREADING = 10.0  # seconds; Ray's workers need a few of their own to start
_PROBED = 20


def run(project: Project, channel: Channel) -> None:
    task, standings = read_task(project), Standings.model_validate(project.read(STANDINGS))
    past = joined(read_table(project.root / TRAIN), read_table(project.root / VALIDATION))
    test = read_table(project.root / TEST)
    cases = task.cases(test, past) if len(test) else None
    if cases:
        finalists = counted(len(standings.finalists), "finalist")
        channel.say(f"Scoring {finalists} on {counted(len(cases.instances), 'test case')}.")

    folders: dict[str, Path] = {}
    cards: dict[str, Scorecard] = {}
    predicted: dict[str, MemberOutputs] = {}
    cpu_seconds = 0.0
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        for trial in standings.finalists:
            family = trial.order.family
            folders[family] = source = project.root / FINALISTS / standings.folder(family)
            target = Path(scratch) / standings.folder(family)
            if trial.members:
                assemble(target, Manifest.read(source), trial.members, folders)
            elif cases and is_cheap(trial, project.experiment.search.budget_seconds):
                cpu_seconds += _refit(source, trial, past, standings.metric, target)
            if target.exists():
                folders[family] = target
            if cases:
                began, calibration = time.process_time(), Manifest.read(source).calibration
                if trial.members:
                    outputs = ensemble_learner(task).combine(trial.members, predicted, cases.instances)
                else:
                    outputs = _predict(Bundle.load(folders[family]), cases, channel, spreads=trial.order.spreads)
                predicted[family] = MemberOutputs(outputs, calibration)
                cards[family] = task.score_outputs(outputs, calibration, cases)
                cpu_seconds += time.process_time() - began
        shutil.copytree(folders[standings.winner], project.root / TESTED)

    evaluation = _evaluation(project, task, standings, cards)
    project.write(EVALUATION, evaluation)
    project.write_metrics("evaluate", {"cpu_seconds": cpu_seconds, **evaluation["test"].get(standings.winner, {})})


def _predict(bundle: Bundle, cases: EvaluationSet[Any], channel: Channel, *, spreads: bool) -> list[Any]:
    model, instances = bundle.model, cases.instances
    outputs = []
    if spreads and len(instances) > _PROBED:
        outputs += model.predict(instances[:1])  # an untimed warm-up, which triggers lazy imports
        began = time.time()
        outputs += model.predict(instances[1:_PROBED])
        if (time.time() - began) / _PROBED * len(instances) > _WORTH_SPREADING:
            from seqarena.pipelines.stages.spreading import spread

            channel.join_ray()
            outputs += spread(model, instances[_PROBED:])
    if len(outputs) < len(instances):
        outputs += model.predict(instances[len(outputs) :])
    return outputs


def _evaluation(
    project: Project, task: Task[Any, Any, Any], standings: Standings, cards: dict[str, Scorecard]
) -> dict[str, Any]:
    metric = task.metrics[standings.metric]
    naive = compare(cards, standings.winner, standings.naive, standings.metric, metric)
    non_neural = None
    if standings.has_network(standings.winner):
        others = (trial for trial in standings.finalists if not standings.has_network(trial.order.family))
        rival = min(others, key=lambda trial: trial.rank(None))
        non_neural = compare(cards, standings.winner, rival.order.family, standings.metric, metric)
    rivals = [trial for trial in standings.finalists if trial.order.kind != "naive"]
    limit = project.experiment.search.max_latency_ms or math.inf
    contested = bool(rivals) and project.invocation.command == "run" and all(t.latency_ms <= limit for t in rivals)
    return {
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


def _refit(source: Path, trial: Trial, rows: pd.DataFrame, metric: str, target: Path) -> float:
    """Refit the trial on `rows` and return the CPU seconds. It keeps its calibration, as no held-out rows are left."""
    validated, order = Bundle.load(source), trial.order
    deadline = order.seconds and time.time() + 1.2 * order.seconds
    fit_context, began = FitContext(metric, order.seed, deadline=deadline), time.process_time()
    refitted = fit(validated.task, order.family, order.settings, rows, None, fit_context)
    replace(refitted.bundle, manifest=validated.manifest).save(target)
    return time.process_time() - began
