"""Chronos-Bolt and Chronos-2: pretrained forecasters that are used zero-shot, or fine-tuned with LoRA."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from safetensors.numpy import load_file

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Overrides, Settings
from seqarena.components.core.task import EvaluationSet
from seqarena.components.hub.choice import Choice
from seqarena.components.tasks.forecast.data.series import Series, series_of
from seqarena.components.tasks.forecast.data.spec import LEVELS
from seqarena.components.tasks.forecast.models.chronos.choice import BATCH_SIZE, BEST, MOST_STEPS, choose_chronos
from seqarena.components.tasks.forecast.models.chronos.model import ADAPTER, BOLT, CHRONOS_2, ChronosModel
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Checkpoint, Weights
from seqarena.components.tasks.forecast.models.pretrained.learner import PretrainedLearner
from seqarena.components.training.context import FitContext

_TUNING_SETTINGS = ("steps", "batch_size", "learning_rate")


class ChronosConfig(Settings):
    model: str = BEST
    """A Chronos-Bolt or Chronos-2 model: NAME or NAME@REVISION on the Hugging Face Hub, or a folder."""
    context: int = Field(2048, ge=2)
    """The most steps of history that it reads, within the model's own limit."""
    joint: bool = False
    """Let Chronos-2 forecast together the series of a request that end at the same moment."""
    lora: int = Field(0, ge=0, le=256)
    """The rank of the LoRA adapter with which Chronos-2 is fine-tuned; at 0 it is used zero-shot."""
    steps: int = Field(MOST_STEPS, ge=1)
    """The most steps of fine-tuning."""
    batch_size: int = Field(BATCH_SIZE, ge=1)
    """The windows in one step of fine-tuning."""
    learning_rate: float = Field(1e-4, gt=0)


class ChronosLearner(PretrainedLearner):
    Config = ChronosConfig
    default_model = BEST

    def choose(
        self, cases: int, seconds: float | None, *, gpu: bool, stated: Overrides | None, tuned: Sequence[str] = ()
    ) -> Choice:
        return choose_chronos(self.task.spec, cases, seconds, gpu=gpu, stated=stated or {})

    def prepare(self, overrides: Overrides, echo: Callable[[str], None]) -> Overrides:
        if "lora" not in overrides and (unused := [key for key in _TUNING_SETTINGS if key in overrides]):
            raise InputError(f"'families.chronos.{unused[0]}' is for fine-tuning. Set 'families.chronos.lora' too.")
        return super().prepare(overrides, echo)

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> ChronosModel:
        model = self.load(self.download(config), config)
        if config.lora:
            self._fine_tune(model, train, validation, config, fit_context)
        model.move(fit_context.device)  # pays for the import, which would otherwise be timed as scoring
        return model

    def load(self, folder: Path, config: Any) -> ChronosModel:
        def check(described: Any) -> None:
            if not _is_chronos(described):
                raise InputError(f"'{config.model}' is neither a Chronos-Bolt nor a Chronos-2 model, such as {BEST}.")
            for key in ("joint", "lora"):
                if getattr(config, key) and described["architectures"][0] == BOLT:
                    raise InputError(f"'{key}' is for a Chronos-2 model, and '{config.model}' is a Chronos-Bolt.")

        checkpoint = Checkpoint.read(folder, config.model, check)
        if "input_patch_embedding.hidden_layer.weight" not in checkpoint.weights:
            raise InputError(f"The weights of '{config.model}' are not those of a Chronos model.")
        adapter: Weights = load_file(folder / ADAPTER) if config.lora and (folder / ADAPTER).exists() else {}
        return ChronosModel(self.task.spec, checkpoint, config.context, adapter, joint=config.joint)

    def _fine_tune(
        self,
        model: ChronosModel,
        train: pd.DataFrame,
        validation: EvaluationSet[Series] | None,
        config: Any,
        fit_context: FitContext,
    ) -> None:
        from seqarena.components.tasks.forecast.models.chronos.lora import fine_tune

        series = series_of(train, self.task.spec.covariates)
        if validation is None:  # an adapter is kept only if it beats zero-shot, so the ends are held out for that
            validation = self.task.cases(train, None, thin=True)
            ends = zip(validation.truth.series, validation.truth.first_held_out, strict=True)
            series |= {one.id: one[:end] for one, end in ends}
        model.adapter, note = fine_tune(self.task, model, [*series.values()], validation, config, fit_context)
        model.notes = model.fit_notes = [*model.fit_notes, note]


def _is_chronos(config: Any) -> bool:
    """Whether a `config.json` describes Chronos-Bolt or Chronos-2, with patches side by side and all our quantiles."""
    try:
        chronos, patch = config["chronos_config"], config["chronos_config"]["input_patch_size"]
        return (
            config["architectures"][0] in (BOLT, CHRONOS_2)
            and patch == chronos["input_patch_stride"] == chronos.get("output_patch_size", patch)
            and all(np.isclose(chronos["quantiles"], level).any() for level in LEVELS)
        )
    except (LookupError, TypeError):
        return False
