"""Google's TimesFM 2.5, used zero-shot through Transformers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Overrides, Settings
from seqarena.components.hub.choice import Choice
from seqarena.components.tasks.forecast.data.series import Floats, Ints
from seqarena.components.tasks.forecast.data.spec import LEVELS, ForecastSpec
from seqarena.components.tasks.forecast.models.pretrained import cost
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Checkpoint
from seqarena.components.tasks.forecast.models.pretrained.learner import SEEN, PretrainedLearner, PretrainedModel

_DEFAULT = "google/timesfm-2.5-200m-transformers"
_WEIGHTS, _PATCH, _REACH = 231e6, 32, 128  # of that model
_CONTEXTS = (8192, 4096, 2048, 1024, 512, 256, 128, 64)
_AMPLE_CONTEXT = 512
# Unasked, it is a second opinion beside Chronos. That is worth a 925 MB download only in a long search with time over.
_LEAST_SECONDS, _UNASKED_SHARE = 600.0, 0.25


class TimesFmConfig(Settings):
    model: str = _DEFAULT
    """A TimesFM 2.5 model in Transformers' format: NAME or NAME@REVISION on the Hugging Face Hub, or a folder."""
    context: int = Field(2048, ge=2)
    """The most steps of history that it reads, within the model's own limit."""


class TimesFmModel(PretrainedModel):
    levels = LEVELS

    def __init__(self, spec: ForecastSpec, checkpoint: Checkpoint, context: int) -> None:
        super().__init__(spec, checkpoint, min(context, checkpoint.config["context_length"]))
        self.patch, self.reach = checkpoint.config["patch_length"], checkpoint.config["horizon_length"]
        unread = ["TimesFM reads no covariates."] if spec.covariates else []
        self.notes = self.fit_notes = [SEEN.format("TimesFM"), *unread]

    def build(self) -> Any:
        from transformers import TimesFm2_5ModelForPrediction

        from seqarena.components.tasks.forecast.models.pretrained.building import build_model
        from seqarena.components.training.cpu_kernels import use_onednn

        use_onednn(network := build_model(TimesFm2_5ModelForPrediction, self.checkpoint, "TimesFM"))
        return network

    def forward(self, history: Floats, future: Floats, groups: Ints) -> Floats:
        import torch

        rows = [torch.tensor(_interpolated(row), dtype=torch.float32, device=self.device) for row in history[:, 0]]
        whole_patches = history.shape[-1] + -history.shape[-1] % self.patch
        # The library cuts at zero only if the whole batch is positive. The calibration does so for each series.
        output = self.network(past_values=rows, forecast_context_len=whole_patches, truncate_negative=False)
        return np.asarray(output.full_predictions[:, : future.shape[-1], 1:].cpu(), dtype=np.float64)


class TimesFmLearner(PretrainedLearner):
    Config = TimesFmConfig
    default_model = _DEFAULT

    def choose(
        self, cases: int, seconds: float | None, *, gpu: bool, stated: Overrides | None, tuned: Sequence[str] = ()
    ) -> Choice | None:
        if stated is None and (seconds is None or seconds < _LEAST_SECONDS):
            return _skipped("a second pretrained model pays only in a --budget of about 20m or more")
        if seconds is None:
            return None
        spec, allowed = self.task.spec, seconds if stated is not None else seconds * _UNASKED_SHARE

        def needed(context: int) -> float:
            # Each history is also forecast upside down, and the two answers are averaged.
            tokens = 2 * cases * cost.patches_read(spec, context, _PATCH) * cost.passes(spec.horizon, _REACH)
            return cost.loading_seconds(_WEIGHTS) + cost.computing_seconds(2 * _WEIGHTS * tokens, gpu=gpu)

        context = next((steps for steps in _CONTEXTS if needed(steps) <= allowed), _CONTEXTS[-1])
        if stated is None and context < _AMPLE_CONTEXT:
            return _skipped(f"it would take about {needed(_AMPLE_CONTEXT):.0f} s, and its share is {allowed:.0f} s")
        reason = (
            f"{_DEFAULT}, reading up to {context:,} steps, should take about {needed(context):.0f} s of the "
            f"{allowed:.0f} s available for {cases:,} forecasts."
        )
        return Choice(_DEFAULT, {"model": _DEFAULT, "context": context}, reason)

    def load(self, folder: Path, config: Any) -> TimesFmModel:
        def check(described: Any) -> None:
            if not _is_timesfm(described):
                raise InputError(f"'{config.model}' is no TimesFM 2.5 in Transformers' format, such as {_DEFAULT}.")

        return TimesFmModel(self.task.spec, Checkpoint.read(folder, config.model, check), config.context)


def _skipped(reason: str) -> Choice:
    return Choice(_DEFAULT, None, f"{reason}; name it in --families to race it anyway")


def _is_timesfm(config: Any) -> bool:
    """Whether a `config.json` describes TimesFM 2.5 with our quantiles."""
    try:
        sizes = (config[key] for key in ("context_length", "patch_length", "horizon_length"))
        return bool(config["model_type"] == "timesfm2_5" and min(sizes) > 0 and config["quantiles"] == LEVELS.tolist())
    except (LookupError, TypeError):
        return False


def _interpolated(values: Floats) -> Floats:
    """The values from the first observed one on, with straight lines over the gaps, since the model takes no NaN."""
    seen = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(seen[0], len(values)), seen, values[seen]) if len(seen) else np.zeros(1)
