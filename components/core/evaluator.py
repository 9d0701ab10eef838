"""How a task scores trained models on data that they have not seen. `evaluate` and the promotion gate both use it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from seqarena.components.data.tables.headers import lookup

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.bundle import Bundle, Manifest
    from seqarena.components.core.task import EvaluationSet, Prediction
    from seqarena.components.data.tables.dataset import Dataset
    from seqarena.components.evaluation.custom_metric import CustomMetric

Part = Literal["train", "validation", "test"]
GIVEN_DATA = "the given data"
_COLUMNS = {
    "text_column": "text column",
    "text_pair_column": "second text column",
    "target": "target",
    "id": "id column",
    "time": "time column",
}
_BY_POSITION = "column "


@dataclass(frozen=True)
class TrainedModel(ABC):
    """A Bundle and the data that it was made from. A method raises `InputError` if that is not on record."""

    label: str
    """What messages call it."""
    bundle: Bundle

    @abstractmethod
    def part(self, name: Part) -> pd.DataFrame:
        """One prepared part. The test part may be empty."""

    def streamed(self) -> Iterator[pd.DataFrame]:
        """The rows that it was trained on beyond its prepared parts, a table at a time."""
        yield from ()

    @property
    def was_refitted(self) -> bool:
        """Whether it has trained on its test part, so that only `tested` can be scored on that."""
        return False

    def tested(self) -> Bundle:
        """The Bundle that was scored on the test part, before any refit on it."""
        return self.bundle

    @abstractmethod
    def history(self) -> pd.DataFrame | None:
        """The table that `Task.history` stored, or None if it is not at hand."""

    def was_made_from(self, data: Dataset) -> bool:
        """Whether `data` is known to be its training data. This is asked only if its parts are not on record."""
        return False


@dataclass(frozen=True)
class Unseen:
    """The rows of `source` that none of `bundles`, one for each model, was trained or chosen on."""

    source: str
    bundles: Sequence[Bundle]
    rows: pd.DataFrame
    dropped: int
    """How many units of `source` were left out."""
    past: pd.DataFrame | None = None
    scope: str = ""
    """Words that say which units these are, to follow "Scored 12 values"."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    """Why it cannot be known what a model has seen, if it cannot."""


@dataclass(frozen=True)
class Diagnosis:
    """What `evaluate` found."""

    metrics: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)
    """Further keys of its JSON document, which the task's `Report.evaluation_sections` shows."""
    errors: pd.DataFrame | None = None
    """The cases that the model got wrong."""
    notes: Sequence[str] = ()


class Evaluator(ABC):
    """Finds the data that models have not seen, and scores them alike on it. The challenger is the first model."""

    unit: ClassVar[str]
    """What `size` counts."""
    remedy: ClassVar[str] = "data that it has not seen"
    """What to ask the user for when a model has seen all of the data."""
    lists_errors: ClassVar[bool] = False
    """True if its `diagnose` gives `errors`."""

    @abstractmethod
    def candidates(self, models: Sequence[TrainedModel], data: Dataset | None) -> Iterator[Unseen]:
        """The data to score on, best first: from `data` if it is given, or else from the models' own."""

    @abstractmethod
    def size(self, rows: pd.DataFrame) -> int:
        """How many units `rows` hold."""

    @abstractmethod
    def fewest(self, bundles: Sequence[Bundle]) -> int:
        """The fewest units on which these models can be compared."""

    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with their labels spelt as the model spells them."""
        return rows

    def cases(self, unseen: Unseen) -> list[EvaluationSet[Any]]:
        """The evaluation set of each Bundle."""
        return [one.task.cases(self.match_labels(one.manifest, unseen.rows), unseen.past) for one in unseen.bundles]

    def used(self, unseen: Unseen, cases: EvaluationSet[Any]) -> int:
        """How many units `cases` score."""
        return self.size(unseen.rows)

    def predict(self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Any]) -> list[Prediction]:
        """One Bundle's predictions, in a form that can be compared with the others'."""
        return bundle.predict(cases.instances)

    def metrics(
        self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Any], custom: CustomMetric | None
    ) -> dict[str, float]:
        """Score one Bundle. The first one's task scores them all, since a metric such as BLEU depends on the spec."""
        task = unseen.bundles[0].task.with_metric(custom)
        return task.score_predictions(self.predict(unseen, bundle, cases), cases).metrics

    def diagnose(self, unseen: Unseen, cases: EvaluationSet[Any], custom: CustomMetric | None) -> Diagnosis:
        """The `metrics` of the one Bundle, and whatever else can be said of where it goes wrong."""
        return Diagnosis(self.metrics(unseen, unseen.bundles[0], cases, custom))

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        """Clauses that say how `new` would break the callers of `old`. A server checks these before a swap too.

        By default it compares the columns, which a model that was imported or trained on CoNLL does not have.
        """
        for role, noun in _COLUMNS.items():
            ours, theirs = getattr(new.roles, role), getattr(old.roles, role)
            # A position in a file without a header may well be the column that another file names.
            comparable = ours and theirs and ours.startswith(_BY_POSITION) == theirs.startswith(_BY_POSITION)
            if comparable and lookup(ours, [theirs]) is None:
                yield f"its {noun} is '{ours}', in place of '{theirs}'"

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        """Clauses that say what else would make a comparison unfair. Only the gate checks these."""
        yield from ()


class Backtester(Evaluator):
    """An evaluator whose held-out predictions can also be had as a table."""

    @abstractmethod
    def backtest(
        self, unseen: Unseen, cases: EvaluationSet[Any]
    ) -> tuple[pd.DataFrame, dict[str, float], dict[str, list[dict[str, Any]]]]:
        """The one Bundle's predictions beside the truth; its metrics; and those `by_series` and `by_step`."""
