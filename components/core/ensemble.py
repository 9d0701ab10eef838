"""An ensemble of a race's finalists. Its Bundle holds their weights, and a whole Bundle for each of them."""

from __future__ import annotations

import json
import shutil
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest, write_bundle
from seqarena.components.core.task import Calibration, EvaluationSet, InstanceT, Learner, Model, OutputT, Task

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.training.context import FitContext

_WEIGHTS = "weights.json"


class EnsembleConfig(Settings):
    max_members: int = Field(6, ge=2)


class MemberOutputs(NamedTuple):
    """One model's raw outputs for some instances, and the calibration in its Bundle."""

    outputs: Sequence[Any]
    calibration: Calibration


class EnsembleLearner(Learner[InstanceT, OutputT]):
    """How a task weighs and combines the outputs of other models. It trains nothing itself."""

    kind = "ensemble"
    Config = EnsembleConfig

    @abstractmethod
    def fit_weights(
        self,
        members: Mapping[str, MemberOutputs],
        cases: EvaluationSet[InstanceT],
        metric: str,
        admits: Callable[[Collection[str]], bool],
    ) -> tuple[dict[str, float], list[OutputT]]:
        """Weigh the `members` by their `metric` on `cases`, choosing only a set of families that `admits` allows.

        Returns the weights, heaviest first, and each case's output under weights that were fitted without it.
        """

    @abstractmethod
    def combine(
        self, weights: Mapping[str, float], members: Mapping[str, MemberOutputs], instances: Sequence[InstanceT]
    ) -> list[OutputT]:
        """The ensemble's raw outputs for `instances`, given those of its `members` and their `weights`."""

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[InstanceT] | None, config: Any, fit_context: FitContext
    ) -> Model[InstanceT, OutputT]:
        raise InputError("an ensemble is made from the other families of a race, and cannot be fitted alone")

    def load(self, folder: Path, config: Any) -> Model[InstanceT, OutputT]:
        weights = json.loads((folder / _WEIGHTS).read_bytes())
        return Ensemble(self, weights, {name: Bundle.load(place) for name, place in _places(folder, weights).items()})


class Ensemble(Model[InstanceT, OutputT]):
    """The loaded members of an ensemble."""

    def __init__(
        self, learner: EnsembleLearner[InstanceT, OutputT], weights: Mapping[str, float], members: Mapping[str, Bundle]
    ) -> None:
        self.learner, self.weights, self.members = learner, weights, members
        self.parameters = sum(member.model.parameters for member in members.values())

    def predict(self, instances: Sequence[InstanceT]) -> list[OutputT]:
        members = {
            family: MemberOutputs(member.model.predict(instances), member.manifest.calibration)
            for family, member in self.members.items()
        }
        return self.learner.combine(self.weights, members, instances)

    def move(self, device: str) -> None:
        for member in self.members.values():
            member.model.move(device)

    def save(self, folder: Path) -> None:
        _write_weights(folder, self.weights)
        for family, place in _places(folder, self.weights).items():
            self.members[family].save(place)


def ensemble_learner(task: Task[Any, Any, Any]) -> EnsembleLearner[Any, Any]:
    """The ensemble learner of a `task` that has one."""
    learner = catalog.learner(task, catalog.ENSEMBLE)
    assert isinstance(learner, EnsembleLearner)
    return learner


def assemble(folder: Path, manifest: Manifest, weights: Mapping[str, float], members: Mapping[str, Path]) -> None:
    """Write an ensemble's Bundle to `folder` from the saved Bundles of its `members`, without loading any."""

    def write(model: Path) -> None:
        _write_weights(model, weights)
        for family, place in _places(model, weights).items():
            shutil.copytree(members[family], place)

    write_bundle(folder, manifest, write)


def members_of(bundle: Path) -> dict[str, Path]:
    """The folder of each member of the ensemble that is saved in `bundle`."""
    return _places(bundle / "model", weights_of(bundle))


def weights_of(bundle: Path) -> dict[str, float]:
    """The weight of each member of the ensemble that is saved in `bundle`."""
    return dict(json.loads((bundle / "model" / _WEIGHTS).read_bytes()))


def _places(model: Path, weights: Mapping[str, float]) -> dict[str, Path]:
    return {family: model / f"{place:02d}" for place, family in enumerate(weights)}


def _write_weights(model: Path, weights: Mapping[str, float]) -> None:
    (model / _WEIGHTS).write_text(json.dumps(dict(weights), indent=2), encoding="utf-8")
