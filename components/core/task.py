"""The `Task`, `Learner` and `Model` interfaces, through which the pipelines train, score and predict."""

from __future__ import annotations

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Overrides, Settings, Space, Value
from seqarena.components.core.exportable import USE_ELSEWHERE, Exportable
from seqarena.components.core.folds import CrossValidation, Folds
from seqarena.components.core.requests import Parameters, Request
from seqarena.components.core.responses import Prediction as Prediction
from seqarena.components.core.responses import Response
from seqarena.components.decoding.generation import Generation, GenerationBatch
from seqarena.components.evaluation import report
from seqarena.components.evaluation.custom_metric import CustomMetric, CustomScorecard, MetricInputs
from seqarena.components.evaluation.scorecard import Metric, Scorecard

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from seqarena.components.core import evaluator
    from seqarena.components.core.drift_signal import DriftSignal
    from seqarena.components.core.family import Family, Inputs, Mode, TokenEncoder
    from seqarena.components.core.layout import Layout
    from seqarena.components.core.updater import Updater
    from seqarena.components.data.tables.dataset import Dataset, Roles, SplitOptions
    from seqarena.components.hub.choice import Choice
    from seqarena.components.training.context import FitContext, History

T = TypeVar("T")
SpecT = TypeVar("SpecT", bound=Settings)
InstanceT = TypeVar("InstanceT")
OutputT = TypeVar("OutputT")

Kind = Literal["naive", "baseline", "neural", "pretrained", "zero_shot", "ensemble"]
"""A `pretrained` model is fine-tuned; a `zero_shot` one is used as it comes."""
Calibration: TypeAlias = dict[str, Any]
"""JSON fitted on a model's validation outputs: corrections to its scores or intervals, and its label frequencies."""


@dataclass(frozen=True)
class EvaluationSet(Generic[InstanceT]):
    """Held-out instances and, kept separately, their ground truth in a form that only the task reads."""

    instances: Sequence[InstanceT]
    truth: Any


class CoverageCheck(NamedTuple):
    """The share of held-out values that an interval promised to cover, and the share that it did."""

    name: str
    promised: float
    observed: float
    holds: bool
    """False if the two differ by more than chance explains."""


@dataclass(frozen=True)
class Attention:
    """A network's attention weights for one instance."""

    queries: list[str]
    keys: list[str]
    layers: list[NDArray[np.float32]]
    """Each is [heads, queries, keys], and adds up to 1 over the keys."""


