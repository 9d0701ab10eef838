"""The base of the learners that train a family's network on text."""

import math
from abc import abstractmethod
from typing import Any

from seqarena.components.base.settings import Settings, Space, Value, combine
from seqarena.components.core.family import Family, Mode
from seqarena.components.core.task import InstanceT, OutputT, Task
from seqarena.components.text.tuning import TuningLearner

_PRETRAINED_STEPS, _PRETRAINED_EPOCHS = 100, 15


class NetworkLearner(TuningLearner[InstanceT, OutputT]):
    """Starts from the family's settings, and gives a small file smaller batches and more epochs."""

    least_steps: int
    """The optimizer steps that training from scratch needs."""
    most_epochs: int
    """The most epochs that are spent on reaching them."""

    def __init__(self, task: Task[Any, InstanceT, OutputT], family: Family[Any], *configs: type[Settings]) -> None:
        self.task, self.family, self.Config = task, family, combine(*configs)
        self.kind = "pretrained" if family.pretrained else "neural"

    @property
    def mode(self) -> Mode:
        """The mode in which the family is used."""
        return self.task.mode

    @abstractmethod
    def batching(self, usual: Any) -> tuple[dict[str, Value], int]:
        """The batch settings that suit the data in place of the `usual` ones, and the steps of an epoch with them."""

    def defaults(self) -> dict[str, Value]:
        return self.family_defaults() | self._fitted_to_data()

    def space(self) -> Space:
        mode, settled = self.mode, self._fitted_to_data()
        space = self.family.space("tokens") if mode == "encode" else self.family.writer_space(mode)
        return {key: values for key, values in self.known(space).items() if key not in settled}

    def family_defaults(self) -> dict[str, Value]:
        mode = self.mode
        return self.known(self.family.defaults("tokens") if mode == "encode" else self.family.writer_defaults(mode))

    def _fitted_to_data(self) -> dict[str, Value]:
        """The settings of the loop that must differ from the family's."""
        usual: Any = self.Config.model_construct(None, **self.family_defaults())
        fitted, steps = self.batching(usual)
        least_steps = _PRETRAINED_STEPS if self.family.pretrained else self.least_steps
        most_epochs = _PRETRAINED_EPOCHS if self.family.pretrained else self.most_epochs
        fitted["epochs"] = max(usual.epochs, min(math.ceil(least_steps / steps), most_epochs))
        fitted["patience"] = max(usual.patience, math.ceil(least_steps / 4 / steps))
        return {key: value for key, value in fitted.items() if value != getattr(usual, key)}
