"""The base of the tasks that give a whole sequence of numbers one answer."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Model, Prediction, Prepared, Task
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, Roles, SplitOptions
from seqarena.components.evaluation.counts import Floats, Ints
from seqarena.components.sequences.drift import ChannelValues, SequenceLength
from seqarena.components.sequences.schema import (
    Recording,
    SequenceRequest,
    SequenceSpec,
    describe_sequences,
    without_missing,
)
from seqarena.components.sequences.values import unpacked
from seqarena.components.splitting import hashing
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.splitting.parts import split_table

if TYPE_CHECKING:
    from seqarena.components.core.family import Family  # imports torch

SequenceSpecT = TypeVar("SequenceSpecT", bound=SequenceSpec)

_THINNED = 2000  # the most validation sequences on which every trial is scored


class SequenceEvaluator(RowEvaluator):
    unit = "sequence"

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        """Only the channels matter to a caller. The other columns of a table are found whatever their names."""
        ours, theirs = ([headers.key(name) for name in one.spec["names"]] for one in (new, old))
        if (count := len(new.spec["mean"])) != len(old.spec["mean"]):
            yield f"it reads {counted(count, 'channel')}, in place of {len(old.spec['mean'])}"
        elif count > 1 and ours and theirs and ours != theirs:
            yield f"its channels are {listed(new.spec['names'])}, in place of {listed(old.spec['names'])}"


class SequenceTask(Task[SequenceSpecT, Recording, Floats]):
    """Splits, parses and watches sequences. List it after the base that knows the task's kind of target."""

    inputs = "values"
    Request = SequenceRequest
    Evaluator: ClassVar[type[SequenceEvaluator]] = SequenceEvaluator
    drift: ClassVar[Sequence[type[DriftSignal]]] = (SequenceLength, ChannelValues)
    target: ClassVar[str]
    """The canonical column of the targets."""
    network: ClassVar[str]
    """Its `NeuralLearner`, as `module:Class`."""

    @classmethod
    @abstractmethod
    def describe(cls, train: pd.DataFrame, sequences: dict[str, Any]) -> tuple[SequenceSpecT, list[str]]:
        """The spec of a training part, given the fields about its `sequences`, and warnings about it."""

    @classmethod
    @abstractmethod
    def findings(cls, rows: pd.DataFrame) -> dict[str, Any]:
        """What `Prepared.findings` says of the targets."""

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        warnings: list[str] = []
        rows, files = cls._clean(data, "the data", warnings), {"validation": validation, "test": test}
        given = {name: cls._clean(file, f"the {name} file", warnings) for name, file in files.items() if file}
        parts = split_table(
            cls.layout, rows, given, options.test_size, hashing.TEST_SHARE, _split_keys, "sequence", cls.strata
        )
        spec, own = cls.describe(parts.train, describe_sequences(unpacked(parts.train), data.roles.channels or ()))
        task, steps = cls(spec), sorted(map(len, unpacked(rows)))
        for name, part in given.items():
            try:
                task.cases(part, None)
            except InputError as error:
                raise InputError(f"In the {name} file: {error}") from None
        length = counted(steps[0], "step") if steps[0] == steps[-1] else f"{steps[0]:,} to {steps[-1]:,} steps"
        note = f"Read {counted(len(rows), 'sequence')} of {length} and {counted(spec.channels, 'channel')}."
        shape = {"sequences": len(rows), "channels": spec.channels, "shortest": steps[0], "longest": steps[-1]}
        parts = parts._replace(notes=[note, *parts.notes], warnings=[*warnings, *parts.warnings, *own])
        return Prepared(task, *parts, findings=shape | cls.findings(rows))

    def neural(self, family: "Family[Any]") -> Learner[Recording, Floats]:
        learner: Learner[Recording, Floats] = catalog.load_own(type(self), self.network)(self, family)
        return learner

    def cases(
        self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False
    ) -> EvaluationSet[Recording]:
        rows = self.scored_rows(held_out)
        if thin:
            rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:_THINNED])]
        instances = []
        for values, line in zip(unpacked(rows), rows["line"], strict=True):
            try:
                instances.append(self.spec.recording(values))
            except InputError as error:
                raise InputError(f"The sequence on line {line}: {error}") from None
        return EvaluationSet(instances, rows[self.target].tolist())

    def scored_rows(self, held_out: pd.DataFrame) -> pd.DataFrame:
        return held_out[self._usable(held_out)]

    def predict(
        self, model: Model[Recording, Floats], instances: Sequence[Recording], calibration: Calibration
    ) -> list[Prediction]:
        pairs = zip(instances, super().predict(model, instances, calibration), strict=True)
        return [prediction if one.id is None else {"id": one.id, **prediction} for one, prediction in pairs]

    def without_missing(self, instance: object, roles: Roles) -> object:
        return without_missing(instance, roles)

    @classmethod
    def _usable(cls, frame: pd.DataFrame) -> hashing.Rows:
        targets = frame[cls.target]
        return np.asarray(targets.notna() & (targets != "") & (frame["values"].map(len) > 0), dtype=np.bool_)

    @classmethod
    def _clean(cls, data: Dataset, where: str, warnings: list[str]) -> pd.DataFrame:
        if not (usable := cls._usable(data.frame)).any():
            raise InputError(f"No sequence of {where} has both values and a {cls.target}.")
        if lines := data.frame["line"][~usable].tolist():
            warnings.append(
                f"Set aside {counted(len(lines), 'sequence')} of {where} with no values or no {cls.target}: "
                f"{at_lines(lines)}."
            )
        return data.frame[usable].reset_index(drop=True)


def _split_keys(rows: pd.DataFrame, copies: Ints) -> tuple[list[str], str]:
    """The values themselves, so that neither the ids nor the order of the rows moves a sequence to another part."""
    return [hashlib.blake2b(cell, digest_size=8).hexdigest() for cell in rows["values"]], "sequence"
