"""Promote a version through a gate on data that neither it nor the champion saw, and roll a promotion back."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from seqarena.components.base.errors import GateError
from seqarena.components.base.phrases import counted
from seqarena.components.base.redaction import redact
from seqarena.components.core.evaluator import Evaluator, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.fitting import latency_ms
from seqarena.pipelines.evaluation.evaluate import read_labelled
from seqarena.pipelines.evaluation.trained_models import StoredModel
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.registry.history import earlier_champions, first_version, move_champion, moves_of
from seqarena.pipelines.registry.update_grounds import update_grounds
from seqarena.runtime.models import ModelLocation, parse_reference
from seqarena.runtime.registry import CHALLENGER, CHAMPION, RegisteredModel
from seqarena.runtime.workspace import BUNDLE, RESULT, Workspace

_ROUNDING = 1e-9


@dataclass
class Outcome:
    """The result of trying to make `version` the champion in place of `previous`."""

    name: str
    version: int | None
    previous: int | None
    champion: int | None
    """The champion after the attempt."""
    refused: bool = False
    reason: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass
class Promotion(Outcome):
    forced: bool = False
    metric: str | None = None
    score: float | None = None
    previous_score: float | None = None
    held_out: dict[str, Any] | None = None
    latency_ms: float | None = None
    max_latency_ms: float | None = None
    grounds: list[str] = field(default_factory=list)
    """The conditions that an update met, in place of a score."""


def promote(
    workspace: Workspace, reference: str, data: str | None, reading: ReadOptions, limit_ms: float | None, *, force: bool
) -> Promotion:
    """Put `NAME`'s challenger, `NAME@alias` or `NAME/3` through the gate, on `data` if it is given."""
    name, which = parse_reference(reference)
    if data is not None:
        parse_source(data).check()
    model = RegisteredModel.open(workspace, name)
    moves_of(model)  # raises on an unreadable promotion history, before any work is done
    number = model.aliases().get(CHALLENGER) if which is None or which == CHALLENGER else model.resolve(which)
    previous = model.aliases().get(CHAMPION)
    with _attempt(model, outcome := Promotion(name, number, previous, previous, max_latency_ms=limit_ms)):
        if number is None:
            raise GateError(f"The model '{name}' has no challenger. Run it again, or name a version as {name}/N.")
        if number == previous:
            outcome.reason = f"{name}/{number} is the champion already."
            return outcome
        challenger, forced = _load(model, number), False
        try:
            outcome.reason = _judge(model, challenger, data, reading, outcome)
        except GateError as refusal:
            if not force:
                raise GateError(f"{refusal} --force overrides the gate.") from None
            forced, outcome.reason = True, str(refusal)
        recorded = ("version", "previous", "reason", "metric", "score", "previous_score")
        move_champion(model, action="promote", forced=forced, **{key: getattr(outcome, key) for key in recorded})
        outcome.forced = forced
    return outcome


def rollback(workspace: Workspace, name: str) -> Outcome:
    """Restore the champion before this one."""
    model = RegisteredModel.open(workspace, name)
    moves, previous = [*moves_of(model).values()], model.aliases().get(CHAMPION)
    number = next(iter(earlier_champions(model, model.versions())), None)
    with _attempt(model, outcome := Outcome(name, number, previous, previous)):
        if previous != (moves[-1].version if moves else first_version(model) or None):
            outcome.notes.append("The champion was last moved by hand, and MLflow keeps no record of such moves.")
        if number is None:
            raise GateError(
                f"The model '{name}' has no earlier champion. `promote {name}/N --force` takes any version."
            )
        _load(model, number)
        outcome.reason = f"{name}/{number} was the champion before."
        move_champion(model, action="rollback", version=number, previous=previous, reason=outcome.reason)
    return outcome


@contextmanager
def _attempt(model: RegisteredModel, outcome: Outcome) -> Iterator[None]:
    """Record in `outcome` whether the block refused, and who is champion after it."""
    try:
        yield
    except GateError as refusal:
        outcome.refused, outcome.reason = True, str(refusal)
    outcome.champion = model.aliases().get(CHAMPION)


