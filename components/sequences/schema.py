"""The spec, the request and the instance of the tasks on sequences."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import NAME_LENGTH, brief, counted, listed
from seqarena.components.base.settings import Settings
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.requests import Request, encodable
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.evaluation.counts import Floats
from seqarena.components.sequences.values import Singles, as_array, blanked, checked, interpolated

_MOST_DEVIATIONS = 1e4  # from the training mean; further out, single precision could overflow in a model
_EXAMPLE_STEPS = 4


@dataclass(frozen=True, eq=False)
class Recording:
    """One sequence, as a model reads it."""

    values: Floats
    """[steps, channels], with at least one step and no gaps."""
    id: str | int | None = None
    parameters: Any = None


class Steps(Settings):
    """The lengths of the training sequences."""

    shortest: int
    median: int
    longest: int

    @classmethod
    def of(cls, sequences: Sequence[Floats]) -> Self:
        lengths = sorted(map(len, sequences))
        return cls(shortest=lengths[0], median=lengths[len(lengths) // 2], longest=lengths[-1])


class SequenceSpec(Settings):
    """What the training sequences are like. A task adds its targets, and how a model's scores stand for them."""

    sequences: int
    steps: Steps
    names: tuple[str, ...] = ()
    """The channels' names, if each has one."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    """Of each channel over all the sequences, so that scaling leaves the differences between their levels."""
    change: tuple[float, ...]
    """The root mean square of each scaled channel's first differences."""

    @property
    def channels(self) -> int:
        return len(self.mean)

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many scores a model gives for one sequence."""

    @abstractmethod
    def encode(self, truth: Sequence[Any]) -> Floats:
        """The [sequences, outputs] targets that a model learns."""

    def decode(self, scores: Floats) -> Floats:
        """A model's [sequences, outputs] scores as the task's outputs."""
        return scores

    def scaled(self, values: Floats) -> Singles:
        return np.clip((values - self.mean) / self.std, -_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)

    def recording(self, values: Floats, id: str | int | None = None) -> Recording:
        """Check `values`, which are [steps, channels] or else surely the transpose, and fill their gaps."""
        steps, channels = values.shape
        if channels != self.channels and steps == self.channels and channels > 1:
            values = values.T
        elif channels != self.channels and values.size:
            names = f" ({listed(self.names)})" if self.names else ""
            shape = "a list of numbers" if self.channels == 1 else f"a list of {self.channels} numbers for each step"
            raise InputError(
                f"It has {counted(channels, 'channel')}, and the model reads {self.channels:,}{names}: {shape}."
            )
        if not len(values := checked(values)):
            raise InputError("It has no values.")
        return Recording(interpolated(values, self.mean), id)


def describe_sequences(sequences: Sequence[Floats], names: Sequence[str]) -> dict[str, Any]:
    """The fields of `SequenceSpec`, from the training `sequences`. `names` are the columns that they came from."""
    values = np.concatenate(sequences)
    if len(empty := np.flatnonzero(np.isnan(values).all(axis=0))):
        name = f"'{names[empty[0]]}'" if len(names) == values.shape[1] else empty[0] + 1
        raise InputError(f"The channel {name} has no value in any training sequence. Name the others with --channels.")
    mean, std = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    std = np.where(std > 1e-12 * np.abs(mean), std, 1.0)
    changes = np.concatenate([np.diff(interpolated(one, mean), axis=0, prepend=np.nan)[1:] for one in sequences]) / std
    change = np.sqrt(np.square(changes).sum(axis=0) / max(len(changes), 1))
    return {
        "sequences": len(sequences),
        "steps": Steps.of(sequences),
        "names": tuple(names) if len(names) == len(mean) else (),
        "mean": tuple(mean.tolist()),
        "std": tuple(std.tolist()),
        "change": tuple(np.where(change > 1e-6, change, 1.0).tolist()),
    }


class SequenceRequest(Request):
    """One sequence. Its list of values alone will also do."""

    parsed = (Recording,)
    usage = "DATA"

    values: Any = Field(
        description="It holds a number for each step, or a list with one for each channel; null where one is missing."
    )
    id: str | int | None = Field(None, description="Returned with the prediction.")

    @field_validator("values", mode="plain", json_schema_input_type=list[float | None] | list[list[float | None]])
    @classmethod
    def _check_values(cls, given: object) -> Floats:
        return as_array(given)

    @field_validator("id", mode="plain", json_schema_input_type=str | int | None)
    @classmethod
    def _check_id(cls, given: object) -> str | int | None:
        if isinstance(given, bool) or not isinstance(given, str | int | np.integer | None):
            raise InputError(f"'id' must be a string or a whole number, not {type(given).__name__}.")
        return encodable(given) if isinstance(given, str) else None if given is None else int(given)

    @classmethod
    def check(cls, instance: object, spec: Any) -> Any:
        is_bare = isinstance(instance, list | tuple | np.ndarray | pd.Series)
        return super().check({"values": instance} if is_bare else instance, spec)

    def to_instance(self, spec: SequenceSpec) -> Recording:
        return spec.recording(self.values, self.id)

    @classmethod
    def locate(cls, instance: object, index: int) -> str:
        name = instance.get("id") if isinstance(instance, Mapping) else None
        return f"The sequence {brief(name, NAME_LENGTH)}" if type(name) is str else super().locate(instance, index)

    @classmethod
    def characters(cls, instance: object) -> int:
        """Numbers are no text. A sequence has limits of its own."""
        return 0

    @classmethod
    def example(cls, spec: SequenceSpec) -> object:
        waves = np.array(spec.mean) + np.cos(np.arange(_EXAMPLE_STEPS))[:, None] * spec.std
        steps = [[float(f"{value:.3g}") for value in step] for step in waves]
        return {"values": steps if spec.channels > 1 else [value for (value,) in steps]}

    @classmethod
    def from_history(cls, model: TrainedModel) -> list[Any]:
        raise InputError("This model needs sequences to predict: give DATA.")


def without_missing(instance: object, roles: Roles) -> object:
    """A request's instance with the values that --missing names blanked out. A malformed one is left to be refused."""
    if not roles.missing:
        return instance
    try:
        if isinstance(instance, dict):
            return {**instance, "values": blanked(as_array(instance.get("values")), roles.missing)}
        return blanked(as_array(instance), roles.missing)
    except InputError:
        return instance
