"""A model without a network that fits and loads itself, so that a baseline is one class. Other packages' are too."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from seqarena.components.base.errors import SkippedError, StageError
from seqarena.components.base.settings import Range, Settings, Space, Value
from seqarena.components.core.task import EvaluationSet, InstanceT, Kind, Learner, Model, OutputT, Task

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import ArrayLike, NDArray

    from seqarena.components.training.context import FitContext

_STATE = "state.skops"


class EstimatorError(SkippedError, StageError):
    """An estimator broke its contract. A race goes on without it; anywhere else it is a failure."""


class Estimator(Model[InstanceT, OutputT]):
    """A model that is constructed from the task and its settings, and then either trained or loaded."""

    task_name: ClassVar[str]
    """The task that a public base class, and so another package's subclass, is for."""
    Config: ClassVar[type[Settings]] = Settings
    """Its settings, each with a default."""
    defaults: ClassVar[Mapping[str, Value]] = {}
    """The first trial's settings, where they differ from `Config`'s own."""
    space: ClassVar[Space] = {}
    """What later trials vary: a list of choices or a `Range` for each setting."""
    per_series: ClassVar[bool] = False
    """As `Learner.per_series`."""
    unsaved: ClassVar[frozenset[str]] = frozenset({"task", "spec", "config", "context", "notes", "parameters"})
    """The attributes that `save` leaves out."""

    context: FitContext
    """The `seed`, `threads` and `deadline` of the fit. A model that was loaded has none."""

    def __init__(self, task: Task[Any, InstanceT, OutputT], config: Any) -> None:
        self.task, self.spec, self.config = task, task.spec, config

    @classmethod
    def check(cls) -> None:
        """Raise if its `defaults` or its `space` do not suit its `Config`."""
        if not (isinstance(cls.defaults, Mapping) and isinstance(cls.space, Mapping)):
            raise TypeError("its defaults and its space must be dictionaries")
        cls.Config.parse(cls.defaults, "defaults")
        for key, domain in cls.space.items():
            for value in [domain.low, domain.high] if isinstance(domain, Range) else domain:
                cls.Config.parse({**cls.defaults, key: value}, "space")

    @classmethod
    def defaults_for(cls, spec: Any) -> dict[str, Value]:
        """Its `defaults`, unless they depend on the task's `spec`."""
        return dict(cls.defaults)

    def train(self, rows: pd.DataFrame) -> None:
        """Learn from the `rows` of the task's canonical table."""

    def save(self, folder: Path) -> None:
        """Write its attributes into `folder`: numbers, strings, arrays, containers and scikit-learn estimators."""
        if self.per_series or not (state := {k: v for k, v in vars(self).items() if k not in self.unsaved}):
            return
        import skops.io  # slow to import, and often not needed

        cure = "Keep plain values and arrays, or give it its own save and load"
        try:
            skops.io.dump(state, folder / _STATE)
        except Exception as error:  # another package's object can raise anything
            raise EstimatorError(f"{type(self).__name__} cannot be saved without pickle ({error}). {cure}.") from None
        if untrusted := ", ".join(skops.io.get_untrusted_types(file=folder / _STATE)):
            raise EstimatorError(f"{type(self).__name__} holds {untrusted}, which is not safe to load. {cure}.")

    def load(self, folder: Path) -> None:
        """Read what `save` wrote into `folder`."""
        if (folder / _STATE).exists():
            import skops.io

            vars(self).update(skops.io.load(folder / _STATE))

    def _checked(self, method: str, output: ArrayLike, *shapes: tuple[int, ...]) -> NDArray[np.float64]:
        """What `method` returned, as finite numbers in one of the `shapes`."""
        import numpy as np

        name = f"{type(self).__name__}.{method}"
        try:
            numbers = np.array(output, dtype=np.float64)
        except (TypeError, ValueError):
            raise EstimatorError(f"{name} returned a {type(output).__name__} that is no array of numbers.") from None
        if numbers.shape not in shapes:
            raise EstimatorError(f"{name} returned the shape {numbers.shape}, not {' or '.join(map(str, shapes))}.")
        if not np.isfinite(numbers).all():
            raise EstimatorError(f"{name} returned NaN or infinity.")
        return numbers


class EstimatorLearner(Learner[InstanceT, OutputT]):
    """The `Learner` of an `Estimator` class."""

    def __init__(
        self, task: Task[Any, InstanceT, OutputT], estimator: type[Estimator[InstanceT, OutputT]], kind: Kind
    ) -> None:
        self.task, self.estimator, self.kind = task, estimator, kind
        self.Config, self.per_series = estimator.Config, estimator.per_series

    def defaults(self) -> dict[str, Value]:
        return self.estimator.defaults_for(self.task.spec)

    def space(self) -> Space:
        return dict(self.estimator.space)

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[InstanceT] | None, config: Any, fit_context: FitContext
    ) -> Model[InstanceT, OutputT]:
        model = self.estimator(self.task, config)
        model.context = fit_context
        given = {name: getattr(model, name) for name in ("task", "spec", "config", "context", "history")}
        model.train(train)
        replaced = [name for name, value in given.items() if getattr(model, name) is not value]
        for name in replaced if isinstance(model.parameters, int) else ["parameters"]:
            raise EstimatorError(f"{self.estimator.__name__} sets self.{name}, which seqarena uses. Rename it.")
        return model

    def load(self, folder: Path, config: Any) -> Model[InstanceT, OutputT]:
        model = self.estimator(self.task, config)
        model.load(folder)
        return model
