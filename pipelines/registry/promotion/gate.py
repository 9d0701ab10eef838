"""`seqarena promote` and `seqarena rollback`."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from seqarena.components.base.errors import GateError, InputError, suggest
from seqarena.components.base.phrases import counted
from seqarena.components.compatibility import input_changes
from seqarena.components.core.evaluator import Evaluator, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.fitting import latency_ms
from seqarena.components.reading.reader import read_dataset, warn_of
from seqarena.components.splitting.evaluator import evaluator_of
from seqarena.pipelines.registry.promotion.aliases import move_champion
from seqarena.pipelines.registry.promotion.loaded_version import LoadedVersion, as_gate_error
from seqarena.runtime.promotions import aliases_of, first_version, moves_of, rollback_targets
from seqarena.runtime.store import CHALLENGER, CHAMPION, complete_versions, open_model
from seqarena.runtime.workspace import Workspace

_ROUNDING = 1e-9


@dataclass(frozen=True)
class GateOptions:
    """The options of `seqarena promote`."""

    data: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    max_latency_ms: float | None = None
    force: bool = False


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


def promote(workspace: Workspace, reference: str, terms: GateOptions) -> Promotion:
    """Put `NAME`'s challenger, `NAME@alias` or `NAME/3` through the gate."""
    name, *rest = re.split("([@/])", reference, maxsplit=1)
    mark, which = rest or ["@", CHALLENGER]
    if terms.data is not None:
        parse_source(terms.data).check()
    client, model = open_model(workspace, name)
    aliases, versions = aliases_of(model), complete_versions(client, name)
    moves_of(model)  # raises on an unreadable promotion history, before any work is done
    number = aliases.get(which) if mark == "@" else int(which) if which.isdecimal() else None
    if mark == "@" and number is None and which != CHALLENGER:
        raise InputError(f"The model '{name}' has no alias '{which}'. {suggest(which, aliases)}")
    if mark == "/" and number not in versions:
        raise InputError(f"The model '{name}' has no version {which}; it has {', '.join(map(str, versions))}.")

    previous = aliases.get(CHAMPION)
    outcome = Promotion(name, number, previous, previous)
    try:
        if number is None:
            raise GateError(f"The model '{name}' has no challenger. Run it again, or name a version as {name}/N.")
        if number == previous:
            outcome.reason = f"{name}/{number} is the champion already."
            return outcome
        challenger = LoadedVersion.load(workspace, name, number)
        try:
            outcome.reason = _judge(challenger, terms, outcome)
        except GateError as refusal:
            if not terms.force:
                raise GateError(f"{refusal} --force overrides the gate.") from None
            outcome.forced, outcome.reason = True, str(refusal)
        recorded = ("version", "previous", "reason", "forced", "metric", "score", "previous_score")
        move_champion(client, name, action="promote", **{key: getattr(outcome, key) for key in recorded})
    except GateError as refusal:
        outcome.refused, outcome.forced, outcome.reason = True, False, str(refusal)
    outcome.champion = aliases_of(client.get_registered_model(name)).get(CHAMPION)
    return outcome


def rollback(workspace: Workspace, name: str) -> Outcome:
    """Restore the champion before this one."""
    client, model = open_model(workspace, name)
    moves, previous = [*moves_of(model).values()], aliases_of(model).get(CHAMPION)
    number = next(iter(rollback_targets(moves, previous, complete_versions(client, name), first_version(model))), None)
    outcome = Outcome(name, number, previous, previous)
    if previous != (moves[-1].version if moves else first_version(model) or None):
        outcome.notes.append("The champion was last moved by hand, and MLflow keeps no record of such moves.")
    try:
        if number is None:
            raise GateError(
                f"The model '{name}' has no earlier champion. `promote {name}/N --force` takes any version."
            )
        LoadedVersion.load(workspace, name, number)
        outcome.reason = f"{name}/{number} was the champion before."
        move_champion(client, name, action="rollback", version=number, previous=previous, reason=outcome.reason)
    except GateError as refusal:
        outcome.refused, outcome.reason = True, str(refusal)
    outcome.champion = aliases_of(client.get_registered_model(name)).get(CHAMPION)
    return outcome


