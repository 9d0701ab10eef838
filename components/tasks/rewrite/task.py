"""The base of the tasks that learn from pairs of a source and its rewriting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Prediction, Prepared, Task
from seqarena.components.data.values.words import count_words
from seqarena.components.splitting import hashing
from seqarena.components.tasks.rewrite.bleu import choose_tokenizer
from seqarena.components.tasks.rewrite.report import RewriteReport
from seqarena.components.tasks.rewrite.schema import RewriteParameters, RewriteRequest, RewriteSpec, Rewriting, Source
from seqarena.components.text.drift.length import TextLength
from seqarena.components.text.drift.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.evaluator import Evaluator
    from seqarena.components.core.family import Family
    from seqarena.components.data.tables.dataset import Dataset, SplitOptions
    from seqarena.components.splitting.near_copies import Ints

_MOST_TEST_PAIRS = 1000  # by default: every family writes an output for each
# Every trial has to write an output for each validation case, which costs far more than reading it.
_THINNED_WORDS, _THINNED_ROWS = 6000, (80, 400)


class Rewrite(Task[RewriteSpec, Source, str]):
    """Writes one text for each text that it is given."""

    Spec = RewriteSpec
    Request = RewriteRequest
    Response = Rewriting
    Parameters = RewriteParameters
    Report = RewriteReport
    drift = (TextLength, Vocabulary)
    inputs = "tokens"
    mode = "seq2seq"
    cased: ClassVar[bool] = True
    usual_limit: ClassVar[tuple[float, int]]
    """The `ratio` and `margin` of an output's length limit, for a model that has no training pairs to learn them."""

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        """The sources, and then the targets."""
        return [*frame["text"], *frame["target"]]

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        from seqarena.components.splitting.parts import split_table

        warnings: list[str] = []
        rows, files = _clean(data, "the data", warnings), {"validation": validation, "test": test}
        given = {name: _clean(file, f"the {name} file", warnings) for name, file in files.items() if file}
        usual = min(hashing.TEST_SHARE, _MOST_TEST_PAIRS / len(rows))
        parts = split_table(rows, given, options.test_size, keys=_split_keys, usual_test=usual, noun="pair")
        train = parts.train
        spec = RewriteSpec(
            rows=len(train),
            source_words=_mean_words(train["text"]),
            target_words=_mean_words(train["target"]),
            bleu_tokenizer=choose_tokenizer(list(train["target"])),
        )
        return Prepared(
            task=cls(spec),
            train=train,
            validation=parts.validation,
            test=parts.test,
            notes=parts.notes,
            warnings=[*warnings, *parts.warnings],
            findings={"words": {"source": spec.source_words, "target": spec.target_words}},
        )

    def neural(self, family: Family[Any]) -> Learner[Source, str]:
        from seqarena.components.tasks.rewrite.learner import RewriteLearner

        return RewriteLearner(self, family)

    def bind(self, instance: Source, parameters: RewriteParameters) -> Source:
        return replace(instance, parameters=parameters)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Source]:
        """The truth is each source's references, its target first."""
        rows = held_out[_usable(held_out)]
        if not len(rows):
            raise InputError("No row has both a source and a target.")
        if thin:
            count = int(np.clip(_THINNED_WORDS / max(self.spec.source_words, 1), *_THINNED_ROWS))
            rows = rows.iloc[np.sort(np.random.default_rng(0).permutation(len(rows))[:count])]
        references = [[text for text in texts if text.strip()] for texts in rows["references"]]
        return EvaluationSet([Source(text) for text in rows["text"]], references)

    def postprocess(
        self, instances: Sequence[Source], outputs: Sequence[str], calibration: Calibration
    ) -> list[Prediction]:
        return [{"text": output} for output in outputs]

    @classmethod
    def evaluator(cls) -> Evaluator:
        from seqarena.components.tasks.rewrite.evaluator import RewriteEvaluator

        return RewriteEvaluator()


def _usable(frame: pd.DataFrame) -> hashing.Rows:
    pairs = zip(frame["text"], frame["target"], strict=True)
    return np.array([bool(source.strip() and target.strip()) for source, target in pairs], dtype=np.bool_)


def _clean(data: Dataset, where: str, warnings: list[str]) -> pd.DataFrame:
    usable = _usable(data.frame)
    if not usable.any():
        raise InputError(f"No row of {where} has both a source and a target.")
    if lines := data.frame["line"][~usable].tolist():
        warnings.append(f"Set aside {counted(len(lines), 'pair')} of {where} with an empty side: {at_lines(lines)}.")
    return data.frame[usable].reset_index(drop=True)


def _split_keys(frame: pd.DataFrame, group: Ints) -> tuple[list[str], str]:
    return hashing.representatives(list(frame["text"]), group), "source"


def _mean_words(texts: pd.Series[str]) -> float:
    return round(float(np.mean([count_words(text) for text in texts])), 1)
