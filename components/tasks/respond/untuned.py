"""`untuned`: an instruction model as it was published, which shows what fine-tuning adds."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd

from seqarena.components.base.settings import Overrides, Settings
from seqarena.components.core import catalog
from seqarena.components.core.task import EvaluationSet, Learner
from seqarena.components.hub.choice import Choice
from seqarena.components.hub.snapshots import pin
from seqarena.components.tasks.respond.choice import SMALL_CHAT_MODEL, choose_untuned
from seqarena.components.tasks.respond.learner import RespondLearner, search_for
from seqarena.components.tasks.respond.model import RespondModel
from seqarena.components.tasks.respond.schema import Conversation
from seqarena.components.tasks.respond.task import CHAT
from seqarena.components.training.context import FitContext
from seqarena.components.writing.sampling import evenly_spaced

_SAMPLED_RESPONSES = 2000


class UntunedConfig(Settings):
    model: str = SMALL_CHAT_MODEL
    """A language model or an encoder-decoder on the Hugging Face Hub, or in a folder."""


class UntunedLearner(Learner[Conversation, str]):
    """Takes only the length of a response from the training part."""

    kind = "zero_shot"
    Config = UntunedConfig

    def choose(
        self, cases: int, seconds: float | None, *, gpu: bool, stated: Overrides | None, tuned: Sequence[str] = ()
    ) -> Choice:
        return choose_untuned(self.task.spec, cases, seconds, gpu=gpu, is_named=stated is not None, tuned=tuned)

    def prepare(self, overrides: Overrides, echo: Callable[[str], None]) -> Overrides:
        """Download each model, and name it with its commit, so that every trial uses the same one."""
        if isinstance(models := overrides.get("model", SMALL_CHAT_MODEL), list):
            return {**overrides, "model": [pin(str(model), echo=echo) for model in models]}
        return {**overrides, "model": pin(str(models), echo=echo)}

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Conversation] | None, config: Any, fit_context: FitContext
    ) -> RespondModel:
        learner = self._learner(config)
        writer = learner.new_writer([], learner.Config(), fit_context, CHAT)
        responses = writer.tokens(evenly_spaced(list(train["target"]), _SAMPLED_RESPONSES))
        return RespondModel(writer, search_for([len(tokens) + 1 for tokens in responses]))

    def load(self, folder: Path, config: Any) -> RespondModel:
        learner = self._learner(config)
        return learner.load(folder, learner.Config())

    def _learner(self, config: UntunedConfig) -> RespondLearner:
        return cast(RespondLearner, catalog.learner(self.task, catalog.PRETRAINED_PREFIX + config.model))
