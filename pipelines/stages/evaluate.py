"""Score each family's best on the test part, once, and reach the verdict. The winner cannot change here."""

import math
import shutil
import tempfile
import time
import traceback
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.base.errors import StageError
from seqarena.components.base.phrases import counted
from seqarena.components.base.redaction import redact
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.ensemble import MemberOutputs, assemble, ensemble_learner
from seqarena.components.core.task import Calibration, CoverageCheck, EvaluationSet, Model, Task
from seqarena.components.evaluation.headline import headline
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.evaluation.verdict import compare, sentence
from seqarena.components.fitting import fit
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import (
    EVALUATION,
    FINALISTS,
    TEST,
    TESTED,
    TRAIN,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import joined, read_table, read_task
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.budget import is_cheap
from seqarena.pipelines.search.records import Standings, Trial
from seqarena.pipelines.stages.refit import refit_trial
from seqarena.pipelines.stages.workers import (
    Worker,
    WorkItem,
    load_bundle,
    predict_in_parallel,
    resources_for,
    resources_to_predict,
    run_tasks,
)
from seqarena.runtime.workspace import BUNDLE, DISK_FULL

_WORTH_PARALLEL_SECONDS = 10.0  # Ray's workers need a few seconds of their own to start
_PROBED = 20
_SIMPLE = ("naive", "baseline")


@dataclass
class Scoring:
    """The test of the finalists. It travels to each worker that scores some of them, and comes back with more."""

    task: Task[Any, Any, Any]
    standings: Standings
    budget_seconds: float | None
    cards: dict[str, Scorecard] = field(default_factory=dict)
    outputs: dict[str, MemberOutputs] = field(default_factory=dict)
    """Those of the ensemble's members."""
    checks: list[CoverageCheck] = field(default_factory=list)
    """Of the winner's intervals."""
    recalibrated: Calibration | None = None
    """The calibration to ship, if a check failed."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a family that the winner does not need has no card."""
    cpu_seconds: float = 0.0


def run(project: Project, channel: Channel) -> None:
    task, standings = read_task(project), Standings.of(project)
    past = joined(read_table(project.root / TRAIN), read_table(project.root / VALIDATION))
    test = read_table(project.root / TEST)
    scoring = Scoring(task, standings, project.experiment.search.budget_seconds)
    folders = {t.order.family: project.root / FINALISTS / standings.folder(t.order.family) for t in standings.finalists}
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        if (winner := standings.finalist(standings.winner)).folds and not winner.has_all_rows:
            channel.echo(f"Refitting {standings.winner} on {len(past):,} rows, the validation part among them.")
            folders[standings.winner] = _with_all_folds(scoring, folders, past, Path(scratch), project, channel)
        if len(test):
            channel.echo(f"Scoring {counted(len(folders), 'finalist')} on {counted(len(test), 'test row')}.")
            for resources, trials in _by_resources(project, channel, standings.finalists):
                inputs = [folders[trial.order.family] for trial in trials]
                work = WorkItem(partial(_score, scoring, trials, test, past), resources, inputs, Path(scratch))
                (scoring,) = run_tasks([work], project, channel)
        refitted = {family: Path(scratch) / folder.name for family, folder in folders.items()}
        folders |= {family: folder for family, folder in refitted.items() if folder.exists()}
        if members := standings.finalist(standings.winner).members:
            assemble(project.root / TESTED, Manifest.read(folders[standings.winner]), members, folders)
        else:
            shutil.copytree(folders[standings.winner], project.root / TESTED)

    cards = {family: scoring.cards[family] for family in folders if family in scoring.cards}
    evaluation = _evaluation(project, task, standings, cards)
    evaluation |= {"coverage": [check._asdict() for check in scoring.checks], "recalibrated": scoring.recalibrated}
    calibration, details = Manifest.read(project.root / TESTED).calibration, evaluation["details"]
    evaluation["findings"] = task.Report.findings(calibration, details.get(standings.winner, {}))
    project.write(EVALUATION, evaluation | {"failures": scoring.failures})
    project.write_metrics(
        "evaluate", {"cpu_seconds": scoring.cpu_seconds, **evaluation["test"].get(standings.winner, {})}
    )


def _with_all_folds(
    scoring: Scoring, folders: dict[str, Path], rows: pd.DataFrame, scratch: Path, project: Project, channel: Channel
) -> Path:
    """The folder of a small file's winner, refitted on the `rows` of every fold. It keeps its searched settings."""
    standings, output = scoring.standings, scratch / "winner"
    winner, source = standings.finalist(standings.winner), folders[standings.winner]
    output.mkdir()
    refit = partial(refit_trial, winner, standings.metric, rows, project.invocation.deadline, None, None)
    work = WorkItem(refit, resources_for(winner, project, channel), [source], output)
    scoring.cpu_seconds += sum(run_tasks([work], project, channel))
    Manifest.read(output / BUNDLE).model_copy(update={"settings": Manifest.read(source).settings}).write(
        output / BUNDLE
    )
    return output / BUNDLE


def _by_resources(
    project: Project, channel: Channel, finalists: Sequence[Trial]
) -> list[tuple[TrialResources, list[Trial]]]:
    """Group the finalists that one worker can score, since each worker takes seconds to start. An ensemble is last."""
    groups = defaultdict(list)
    for trial in finalists:
        groups[resources_to_predict(trial, project, channel)].append(trial)
    return sorted(groups.items(), key=lambda group: any(trial.members for trial in group[1]))


def _score(
    scoring: Scoring,
    trials: Sequence[Trial],
    test: pd.DataFrame,
    past: pd.DataFrame,
    folders: Sequence[Path],
    refitted: Path,
    worker: Worker,
) -> Scoring:
    """Score the `trials`, whose Bundles are in `folders`. A cheap one is first fitted on `past`, into `refitted`."""
    task, standings, began = scoring.task, scoring.standings, time.process_time()
    cases = task.cases(test, past)  # here, since overlapping histories would each be copied on the way
    needed = {standings.winner, standings.naive, *standings.finalist(standings.winner).members}
    for trial, folder in zip(trials, folders, strict=True):
        family = trial.order.family
        try:
            if failed := [member for member in trial.members if member in scoring.failures]:
                raise StageError(f"its member {failed[0]} failed")
            if is_cheap(trial, scoring.budget_seconds):
                folder = _refit(folder, trial, past, standings.metric, worker, refitted / standings.folder(family))
            _score_finalist(scoring, trial, folder, cases, worker)
        except Exception as error:  # a plug-in can raise anything, and one that has lost must not cost the run
            if family in needed or DISK_FULL in str(error):
                raise
            traceback.print_exc()
            scoring.failures[family] = redact(f"{type(error).__name__}: {error}")[:300].rstrip(".")
    scoring.cpu_seconds += time.process_time() - began
    return scoring


def _score_finalist(scoring: Scoring, trial: Trial, folder: Path, cases: EvaluationSet[Any], worker: Worker) -> None:
    task, standings = scoring.task, scoring.standings
    family, calibration = trial.order.family, Manifest.read(folder).calibration
    outputs: Iterable[Any]
    if trial.members:
        outputs = ensemble_learner(task).combine(trial.members, scoring.outputs, cases.instances)
    else:
        predict = partial(_predict, load_bundle(folder, worker).model, worker, parallel=trial.order.spreads)
        outputs = task.predict_lazily(predict, cases.instances)
    if any(family in finalist.members for finalist in standings.finalists):
        outputs = list(outputs)
        scoring.outputs[family] = MemberOutputs(outputs, calibration)
    if family == standings.winner and task.has_intervals:
        outputs = list(outputs)
        scoring.checks = task.check_coverage(outputs, calibration, cases)
        if not all(check.holds for check in scoring.checks):
            scoring.recalibrated = task.recalibrate(outputs, calibration, cases)
    scoring.cards[family] = task.score_outputs(outputs, calibration, cases)


def _refit(source: Path, trial: Trial, rows: pd.DataFrame, metric: str, worker: Worker, target: Path) -> Path:
    """Refit the trial on `rows`, into `target`. It keeps its calibration, as no held-out rows are left."""
    validated, spec = Bundle.load(source), trial.order
    deadline = spec.seconds and time.time() + 1.2 * spec.seconds
    fit_context = worker.resources.fit_context(metric, worker.device, seed=spec.seed, deadline=deadline)
    refitted = fit(validated.task, spec.family, spec.settings, rows, None, fit_context)
    replace(refitted.bundle, manifest=validated.manifest).save(target)
    return target


def _predict(model: Model[Any, Any], worker: Worker, instances: Sequence[Any], *, parallel: bool) -> list[Any]:
    """With `parallel`, use all of Ray's cores if a sample shows that it pays."""
    if not parallel or len(instances) <= _PROBED:
        return model.predict(instances)
    outputs = model.predict(instances[:1])  # an untimed warm-up, which triggers lazy imports
    began = time.time()
    outputs += model.predict(instances[1:_PROBED])
    if (time.time() - began) / _PROBED * len(instances) <= _WORTH_PARALLEL_SECONDS:
        return outputs + model.predict(instances[_PROBED:])
    worker.join_ray()
    return outputs + predict_in_parallel(model, instances[_PROBED:])


def _evaluation(
    project: Project, task: Task[Any, Any, Any], standings: Standings, cards: dict[str, Scorecard]
) -> dict[str, Any]:
    metric, winner = task.metrics[standings.metric], standings.finalist(standings.winner).order
    baseline = winner.family if winner.kind == "naive" else standings.naive
    scored = [trial for trial in standings.finalists if trial.order.family in cards or not cards]
    naive, simple = compare(cards, winner.family, baseline, standings.metric, metric), None
    if winner.kind not in _SIMPLE:
        rival = min((t for t in scored if t.order.kind in _SIMPLE), key=lambda trial: trial.rank(None))
        simple = compare(cards, winner.family, rival.order.family, standings.metric, metric)
    is_tested = naive.score is not None
    scores = {t.order.family: cards[t.order.family].metrics if is_tested else t.validation for t in scored}
    rivals = [trial for trial in standings.finalists if trial.order.kind != "naive"]
    limit = project.experiment.search.max_latency_ms or math.inf
    contested = bool(rivals) and project.invocation.command == "run" and all(t.latency_ms <= limit for t in rivals)
    return {
        "verdict": naive.verdict,
        "headline": headline(winner.family, scores, task.metrics, standings.metric, naive, simple, is_tested=is_tested),
        "sentence": sentence(winner.family, standings.metric, naive, simple, contested=contested),
        "comparison": naive._asdict(),
        "non_neural_comparison": simple and simple._asdict(),
        "test": {family: card.metrics for family, card in cards.items()},
        "intervals": {
            f: card.interval(standings.metric) for f, card in cards.items() if standings.metric in card.metrics
        },
        "details": {
            family: card.details() | (card.breakdown() if family == winner.family else {})
            for family, card in cards.items()
        },
    }
