"""Pretraining is `train` on masked words. What it registers is a backbone for the other text tasks."""

from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.core.catalog import PRETRAINED_PREFIX, PRETRAINING_FAMILY, PRETRAINING_TASK
from seqarena.pipelines.experiment.config import Experiment


def pretraining_experiment(experiment: Experiment, start: str | None) -> Experiment:
    """`experiment` as a pretraining, which goes on from `start` (`hf:NAME_OR_FOLDER`) or begins from scratch."""
    if experiment.task not in (None, PRETRAINING_TASK):
        raise InputError(f"Pretraining is the task {PRETRAINING_TASK}, not {experiment.task}.")
    if start is not None and not (start.startswith(PRETRAINED_PREFIX) and start != PRETRAINED_PREFIX):
        raise InputError(f"--from takes a Hugging Face model or a folder as {PRETRAINED_PREFIX}NAME, not '{start}'.")
    named = experiment.families or {}
    # Building an experiment is what makes a folder's name absolute, as the names in `named` are.
    families = Experiment.build(experiment.data.path, {"families": [start]}).families if start else named
    family = next(iter(families or [PRETRAINING_FAMILY]))
    if others := [name for name in named if name != family]:
        raise InputError(f"Pretraining fits one family, {family}, but there are settings for '{others[0]}'.")
    if family != PRETRAINING_FAMILY and not family.startswith(PRETRAINED_PREFIX):
        raise InputError(f"Only {PRETRAINING_FAMILY} or {PRETRAINED_PREFIX}NAME can be pretrained, not '{family}'.")
    return experiment.model_copy(update={"task": PRETRAINING_TASK, "families": {family: named.get(family, {})}})


def backbone_of(result: dict[str, Any]) -> str:
    """The family name under which other tasks fine-tune the encoder that a pretraining registered."""
    return f"{PRETRAINED_PREFIX}{Path(result['winner']['bundle']) / 'model'}"
