"""The bases of the tasks that read text, and of those that learn from independent rows of it."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, some
from seqarena.components.base.settings import Settings, Value
from seqarena.components.core import catalog
from seqarena.components.core.drift_signal import DriftSignal
from seqarena.components.core.folds import FOLD
from seqarena.components.core.layout import GROUP, ROW_ID, TIME
from seqarena.components.core.task import (
    Calibration,
    EvaluationSet,
    InstanceT,
    Learner,
    OutputT,
    Prediction,
    Prepared,
    SpecT,
    Task,
)
from seqarena.components.data.tables.dataset import Dataset, SplitOptions
from seqarena.components.data.values.words import count_words
from seqarena.components.evaluation.counts import Ints
from seqarena.components.hub.choice import Choice, choose_pretrained, choose_sentence_encoder
from seqarena.components.splitting import hashing
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.splitting.parts import Parts, split_table
from seqarena.components.text.drift.texts import TextLength, Vocabulary

if TYPE_CHECKING:
    from seqarena.components.core.family import Family  # imports torch

_SMALL_WORDS = 200_000


class Lengths(Settings):
    """Lengths of the training texts in words, or characters in Chinese."""

    mean: float
    p95: int
    longest: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        words = np.array([count_words(text) for text in texts])
        return cls(mean=round(float(words.mean()), 1), p95=int(np.quantile(words, 0.95)), longest=int(words.max()))


class TextSpec(Settings):
    """Statistics of the training part that every text task's spec has."""

    rows: int
    lengths: Lengths


class TokenTask(Task[SpecT, InstanceT, OutputT]):
    """A task whose models read text. By default, that of the column `text`."""

    inputs = "tokens"
    cased: ClassVar[bool] = False
    """Whether letter case usually matters to the task."""
    learns_slowly: ClassVar[bool] = False
    """Whether a network needs so much training that a default race with a budget can afford only a few."""
    network: ClassVar[str]
    """What it adds to a neural family, as `module:Class`: a `Head`, or a `Learner` that also takes the family."""
    Evaluator: ClassVar[type[RowEvaluator]] = RowEvaluator

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        """All the text of each row, as one string."""
        return list(frame["text"] + "\n" + frame["text_pair"] if "text_pair" in frame else frame["text"])

    def neural(self, family: "Family[Any]") -> Learner[InstanceT, OutputT]:
        from seqarena.components.text.neural import NeuralLearner

        own = catalog.load_own(type(self), self.network)
        learner: Learner[InstanceT, OutputT]
        learner = own(self, family) if issubclass(own, Learner) else NeuralLearner(self, family, own)
        return learner

    def bind(self, instance: Any, parameters: Any) -> Any:
        """The instance of a task that has `Parameters` is a dataclass with the field `parameters`."""
        return replace(instance, parameters=parameters)

    def prediction(self, instance: InstanceT, output: Any) -> Prediction:
        """The JSON of one raw `output`, for a task that does not `postprocess` whole batches."""
        return dict(output)

    def postprocess(
        self, instances: Sequence[InstanceT], outputs: Sequence[OutputT], calibration: Calibration
    ) -> list[Prediction]:
        return [self.prediction(instance, output) for instance, output in zip(instances, outputs, strict=True)]


