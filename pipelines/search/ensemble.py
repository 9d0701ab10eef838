"""Ends a forecasting race by combining its finalists. It fits no model: their validation forecasts are on disk."""

import math
import time
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.core.bundle import Manifest
from seqarena.components.tasks.forecast.evaluation.calibration import calibrated
from seqarena.components.tasks.forecast.models.ensemble.blending import blend
from seqarena.components.tasks.forecast.models.ensemble.model import assemble
from seqarena.pipelines.search.entrants import CandidateFamily
from seqarena.pipelines.search.ledger import Ledger
from seqarena.pipelines.search.race import Race
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.pipelines.search.trial import TrialData


def combine(candidate: CandidateFamily, race: Race, trial_data: TrialData, ledger: Ledger, folder: Path) -> Trial:
    """The ensemble's trial, with its Bundle in `folder` unless it was skipped."""
    order = TrialSpec(
        family=candidate.name, kind=candidate.kind, number=0, settings=candidate.first, seed=race.search.seed
    )
    try:
        return _combine(order, race, trial_data, ledger, folder)
    except SkippedError as error:
        return Trial(order=order, status="skipped", reason=str(error))


def _combine(order: TrialSpec, race: Race, trial_data: TrialData, ledger: Ledger, folder: Path) -> Trial:
    task, cases, began = trial_data.task, trial_data.cases, time.time()
    assert cases
    finalists = {trial.order.family: trial for trial in race.finalists()}
    bundles = {family: ledger.bundle(trial) for family, trial in finalists.items()}
    quantiles = {
        family: calibrated(np.load(ledger.outputs(trial)), cases.instances, Manifest.read(bundles[family]).calibration)
        for family, trial in finalists.items()
    }
    latency = race.search.max_latency_ms or math.inf

    def admits(families: Collection[str]) -> bool:
        members = [finalists[family] for family in families]
        return (
            len(members) <= order.settings["max_members"]
            and sum(member.latency_ms for member in members) <= latency
            and race.can_refit(members)
        )

    weights, held_out = blend(quantiles, cases.truth, trial_data.metric, admits)
    if len(weights) == 1:
        raise SkippedError(f"no other family that it could afford improved on {next(iter(weights))} alone")
    calibration = task.calibrate(list(held_out), cases)
    scores = task.score_outputs(list(held_out), calibration, cases).metrics
    manifest = Manifest(
        task=task.name,
        family=order.family,
        spec=task.spec.model_dump(mode="json"),
        settings=order.settings,
        calibration=calibration,
    )
    assemble(folder, manifest, weights, bundles)
    members = [finalists[family] for family in weights]
    return Trial(
        order=order,
        status="scored",
        validation=scores,
        error=task.metrics[trial_data.metric].error(scores[trial_data.metric]),
        members=weights,
        parameters=sum(member.parameters for member in members),
        latency_ms=sum(member.latency_ms for member in members),
        fit_seconds=time.time() - began,
        notes=_notes(weights, finalists),
    )


def _notes(weights: Mapping[str, float], finalists: Mapping[str, Trial]) -> tuple[str, ...]:
    recipe = ", ".join(f"{weight:.0%} {family}" for family, weight in weights.items())
    pretrained = [finalists[family] for family in weights if finalists[family].order.kind == "zero_shot"]
    return (
        f"It is {recipe}. Each validation forecast was scored under weights that were fitted without it.",
        *(f"Of its member {member.order.family}: {note}" for member in pretrained for note in member.notes),
    )