class Model(ABC, Generic[InstanceT, OutputT]):
    """A fitted model that can predict and save itself."""

    parameters: int = 0
    history: History | None = None
    notes: Sequence[str] = ()
    """What the user should know about this fit, as sentences: text that was dropped, series that fell back."""
    settled: Mapping[str, Value] = {}
    """The settings that this fit chose for itself, which a refit keeps."""
    training_text: str | None = None
    """A sentence for the manifest and the result that says what training text the Bundle stores verbatim."""
    thread_safe: bool = False
    """Whether two threads may predict at once. A server then runs a large request beside the small ones."""
    joint: bool = False
    """Whether the instances that `Task.group` marked inform each other. A server then keeps each request whole."""

    @abstractmethod
    def predict(self, instances: Sequence[InstanceT]) -> list[OutputT]:
        """One raw output for each instance. Unless the model is `joint`, none depends on the others in the batch."""

    def attention(self, instance: InstanceT) -> Attention | None:
        """The attention weights for `instance`, or None if the model has no attention."""
        return None

    def generation(self, instance: InstanceT) -> Generation:
        """The text that `predict` would write, not yet begun. Only a task that `streams` asks for this.

        A network gives a `WriterGeneration`, and any other model an `IteratedGeneration`.
        """
        raise NotImplementedError(f"{type(self).__name__} does not stream")

    def generation_batch(self) -> GenerationBatch:
        """A new batch that advances its generations."""
        return GenerationBatch()

    def count_tokens(self, instance: InstanceT) -> int:
        """How many tokens `predict` reads for `instance`. Only a task that `embeds` asks for this."""
        raise NotImplementedError(f"{type(self).__name__} does not count tokens")

    def token_encoder(self) -> TokenEncoder | None:
        """The encoder that reads whole texts, if another runtime may replace it."""
        return None

    def with_encoder(self, encoder: TokenEncoder) -> Self:
        """A shallow copy that uses `encoder` in place of its `token_encoder`."""
        twin = copy(self)
        vars(twin)["encoder"] = encoder
        return twin

    def exportable(self, calibration: Calibration) -> Exportable:
        """Describe it for `seqarena export`, or raise `InputError` with the reason why it cannot be exported."""
        raise InputError(
            f"It is no neural network. To get one that can be exported, train with an hf: family. {USE_ELSEWHERE}"
        )

    def move(self, device: str) -> None:
        """Predict on `device` from now on. A model without a network stays as it is."""
        return

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write into an existing, empty folder. No pickle, no class path, no training rows."""


class Learner(ABC, Generic[InstanceT, OutputT]):
    """Fits and loads one family's models for one task: a baseline, or a neural family with the task's head."""

    kind: Kind
    per_series: bool = False
    """True if its models ignore the training part and are fitted afresh on each instance that they predict."""
    Config: type[Settings] = Settings

    def __init__(self, task: Task[Any, InstanceT, OutputT]) -> None:
        self.task = task

    def defaults(self) -> dict[str, Value]:
        """The first trial's settings, where they differ from `Config`'s own."""
        return {}

    def space(self) -> Space:
        """The search space of later trials. Every combination must be valid for the data."""
        return {}

    def defaults_given(self, stated: Overrides) -> dict[str, Value]:
        """The `defaults` that suit the settings which the user has `stated`."""
        return self.defaults()

    def space_given(self, stated: Overrides) -> Space:
        """What is left to search of `space` beside the settings which the user has `stated`."""
        return {key: domain for key, domain in self.space().items() if key not in stated}

    def known(self, settings: Mapping[str, T]) -> dict[str, T]:
        """Keep the settings that `Config` defines. A family also names settings of other tasks' heads."""
        return {key: value for key, value in settings.items() if key in self.Config.model_fields}

    def choose(
        self, cases: int, seconds: float | None, *, gpu: bool, stated: Overrides | None, tuned: Sequence[str] = ()
    ) -> Choice | None:
        """For a zero-shot learner whose `model` the user left open: the best that predicts `cases` in `seconds`.

        `stated` holds the user's settings for the family, and is None if the user did not name it.
        `tuned` names the models on the Hub that the same race fine-tunes.
        """
        return None

    def prepare(self, overrides: Overrides, echo: Callable[[str], None]) -> Overrides:
        """Get ready before the race, off the clock, and return the overrides to fit with. May raise `SkippedError`."""
        return overrides

    @abstractmethod
    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[InstanceT] | None, config: Any, fit_context: FitContext
    ) -> Model[InstanceT, OutputT]:
        """Fit with an instance of `Config`. A refit has no validation part. May raise `SkippedError`."""

    def cross_validate(self, folds: Folds, config: Any, fit_context: FitContext) -> CrossValidation | None:
        """Predict each fold from the others, then fit on all the rows. Stops early if the time will not do for all.

        None for a network: it needs the validation part to stop its training, and is scored on that fold alone.
        """
        if self.kind not in ("naive", "baseline"):
            return None
        outputs, times, deadline = [], [], fit_context.deadline
        for done, number in enumerate(folds.numbers, 1):
            train, began = folds.training(number), time.time()
            model = self.fit(train, None, config, fit_context)
            outputs.append(model.predict(self.task.cases(folds.held_out(number), train).instances))
            times.append(time.time() - began)
            # The first fit pays for imports, so it is believed only if there is no time for another like it.
            to_come = len(folds.numbers) - done
            needed = min(times) * (1 if done == 1 else to_come + 1)
            if deadline and to_come and self.kind != "naive" and time.time() + needed > deadline:
                return CrossValidation(outputs, model, min(times))
        # A model that fits itself to its deadline must not end up with less time than those that were scored.
        last = replace(fit_context, deadline=deadline and max(deadline, time.time() + 2 * max(times)))
        return CrossValidation(outputs, self.fit(folds.rows, None, config, last), min(times))

    def refit(
        self, model: Model[InstanceT, OutputT], rows: pd.DataFrame, config: Any, fit_context: FitContext
    ) -> Model[InstanceT, OutputT]:
        """A new model for `rows`, which extend those that `model` was fitted on. By default it is fitted afresh."""
        return self.fit(rows, None, config, fit_context)

    @abstractmethod
    def load(self, folder: Path, config: Any) -> Model[InstanceT, OutputT]:
        """The model that was saved in `folder`, on the CPU."""