class TextTask(TokenTask[SpecT, InstanceT, OutputT]):
    """A task whose rows are independent. The defaults suit a text, or a pair of texts, with a `label`."""

    drift: ClassVar[Sequence[type[DriftSignal]]] = (TextLength, Vocabulary)
    row_noun: ClassVar[str] = "row"
    sides: ClassVar[tuple[str, str]] = ("text", "label")
    label_noun: ClassVar[str] = "label"
    """What messages call a row, its input and its target, and one of a fixed set of labels."""
    most_test_rows: ClassVar[float] = math.inf
    """About the most rows that are held out for test by default."""
    on_embeddings: ClassVar[bool] = False
    """Whether its head can be fitted on a pretrained encoder's embeddings, frozen or fine-tuned contrastively."""

    @classmethod
    @abstractmethod
    def describe(cls, train: pd.DataFrame) -> tuple[SpecT, list[str]]:
        """The spec of a training part, and warnings about it. Raises `InputError` if there is nothing to learn."""

    @abstractmethod
    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[InstanceT]:
        """One case for each row."""

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        """The columns of text in which a row must have something, or else be set aside."""
        return [cls.texts(frame), frame["label"]]

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        """How often each label occurs. Empty for a task whose labels are not drawn from a fixed set."""
        return Counter()

    @classmethod
    def split_keys(cls, frame: pd.DataFrame, group: Ints) -> tuple[list[str], str]:
        """Return each row's split key, which its `group` of near copies shares, and a noun for the keys."""
        return hashing.representatives(cls.texts(frame), group), "text"

    def findings(self, rows: pd.DataFrame) -> dict[str, Any]:
        """`Prepared.findings`, for all the `rows` of the data."""
        return {"labels": dict(self.count_labels(rows).most_common())}

    def thinned_rows(self) -> int:
        """The most validation rows on which every trial is scored."""
        return 2000

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        warnings: list[str] = []
        rows, files = cls._clean(data, "the data", warnings), {"validation": validation, "test": test}
        given = {name: cls._clean(file, f"the {name} file", warnings) for name, file in files.items() if file}
        for name, part in given.items():
            if absent := sorted({GROUP, TIME}.intersection(rows).difference(part)):
                raise InputError(f"The {name} file is not a table, so it has no column for --{absent[0]}.")
            if set(part.columns) - {ROW_ID} != set(rows.columns) - {ROW_ID}:
                raise InputError(f"Either both the data and the {name} file hold pairs of texts, or neither does.")
        usual = min(hashing.TEST_SHARE, cls.most_test_rows / len(rows))
        parts = split_table(
            cls.layout, rows, given, options.test_size, usual, cls.split_keys, cls.row_noun, cls._strata
        )
        spec, own_warnings = cls.describe(parts.train)
        task, warnings = cls(spec), [*warnings, *parts.warnings, *own_warnings, *cls._unseen_labels(parts)]
        return Prepared(task, *parts._replace(warnings=warnings), findings=task.findings(data.frame))

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu_memory: float
    ) -> Choice | None:
        if self.mode != "encode":
            return None
        return choose_pretrained(self.texts(train), cased=self.cased, seconds=seconds, gpu=gpu_memory > 0)

    def probes(self, *, is_small: bool) -> list[dict[str, Value]]:
        # On a large file, plain fine-tuning does better than contrastive fine-tuning in the same time.
        settings = ("frozen", "contrastive") if is_small else ("frozen",)
        return [{setting: True, "lora": 0} for setting in settings] if self.on_embeddings else []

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
        if "text_pair" in rows:  # a sentence encoder has not learnt to read two texts as one
            return None
        trainings = rows[FOLD].max() + 2 if "contrastive" in probe else 0
        return choose_sentence_encoder(
            self.texts(rows), predicted, int(trainings), seconds=seconds, gpu=gpu, quickest=quickest
        )

    def cases(
        self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False
    ) -> EvaluationSet[InstanceT]:
        rows = self.scored_rows(held_out)
        if thin:
            rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[: self.thinned_rows()])]
        return self.cases_of(rows)

    def scored_rows(self, held_out: pd.DataFrame) -> pd.DataFrame:
        return held_out[self._usable(held_out)]

    @classmethod
    def _strata(cls, rows: pd.DataFrame) -> Sequence[Sequence[str]] | None:
        """A thousand long documents are no small file: fitting them again is dear."""
        return cls.strata(rows) if sum(map(count_words, cls.texts(rows))) <= _SMALL_WORDS else None

    @classmethod
    def _usable(cls, frame: pd.DataFrame) -> hashing.Rows:
        return np.array([all(map(str.strip, row)) for row in zip(*cls.required(frame), strict=True)], dtype=np.bool_)

    @classmethod
    def _clean(cls, data: Dataset, where: str, warnings: list[str]) -> pd.DataFrame:
        usable, (text, target) = cls._usable(data.frame), cls.sides
        if not usable.any():
            raise InputError(f"No row of {where} has both a {text} and a {target}.")
        if lines := data.frame["line"][~usable].tolist():
            rows = counted(len(lines), cls.row_noun)
            warnings.append(f"Set aside {rows} of {where} with an empty {text} or {target}: {at_lines(lines)}.")
        return data.frame[usable].reset_index(drop=True)

    @classmethod
    def _unseen_labels(cls, parts: Parts) -> Iterable[str]:
        known = cls.count_labels(parts.train)
        for name, part in (("validation", parts.validation), ("test", parts.test)):
            counts = cls.count_labels(part).most_common()
            if unseen := [f"'{label}' ({count:,})" for label, count in counts if label not in known]:
                yield (
                    f"The {name} part has {counted(len(unseen), cls.label_noun)} missing from training, "
                    f"which will be scored as errors: {some(unseen)}."
                )