def _judge(
    model: RegisteredModel, challenger: StoredModel, location: str | None, reading: ReadOptions, outcome: Promotion
) -> str:
    """Return why the challenger passes, or raise `GateError`. Either way the measurements are stored in `outcome`."""
    outcome.max_latency_ms = outcome.max_latency_ms or _search_of(challenger).max_latency_ms
    if outcome.previous is None:
        raise GateError(f"The model '{outcome.name}' has no champion to compare with.")
    champion, task = _load(model, outcome.previous), challenger.bundle.task
    _require_same_inputs(challenger, champion)
    if "update" in _result_of(challenger):
        grounds = _judge_update(challenger, champion, outcome)
        if location is None:
            return grounds
        outcome.notes.append(grounds)

    judged_by = challenger if _metric_of(challenger) else champion
    with _as_gate_error(f"{judged_by.label} was chosen by a metric that cannot be used"):
        task = task.with_metric(custom := _search_of(judged_by).custom_metric())
    manifest = challenger.bundle.manifest
    if not any(dict(manifest.roles).values()):  # an imported model has no columns
        manifest = manifest.model_copy(update={"roles": champion.bundle.manifest.roles})
    data = None if location is None else read_labelled(location, reading, manifest)
    evaluator = task.Evaluator()
    with _as_gate_error(f"{challenger.label} cannot be compared with {champion.label}"):
        unseen, cases = _unseen_by_both(evaluator, [challenger, champion], data)
    scores = []
    for version, bundle, own in zip((challenger, champion), unseen.bundles, cases, strict=True):
        with _as_gate_error(f"{version.label} cannot be scored"):
            scores.append(evaluator.metrics(unseen, bundle, own, custom))
    metric = outcome.metric = _metric_of(judged_by) or task.default_metric()[0]
    used, unit = evaluator.used(unseen, cases[0]), f"{evaluator.unit}s"
    outcome.held_out = {"source": unseen.source, "unit": unit, "used": used, "dropped": unseen.dropped}
    outcome.notes += [*unseen.notes, *unseen.warnings]
    if unseen.bundles[0] is not challenger.bundle:
        outcome.notes.append(
            f"The Bundles from before the refit were compared, since those that ship saw these {unit}."
        )
    if any(metric not in own for own in scores):
        raise GateError(f"The metric {metric} is not defined on {unseen.source}.")
    ours, theirs = outcome.score, outcome.previous_score = scores[0][metric], scores[1][metric]
    outcome.latency_ms = _latency_ms(challenger, cases[0].instances)

    figures = f"its {metric} is {ours:.4g} against {theirs:.4g} on {used:,} {unit} that neither saw"
    # A score of 0 would tie with a champion's 0, yet it only shows that neither model can answer this data.
    is_zero = not custom and task.metrics[metric].higher_is_better and ours <= 0
    if not math.isfinite(ours) or math.isnan(theirs) or is_zero:
        raise GateError(f"Nothing shows that {challenger.label} works: {figures}.")
    error = task.metrics[metric].error
    if not (error(ours) <= error(theirs) or math.isclose(ours, theirs, rel_tol=_ROUNDING)):
        raise GateError(f"{challenger.label} is worse than {champion.label}: {figures}.")
    _require_speed(challenger, outcome)
    return f"{challenger.label} is not worse than {champion.label}: {figures}."


def _judge_update(update: StoredModel, champion: StoredModel, outcome: Promotion) -> str:
    """As `_judge`, for an update. It has seen all the data there is, so it passes on grounds other than a score."""
    with _as_gate_error(f"{update.label} cannot be compared with {champion.label}"):
        outcome.grounds.extend(update_grounds(update, champion, _result_of(update)["update"]["checks"]))
    if outcome.max_latency_ms is not None:
        outcome.latency_ms = _latency_ms(update, update.bundle.task.updater().sample(update))
        _require_speed(update, outcome)
    return (
        f"{update.label} is an update of {champion.label}, with no unseen data to be scored on. It passes on other "
        f"grounds: {'; '.join(outcome.grounds)}."
    )