@dataclass(frozen=True)
class Prepared:
    """A dataset split three ways, and the task as fitted to the training part. `test` may be empty."""

    task: Task[Any, Any, Any]
    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    """What was inferred, and how the rows were split, as sentences."""
    warnings: list[str] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)
    """JSON that `inspect` adds to its document, and that the task's `Report` shows."""


class Task(ABC, Generic[SpecT, InstanceT, OutputT]):
    """A kind of prediction problem. A task object holds the spec: what was learnt about it from the training part.

    Importing a task must not import torch or a baseline's library; a learner is imported when it is asked for.
    """

    name: ClassVar[str]
    layout: ClassVar[Layout]
    """How it recognises, reads and checks a table, and finds the instances to predict in one."""
    Spec: type[SpecT]
    metrics: ClassVar[Mapping[str, Metric]]
    """The main metric comes first."""
    naive: ClassVar[Mapping[str, str]] = {}
    """The baselines that the verdict compares with; they are in every race.

    This table and the next ones give each learner as `module:Class`, relative to the task's folder. The class is a
    `Learner` that takes the task, or an `Estimator`.
    """
    baselines: ClassVar[Mapping[str, str]] = {}
    """The other baselines, simplest first."""
    zero_shot: ClassVar[Mapping[str, str]] = {}
    """Its pretrained models that need no training. They rank as more complex than any neural family."""
    ensemble: ClassVar[str | None] = None
    """Its `EnsembleLearner`, if a race ends by combining its finalists."""
    inputs: ClassVar[Inputs | None] = None
    """What its networks read. None if it has only its own learners; else it implements `neural`."""
    mode: ClassVar[Mode] = "encode"
    """The mode in which it uses a neural family."""
    masked: ClassVar[bool] = False
    """True if the task accepts only a `MaskedFamily`."""
    imported: ClassVar[str | None] = None
    """The `ImportedModel` that serves ready Hugging Face models, if any, as `module:Class` like a learner."""
    Request: ClassVar[type[Request]]
    """One instance as a user sends it."""
    Parameters: ClassVar[type[Parameters]] = Parameters
    """The options that a request may give beside its instances."""
    Response: ClassVar[type[Response]]
    """One prediction as a user receives it."""
    Evaluator: ClassVar[type[evaluator.Evaluator]]
    """How its models are scored and compared on unseen data. A `RowEvaluator` suits independent rows."""
    Report: ClassVar[type[report.Report]] = report.Report
    """Its sections of the report."""
    drift: ClassVar[Sequence[type[DriftSignal]]] = ()
    """The signals by which a server compares requests with the training data."""
    streams: ClassVar[bool] = False
    """True if its models implement `Model.generation`. A string is then an instance, and `Sampling` its parameters."""
    embeds: ClassVar[bool] = False
    """True if its answer to a string is a vector, and its models implement `Model.count_tokens`."""
    has_intervals: ClassVar[bool] = False
    """True if it implements `check_coverage` and `recalibrate`."""
    refits_on_all_data: ClassVar[bool] = False
    """True if the winner is fitted again on all three parts before it ships. The tested model is kept for the gate."""

    custom_metric: CustomMetric | None = None
    """The user's own metric, which `with_metric` sets. It is no part of the spec, so a Bundle never needs it."""
    race_metric: str | None = None
    """The metric that ranks the models, which `for_metric` sets. A calibration may be fitted for it."""

    def __init__(self, spec: SpecT) -> None:
        self.spec = spec

    @classmethod
    @abstractmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        """Split first, then fit the spec. Neither the spec nor the other parts may depend on a test value."""

    def complete(self, prepared: Prepared, options: SplitOptions) -> Prepared:
        """What `prepare` gave, with whatever a base that several tasks share adds to their own preparation."""
        return prepared

    @classmethod
    def strata(cls, rows: pd.DataFrame) -> Sequence[Sequence[str]] | None:
        """The labels of each row, if a small file should be cross-validated and its winner refitted on all the rows.

        The parts and folds are balanced by them. A row whose target is a number has none. Pass this to `split_table`.
        """
        return None

    @classmethod
    def restore(cls, spec: Mapping[str, Any]) -> Self:
        """The task whose spec was dumped as `spec`."""
        return cls(cls.Spec.model_validate(spec))

    @classmethod
    def updater(cls) -> Updater:
        """What adds new rows to a model's `history`, and judges the update. A task without one refuses."""
        raise InputError(
            f"Only a forecaster can be updated, and this task is {cls.name}. To fit a model's settings on new data, "
            "use train --from."
        )

    def default_metric(self) -> tuple[str, str | None]:
        """What picks the winner unless the user says, and a sentence with the reason if it is not the main metric."""
        return next(iter(self.metrics)), None

    def unsuited_families(self) -> set[str]:
        """The families that are made for another kind of data. They race only if the user names them."""
        return set()

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu_memory: float
    ) -> Choice | None:
        """The model on the Hub that a race with no named family adds, sized to be fine-tuned in `seconds`.

        `gpu_memory` is the GiB that one worker has of its GPU, and 0 on a CPU.
        """
        return None

    def probes(self, *, is_small: bool) -> list[dict[str, Value]]:
        """Settings for cheaper ways to use a pretrained family than fine-tuning it. A race tries these first."""
        return []

    def default_probe(
        self,
        probe: Mapping[str, Value],
        rows: pd.DataFrame,
        predicted: int,
        seconds: float | None,
        *,
        gpu: bool,
        quickest: bool,
    ) -> Choice | None:
        """The model on the Hub that a race with no named family adds for one of the `probes`.

        In `seconds` it must learn from `rows`, on every fold if they have folds, and read `predicted` more. It is the
        strongest that can, unless the caller wants the `quickest`.
        """
        return None

    def neural(self, family: Family[Any]) -> Learner[InstanceT, OutputT]:
        """The learner that puts this task's head on `family`."""
        raise NotImplementedError

    def parse(self, instance: object) -> InstanceT:
        """Check one instance of a request, raising `InputError`. An instance that is already parsed passes as it is."""
        parsed: InstanceT = self.Request.check(instance, self.spec)
        return parsed

    def chat_instance(self, messages: Sequence[Mapping[str, str]]) -> object | None:
        """The instance that asks for the next turn of a conversation, or None if the task holds no conversations.

        Each of the `messages` has a `content`, and a `role` that is system, user or assistant.
        """
        return None

    def bind(self, instance: InstanceT, parameters: Any) -> InstanceT:
        """Attach the request's `Parameters` to the instance, so that requests with different ones can share a batch."""
        return instance

    def group(self, instances: list[InstanceT]) -> list[InstanceT]:
        """Mark which of one request's instances a model may predict jointly."""
        return instances

    @property
    def predicts_together(self) -> bool:
        """Whether the instances of one request affect each other's predictions, so that a file is resolved whole."""
        return False

    def read_history(self, table: pd.DataFrame) -> Any:
        """The table that `history` stored, in the form that `resolve` looks things up in."""
        return table

    def resolve(
        self, instances: Sequence[InstanceT], history: Callable[[], Any], *, extend: bool = False
    ) -> list[InstanceT]:
        """Complete the parsed instances of one request, so that each can be predicted in any batch.

        `history` gives what `read_history` made, or None. With `extend`, the instances that they imply are appended.
        """
        return list(instances)

    def predict(
        self, model: Model[InstanceT, OutputT], instances: Sequence[InstanceT], calibration: Calibration
    ) -> list[Prediction]:
        """One prediction for each parsed instance."""
        return self.postprocess(instances, model.predict(instances), calibration)

    def with_id_columns(self, table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
        """A table of predictions, with the user's own columns that say what each row is about."""
        return table

    @abstractmethod
    def cases(
        self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False
    ) -> EvaluationSet[InstanceT]:
        """The evaluation set of `held_out`. `past` holds the earlier rows, if known; `thin` allows a fixed sample."""

    def scored_rows(self, held_out: pd.DataFrame) -> pd.DataFrame:
        """The rows that `cases` keeps, for a task that has one case for each."""
        return held_out

    @abstractmethod
    def postprocess(
        self, instances: Sequence[InstanceT], outputs: Sequence[OutputT], calibration: Calibration
    ) -> list[Prediction]:
        """Convert raw outputs to the JSON predictions that users receive."""

    @abstractmethod
    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[InstanceT]) -> Scorecard:
        """Score postprocessed predictions against the ground truth in `cases`, by the task's own metrics."""

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[InstanceT]) -> MetricInputs:
        """The arguments of the user's own metric. By default the truth is a target for each independent case."""
        return MetricInputs(list(cases.truth), predictions, range(len(predictions)))

    def with_metric(self, metric: CustomMetric | None) -> Self:
        """A copy whose `metrics` and scorecards have the user's `metric` too, if there is one."""
        if metric is None:
            return self
        if metric.name in self.metrics and not self.metrics[metric.name].replaceable:
            raise InputError(f"The task {self.name} has a metric called {metric.name}. Rename your function.")
        twin = copy(self)
        vars(twin).update(custom_metric=metric, metrics={**self.metrics, metric.name: Metric(metric.higher_is_better)})
        return twin

    def for_metric(self, name: str) -> Self:
        """A copy that calibrates for the metric called `name`."""
        twin = copy(self)
        twin.race_metric = name
        return twin

    def score_predictions(self, predictions: Sequence[Prediction], cases: EvaluationSet[InstanceT]) -> Scorecard:
        """`score`, with the user's metric added."""
        if self.custom_metric is None:
            return self.score(predictions, cases)
        own = type(self)(self.spec).score(predictions, cases)  # by a task whose `metrics` are only its own
        return CustomScorecard(own, self.custom_metric, self.metric_inputs(predictions, cases))

    def batch_limit(self) -> int:
        """The most instances of a file to predict at once. A task with large outputs sets one."""
        return sys.maxsize

    def predict_lazily(
        self, predict: Callable[[Sequence[InstanceT]], list[OutputT]], instances: Sequence[InstanceT]
    ) -> Iterator[OutputT]:
        """Yield the outputs of a model's `predict` for `score_outputs`, computing `batch_limit` of them at a time."""
        size = self.batch_limit()
        for start in range(0, len(instances), size):
            yield from predict(instances[start : start + size])

    def score_outputs(
        self, outputs: Iterable[OutputT], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> Scorecard:
        """`postprocess`, then `score_predictions`. A task may skip the JSON in between."""
        return self.score_predictions(self.postprocess(cases.instances, list(outputs), calibration), cases)

    def score_validation(
        self, outputs: Sequence[OutputT], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> Scorecard:
        """Score the `outputs` that `calibration` was fitted on. It is empty while the model is still training.

        A task whose calibration changes its answers must cross-fit it here, or the score would flatter the model.
        """
        return self.score_outputs(outputs, calibration, cases)

    def nothing_to_explain(self) -> str | None:
        """A sentence that says why its models have no inputs to rank, or None if it implements `importance`."""
        return f"A model of the task {self.name} has no inputs to rank."

    def importance(
        self, model: Model[InstanceT, OutputT], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> dict[str, Any]:
        """The document of `explain` for a model that reads no text, measured on `cases` that it has not seen."""
        raise NotImplementedError

    def preview_size(self) -> int:
        """How many predictions `preview` would like to make. With 0, it is not called."""
        return 0

    def preview(self, model: evaluator.TrainedModel, affordable: int) -> Any:
        """What the task's `Report` shows of the `model` that ships, from about `affordable` predictions at most."""
        raise NotImplementedError

    def reading(self, roles: Roles) -> Roles:
        """The training file's `roles`, with whatever of the spec the reader needs for a later file."""
        return roles

    def inherited_options(self, roles: Roles) -> dict[str, Any]:
        """The data options, beyond its columns, that `train --from` passes from this model to one with `roles`."""
        return {}

    def without_missing(self, instance: object, roles: Roles) -> object:
        """A request's instance with the values that meant "missing" in the training file blanked out."""
        return instance

    def calibrate(self, outputs: Sequence[OutputT], cases: EvaluationSet[InstanceT]) -> Calibration:
        """Fit the correction that `postprocess` applies, on validation outputs. See `score_validation` too."""
        return {}

    def check_coverage(
        self, outputs: Sequence[OutputT], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> list[CoverageCheck]:
        """Test the intervals that the task promises on the test part's `outputs`."""
        raise NotImplementedError

    def recalibrate(
        self, outputs: Sequence[OutputT], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> Calibration:
        """The calibration to ship after a `CoverageCheck` failed on these `outputs`."""
        raise NotImplementedError

    def refit_calibration(
        self,
        calibration: Calibration,
        tested: Model[InstanceT, OutputT],
        refitted: Model[InstanceT, OutputT],
        rows: pd.DataFrame,
    ) -> Calibration:
        """Carry the `tested` model's calibration over to its refit on all `rows`, which leaves none to fit one on."""
        return calibration

    def history(self, rows: pd.DataFrame, datasets: Callable[[], Mapping[str, Dataset]]) -> pd.DataFrame | None:
        """The table to store beside a refitted version, if any. `datasets` reads the files that `rows` came from."""
        return None
