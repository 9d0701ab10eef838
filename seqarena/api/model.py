"""Load a trained model, and predict with it, evaluate it, explain it or export it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError, failing_as_damaged
from seqarena.components.base.phrases import flag
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.task import Prepared
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.reading import inputs
from seqarena.pipelines.bulk.batches import Pool, predict_batches
from seqarena.pipelines.bulk.output import ROW_FORMATS, check_output, write_rows
from seqarena.pipelines.evaluation.backtest import Backtest, backtest, backtester_of
from seqarena.pipelines.evaluation.evaluate import Evaluation, evaluate, read_labelled
from seqarena.pipelines.evaluation.explain import explain
from seqarena.pipelines.evaluation.trained_models import FitModel, StoredModel
from seqarena.pipelines.report import attention_maps
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.models import ModelLocation, locate
from seqarena.runtime.workspace import BUNDLE, RESULT, Workspace

_WHOLE_NUMBER = r"0|[1-9][0-9]{0,17}"


class Model:
    """A loaded Bundle. Get one from `load`."""

    def __init__(
        self, located: ModelLocation, workspace: Workspace, parts: Prepared | None = None, *, deferred: bool = False
    ) -> None:
        self._bundle, self._folder = located.load(deferred=deferred), located.folder
        if parts is None:
            recorded: TrainedModel = StoredModel("the model", self._bundle, located.folder, workspace)
        else:
            recorded = FitModel("the model", self._bundle, parts)
        self._bundle = self._bundle.with_history(recorded.history)
        self._stored = StoredModel("the model", self._bundle, located.folder, workspace)
        self._trained = replace(recorded, bundle=self._bundle)
        self._scores: dict[str, Any] = {}  # those of a `fit`, which keeps no record
        self.name = located.name
        self.version = located.version
        """None for a model that was loaded from a folder."""
        self.task = self._bundle.manifest.task
        self.family = self._bundle.manifest.family

    @property
    def min_confidence(self) -> float | None:
        """The confidence below which a classifier gives no label, if --min-precision fitted one."""
        return self._bundle.manifest.calibration.get("min_confidence")

    @property
    def ended(self) -> list[str]:
        """The ids whose history stopped long before the rest, which `predict` without data leaves out."""
        return self._bundle.task.Request.ended(self._stored)

    def predict(
        self,
        data: pd.DataFrame | Path | str | Mapping[str, Any] | Iterable[Any] | None = None,
        *,
        parameters: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """One prediction for each input, in order.

        `data` is a DataFrame, the `Path` of a file, a list of instances as HTTP takes them, or one instance. A `str`
        is a text to predict, never a file. Without `data`, a model that has a stored history continues it.
        `parameters` are those of an HTTP request, and `options` say how to read a table, as for `run`. A model with a
        hierarchy adds the upper series over those of a DataFrame or a file.
        """
        given = self._reading(options)
        instances: Iterable[Any]
        if options and not isinstance(data, pd.DataFrame | os.PathLike):
            raise InputError(f"{flag(next(iter(options)))} says how to read a table, and none was given.")
        if data is None:
            instances = self._bundle.task.Request.from_history(self._stored)
        elif isinstance(data, pd.DataFrame):
            instances = inputs.frame_instances(data, self.task, self._bundle.manifest.roles, given)
        elif isinstance(data, os.PathLike):
            parse_source(os.fspath(data)).check()
            instances = inputs.read_instances(Path(data), self.task, self._bundle.manifest.roles, given)
        else:
            instances = self._bundle.without_missing([data] if isinstance(data, str | Mapping) else data)
        return self._bundle.predict(list(instances), parameters, extend=isinstance(data, pd.DataFrame | os.PathLike))

    def predict_frame(
        self,
        data: pd.DataFrame | Path | str | Mapping[str, Any] | Iterable[Any] | None = None,
        *,
        parameters: Mapping[str, Any] | None = None,
        scores: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """The predictions of `predict`, for the same arguments, as a table that has the user's own id columns.

        With `scores`, a classifier's table has a column for each label's score too.
        """
        response = self._bundle.task.Response
        if scores and not response.scores_field:
            raise InputError(f"--scores is for a model that scores every label, and this model's task is {self.task}.")
        if not (predictions := self.predict(data, parameters=parameters, **options)):
            return pd.DataFrame()
        plain = response.parquet_table(predictions if scores else response.without_scores(predictions))
        table = self.with_id_columns(plain)
        for name in table.columns.difference(plain.columns):  # so that numbered stores join the user's own table
            if len(words := pd.Series(table[name].dropna().unique())) and words.str.fullmatch(_WHOLE_NUMBER).all():
                table[name] = table[name].astype("string").astype("Int64")
        return table

    def predict_file(
        self,
        path: str | os.PathLike[str],
        *,
        parameters: Mapping[str, Any] | None = None,
        address: str | None = None,
        workers: int | None = None,
        gpus_per_worker: float | None = None,
        **options: Any,
    ) -> Iterator[list[dict[str, Any]]]:
        """Yield the predictions for the file at `path`, of any size, in order and one batch at a time, on demand.

        `parameters` and `options` are as for `predict`. With `address`, up to `workers` actors of that Ray cluster
        make the predictions, each on `gpus_per_worker` of a GPU.
        """
        asked = {"address": address, "workers": workers, "gpus_per_worker": gpus_per_worker}
        asked = {key: value for key, value in asked.items() if value is not None}
        if asked and address is None:
            raise InputError("--workers and --gpus-per-worker are for a Ray cluster: give its --address.")
        lists = inputs.instance_chunks(os.fspath(path), self.task, self._bundle.manifest.roles, self._reading(options))
        return predict_batches(self._bundle, self._folder, lists, parameters, Pool.parse(asked) if asked else None)

    def evaluate(
        self,
        data: pd.DataFrame | str | os.PathLike[str],
        *,
        metric: str | None = None,
        errors: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> Evaluation:
        """The task's metrics on the examples of labelled `data` that the model has not seen.

        `data` is a DataFrame, a file or an address, and `options` say how to read it. The result is a dict of the
        metrics, whose `scored`, `notes` and `warnings` say what was scored. `metric` adds one of your own, given as
        `package.module:function`. `errors` is a file for the rows that the model got wrong.
        """
        task, manifest = self._bundle.task, self._bundle.manifest
        custom = None if metric is None or metric in task.metrics else CustomMetric.load(metric)
        if errors is not None:
            if not task.Evaluator.lists_errors:
                raise InputError(f"--errors is for answers that are right or wrong, and the task is {self.task}.")
            source = None if isinstance(data, pd.DataFrame) else os.fspath(data)
            own = self._folder.parent if self.version else self._folder
            check_output(Path(errors), source, own, "--errors", ROW_FORMATS)
        evaluation = evaluate(self._trained, read_labelled(data, ReadOptions.parse(options), manifest), custom)
        Diagnostics(warnings=evaluation.warnings).emit()
        if errors is not None and evaluation.errors is not None:
            write_rows(evaluation.errors, Path(errors))
        return evaluation

    def backtest(self, data: pd.DataFrame | str | os.PathLike[str] | None = None, **options: Any) -> Backtest:
        """Forecast values that the model has not seen: those of `data`, or without it those of its run's test part.

        `data` and `options` are as for `evaluate`. The result has the forecasts beside the actual values in `rows`, a
        DataFrame, and their scores in `metrics`, `by_series` and `by_step`.
        """
        backtester, reading = backtester_of(self._bundle.task), ReadOptions.parse(options)
        if options and data is None:
            raise InputError(f"{flag(next(iter(options)))} says how to read a table, and none was given.")
        dataset = None if data is None else read_labelled(data, reading, self._bundle.manifest)
        result = backtest(backtester, self._trained, dataset)
        Diagnostics(warnings=result.warnings).emit()
        return replace(result, rows=self.with_id_columns(result.rows))

    def explain(
        self,
        data: pd.DataFrame | str | os.PathLike[str] | Mapping[str, Any] | None = None,
        output: str | os.PathLike[str] | None = None,
        *,
        layer: int | None = None,
        head: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """What a model's predictions rest on: the attention of a model of text, or the covariates of a forecaster.

        For text, `data` is one instance. The result has its `queries` and `keys`, and each layer's [heads, queries,
        keys] `weights`. `output` is an .html or .png file to draw them in; `layer` and `head`, counted from 1, narrow
        what it shows.

        For a forecaster, `data` and `options` are as for `evaluate`; without them its own held-out part is used. The
        result's `importance` has each covariate's `name`, `score`, `low`, `high` and `effect`, the highest first.
        """
        if options and (data is None or self.reads_text):
            raise InputError(f"{flag(next(iter(options)))} says how to read a table, and none was given.")
        if self.reads_text:
            if not isinstance(data, str | Mapping):
                raise InputError("A model of text is explained on one text, and not on a table: give --text.")
            return self._attention(data, output, layer, head)
        if isinstance(data, Mapping) or any(one is not None for one in (output, layer, head)):
            raise InputError(attention_maps.only_for_text(self.task))
        table = None if data is None else read_labelled(data, ReadOptions.parse(options), self._bundle.manifest)
        return explain(self._trained, table)

    def export(self, output: str | os.PathLike[str], *, format: str = "transformers") -> dict[str, Any]:
        """Write the model to the new or empty folder `output`, which then runs without seqarena.

        `format` is `transformers` or `onnx`. The export is checked against this model before it appears. The result
        has its `files`, the largest `difference` in that check, and `notes` on where its answers can differ.
        """
        from seqarena.components.export.folder import export_folder  # imports torch

        target = Path(output).expanduser().resolve()
        if target.is_relative_to(self._folder.resolve()):
            raise InputError(f"{output} is inside the model's own folder. Name another.")
        written = export_folder(self._bundle, format, target, self.name, self._held_out_scores())
        heading = {"model": self.name, "version": self.version, "task": self.task, "format": format}
        return {**heading, "output": str(target), **written}

    def _held_out_scores(self) -> dict[str, Any]:
        """The metrics on the validation and test parts, as far as they are on record."""
        record, scores = self._folder.parent / RESULT, self._scores
        if self._folder.name == BUNDLE and record.exists():
            with failing_as_damaged(str(record), "Restore it, or export a copy of the Bundle."):
                scores = json.loads(record.read_bytes()).get("winner") or {}
        return {part: scores.get(part) for part in ("validation", "test")}

    @property
    def reads_text(self) -> bool:
        """Whether `explain` takes a text, and not a table."""
        return self._bundle.task.inputs == "tokens"

    def _attention(
        self, instance: object, output: str | os.PathLike[str] | None, layer: int | None, head: int | None
    ) -> dict[str, Any]:
        if output is not None:
            attention_maps.check_drawing(Path(output))
        attention = attention_maps.attention_of(self._bundle, instance)
        if output is not None:
            title = f"{self.name}: {self.family} for {self.task}"
            attention_maps.draw(attention, Path(output), title, self._bundle.task.mode, layer, head)
        return {"queries": attention.queries, "keys": attention.keys, "weights": attention.layers}

    def __repr__(self) -> str:
        return f"<Model {self.name}{f'/{self.version}' if self.version else ''}: {self.family} for {self.task}>"

    def with_id_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with the `id` of predictions, and after that the columns that the ids were made from."""
        return self._bundle.task.with_id_columns(table, self._bundle.manifest.roles)

    def _reading(self, options: Mapping[str, Any]) -> ReadOptions:
        if misplaced := [key for key in options if key in self._bundle.task.Parameters.model_fields]:
            raise InputError(f"Give '{misplaced[0]}' among the parameters: parameters={{'{misplaced[0]}': ...}}.")
        return ReadOptions.parse(options)


def load(model: str | os.PathLike[str], *, workspace: str | os.PathLike[str] | None = None) -> Model:
    """Load `model`, which is `NAME` (its champion), `NAME@alias`, `NAME/3` or a Bundle folder.

    A name is looked up in `workspace`, by default SEQARENA_WORKSPACE or else ./arena.
    """
    apply_defaults()
    place = Workspace.at(workspace)
    return Model(locate(model, place), place)


def export(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: str = "transformers",
    workspace: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """`load` the `model` from `workspace`, and write it to the folder `output` as `Model.export` does."""
    return load(model, workspace=workspace).export(output, format=format)