def _latency_ms(version: StoredModel, instances: Sequence[Any]) -> float:
    with _as_gate_error(f"{version.label} cannot predict"):
        version.bundle.predict(instances[:1])  # an untimed warm-up, which triggers lazy imports
        return latency_ms(version.bundle, instances)


def _require_speed(version: StoredModel, outcome: Promotion) -> None:
    latency, limit = outcome.latency_ms, outcome.max_latency_ms
    if latency is not None and limit is not None and latency > limit:
        raise GateError(
            f"{version.label} takes {latency:.3g} ms for one input, over the latency limit of {limit:g} ms."
        )


def _unseen_by_both(
    evaluator: Evaluator, versions: list[StoredModel], data: Dataset | None
) -> tuple[Unseen, list[EvaluationSet[Any]]]:
    """The first of the evaluator's candidates that is large enough, and each version's evaluation set of it."""
    fewest, shortfalls = evaluator.fewest([version.bundle for version in versions]), list[str]()
    for unseen in evaluator.candidates(versions, data):
        size = used = evaluator.size(unseen.rows)
        if size >= fewest and (used := evaluator.used(unseen, (cases := evaluator.cases(unseen))[0])) >= fewest:
            return unseen, cases
        whole = counted(size + unseen.dropped, evaluator.unit)
        shortfalls += [*unseen.notes, f"In {unseen.source}, {used:,} of its {whole} can be used."]
    raise GateError(
        f"There is too little data that neither version saw. {' '.join(dict.fromkeys(shortfalls))} "
        f"At least {fewest:,} are needed. Give new data with --data."
    )


def _require_same_inputs(challenger: StoredModel, champion: StoredModel) -> None:
    """Refuse versions with different inputs: the comparison would be unfair, and the champion's callers would break."""
    task = challenger.bundle.task
    if task.name != (other := champion.bundle.task.name):
        raise GateError(f"{challenger.label} has the task {task.name}, and {champion.label} the task {other}.")
    changes = "; ".join(task.Evaluator().input_changes(challenger.bundle.manifest, champion.bundle.manifest))
    if change := changes or next(task.Evaluator().mismatches(challenger, champion), None):
        raise GateError(
            f"{challenger.label} takes other inputs than {champion.label}, so the two cannot be compared: {change}. "
            "A model for other inputs belongs under another --name."
        )


def _load(model: RegisteredModel, number: int) -> StoredModel:
    with _as_gate_error(f"{model.name}/{number} cannot be loaded"):
        folder = model.fetch(number) / BUNDLE
        return StoredModel(
            f"{model.name}/{number}", ModelLocation(model.name, number, folder).load(), folder, model.workspace
        )


def _result_of(version: StoredModel) -> dict[str, Any]:
    return dict(json.loads((version.folder.parent / RESULT).read_bytes()))


def _metric_of(version: StoredModel) -> str | None:
    """The metric that picked the winner of the version's run, or None if it was imported."""
    metric: str | None = _result_of(version).get("metric")
    return metric


def _search_of(version: StoredModel) -> Search:
    """The settings of its run that the gate applies too. An imported version has none."""
    if not (file := version.folder.parent / lineage.EXPERIMENT).exists():
        return Search()
    with _as_gate_error(f"The latency limit of {version.label} is unknown"), lineage.recorded(file) as experiment:
        recorded = experiment.get("search") or {}
        return Search.model_validate({key: recorded.get(key) for key in ("max_latency", "metric", "mode")})


@contextmanager
def _as_gate_error(what: str) -> Iterator[None]:
    """Turn any exception into a `GateError`: however a stored model fails, that is a reason not to promote it."""
    try:
        yield
    except GateError:
        raise
    except Exception as error:
        cause = redact(str(error)).rstrip(".") or type(error).__name__
        raise GateError(f"{what}: {cause}.") from error