def _judge(challenger: LoadedVersion, terms: GateOptions, outcome: Promotion) -> str:
    """Return why the challenger passes, or raise `GateError`. Either way the measurements are stored in `outcome`."""
    limit = outcome.max_latency_ms = terms.max_latency_ms or challenger.search.max_latency_ms
    if outcome.previous is None:
        raise GateError(f"The model '{outcome.name}' has no champion to compare with.")
    champion, task = LoadedVersion.load(challenger.workspace, outcome.name, outcome.previous), challenger.bundle.task
    _require_same_inputs(challenger, champion)

    judged_by = challenger if challenger.metric else champion
    with as_gate_error(f"{judged_by.label} was chosen by a metric that cannot be used"):
        task = task.with_metric(custom := judged_by.search.custom_metric())
    data = None if terms.data is None else _read(terms.data, terms.reading, challenger, champion)
    evaluator = evaluator_of(task)
    with as_gate_error(f"{challenger.label} cannot be compared with {champion.label}"):
        unseen, cases = _unseen_by_both(evaluator, [challenger, champion], data)
    scores = []
    for version, bundle, own in zip((challenger, champion), unseen.bundles, cases, strict=True):
        with as_gate_error(f"{version.label} cannot be scored"):
            scores.append(evaluator.metrics(unseen, bundle, own, custom))
    metric = outcome.metric = judged_by.metric or next(iter(task.metrics))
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
    with as_gate_error(f"{challenger.label} cannot predict"):
        challenger.bundle.predict(cases[0].instances[:1])  # an untimed warm-up, which triggers lazy imports
        latency = outcome.latency_ms = latency_ms(challenger.bundle, cases[0].instances)

    figures = f"its {metric} is {ours:.4g} against {theirs:.4g} on {used:,} {unit} that neither saw"
    # A score of 0 would tie with a champion's 0, yet it only shows that neither model can answer this data.
    is_zero = not custom and task.metrics[metric].higher_is_better and ours <= 0
    if not math.isfinite(ours) or math.isnan(theirs) or is_zero:
        raise GateError(f"Nothing shows that {challenger.label} works: {figures}.")
    error = task.metrics[metric].error
    if not (error(ours) <= error(theirs) or math.isclose(ours, theirs, rel_tol=_ROUNDING)):
        raise GateError(f"{challenger.label} is worse than {champion.label}: {figures}.")
    if limit is not None and latency > limit:
        raise GateError(
            f"{challenger.label} takes {latency:.3g} ms for one input, over the latency limit of {limit:g} ms."
        )
    return f"{challenger.label} is not worse than {champion.label}: {figures}."


def _unseen_by_both(
    evaluator: Evaluator, versions: list[LoadedVersion], data: Dataset | None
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


def _require_same_inputs(challenger: LoadedVersion, champion: LoadedVersion) -> None:
    """Refuse versions with different inputs: the comparison would be unfair, and the champion's callers would break."""
    task = challenger.bundle.task
    if task.name != (other := champion.bundle.task.name):
        raise GateError(f"{challenger.label} has the task {task.name}, and {champion.label} the task {other}.")
    changes = "; ".join(input_changes(challenger.bundle.manifest, champion.bundle.manifest))
    if change := changes or next(evaluator_of(task).mismatches(challenger, champion), None):
        raise GateError(
            f"{challenger.label} takes other inputs than {champion.label}, so the two cannot be compared: {change}. "
            "A model for other inputs belongs under another --name."
        )


def _read(location: str, options: ReadOptions, challenger: LoadedVersion, champion: LoadedVersion) -> Dataset:
    """Read the data with the challenger's column roles, or the champion's if it has none, as when it was imported."""
    ours, theirs = challenger.bundle.manifest.roles, champion.bundle.manifest.roles
    roles = ours if any(dict(ours).values()) else theirs
    with parse_source(location).readable() as path:
        manifest = challenger.bundle.manifest
        dataset = read_dataset(path, options, manifest.task, roles, manifest.spec)
    warn_of(dataset)
    return dataset
