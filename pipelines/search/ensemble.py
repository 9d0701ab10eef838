"""Ends a race by combining its finalists. It fits no model: their validation outputs are on disk."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.ensemble import MemberOutputs, assemble, ensemble_learner
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_OUTPUTS, Trial, TrialSpec
from seqarena.pipelines.search.trial import TrialData


def fit_ensemble(
    candidate: CandidateFamily,
    finalists: Sequence[Trial],
    fetched: Mapping[str, Path],
    trial_data: TrialData,
    search: Search,
    can_refit: Callable[[Sequence[Trial]], bool],
    folder: Path,
) -> Trial:
    """The trial of the ensemble of `finalists`, with its Bundle in `folder` unless it was skipped.

    `fetched` has each finalist's last checkpoint. The members together keep to the latency limit of `search`, and
    are a set that `can_refit` has time for.
    """
    task, cases, metric, began = trial_data.task, trial_data.cases, trial_data.metric, time.time()
    spec = TrialSpec(family=candidate.name, kind=candidate.kind, number=0, settings=candidate.first, seed=search.seed)
    trials = {trial.order.family: trial for trial in finalists}
    bundles = {family: checkpoint / TRIAL_BUNDLE for family, checkpoint in fetched.items()}
    outputs = {
        family: MemberOutputs(np.load(checkpoint / TRIAL_OUTPUTS), Manifest.read(bundles[family]).calibration)
        for family, checkpoint in fetched.items()
    }

    def admits(families: Collection[str]) -> bool:
        members = [trials[family] for family in families]
        return (
            len(members) <= spec.settings["max_members"]
            and sum(member.latency_ms for member in members) <= (search.max_latency_ms or math.inf)
            and can_refit(members)
        )

    try:
        weights, out_of_fold = ensemble_learner(task).fit_weights(outputs, cases, metric, admits)
        if len(weights) == 1:
            raise SkippedError(f"no other family that it could afford improved on {next(iter(weights))} alone")
    except SkippedError as error:
        return Trial(order=spec, status="skipped", reason=str(error))
    calibration = task.calibrate(out_of_fold, cases)
    scores = task.score_outputs(out_of_fold, calibration, cases).metrics
    manifest = Manifest(
        task=task.name,
        family=spec.family,
        spec=task.spec.model_dump(mode="json"),
        settings=spec.settings,
        calibration=calibration,
    )
    assemble(folder, manifest, weights, bundles)
    return Trial(
        order=spec,
        status="scored",
        validation=scores,
        error=task.metrics[metric].error(scores[metric]),
        members=weights,
        parameters=sum(trials[family].parameters for family in weights),
        latency_ms=sum(trials[family].latency_ms for family in weights),
        fit_seconds=time.time() - began,
        notes=_notes(weights, trials),
    )


def _notes(weights: Mapping[str, float], trials: Mapping[str, Trial]) -> tuple[str, ...]:
    recipe = ", ".join(f"{weight:.0%} {family}" for family, weight in weights.items())
    pretrained = [family for family in weights if trials[family].order.kind == "zero_shot"]
    return (
        f"It is {recipe}. Each validation forecast was scored under weights that were fitted without it.",
        *(f"Of its member {family}: {note}" for family in pretrained for note in trials[family].notes),
    )
