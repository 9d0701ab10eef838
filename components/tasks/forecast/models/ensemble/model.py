"""A weighted mean of other forecasters. Its Bundle holds a whole Bundle for each of them."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.bundle import Bundle, Manifest, write_bundle
from seqarena.components.core.task import EvaluationSet, Learner, Model
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.evaluation.calibration import calibrated
from seqarena.components.training.context import FitContext

if TYPE_CHECKING:
    import pandas as pd

_WEIGHTS = "weights.json"


class EnsembleConfig(Settings):
    max_members: int = Field(6, ge=2)


def weighted_mean(weights: Mapping[str, float], quantiles: Mapping[str, Floats]) -> Floats:
    """Average each quantile, so none can cross. Where the members agree, as on a constant, the result is exact."""
    first = quantiles[next(iter(weights))]
    return np.asarray(first + sum(weight * (quantiles[family] - first) for family, weight in weights.items()))


def assemble(folder: Path, manifest: Manifest, weights: Mapping[str, float], members: Mapping[str, Path]) -> None:
    """Make an ensemble's Bundle from its members' saved ones, without loading any."""

    def write(model: Path) -> None:
        _write_weights(model, weights)
        for place, family in enumerate(weights):
            shutil.copytree(members[family], _member(model, place))

    write_bundle(folder, manifest, write)


def members_of(bundle: Path) -> dict[str, Path]:
    """The folder of each member of a saved ensemble."""
    model = bundle / "model"
    return {family: _member(model, place) for place, family in enumerate(_read_weights(model))}


class Ensemble(Model[Series, Floats]):
    def __init__(self, weights: Mapping[str, float], members: Mapping[str, Bundle]) -> None:
        self.weights, self.members = weights, members
        self.parameters = sum(member.model.parameters for member in members.values())

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        quantiles = {
            family: calibrated(np.stack(member.model.predict(instances)), instances, member.manifest.calibration)
            for family, member in self.members.items()
        }
        return list(weighted_mean(self.weights, quantiles))

    def move(self, device: str) -> None:
        for member in self.members.values():
            member.model.move(device)

    def save(self, folder: Path) -> None:
        _write_weights(folder, self.weights)
        for place, family in enumerate(self.weights):
            self.members[family].save(_member(folder, place))


class EnsembleLearner(Learner[Series, Floats]):
    kind = "ensemble"
    Config = EnsembleConfig

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> Ensemble:
        raise InputError("an ensemble is made from the other families of a race, and cannot be fitted alone")

    def load(self, folder: Path, config: Any) -> Ensemble:
        weights = _read_weights(folder)
        return Ensemble(weights, {family: Bundle.load(_member(folder, place)) for place, family in enumerate(weights)})


def _member(model: Path, place: int) -> Path:
    return model / f"{place:02d}"


def _write_weights(model: Path, weights: Mapping[str, float]) -> None:
    (model / _WEIGHTS).write_text(json.dumps(dict(weights), indent=2), encoding="utf-8")


def _read_weights(model: Path) -> dict[str, float]:
    return dict(json.loads((model / _WEIGHTS).read_bytes()))
