"""A Great Expectations suite for each layout. A failed expectation stops the run before any training."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.tables.canonical import COVARIATE, is_categorical
from seqarena.components.data.tables.dataset import Dataset

_MOSTLY_FILLED = 0.9  # below this the wrong column was probably chosen; above it, empty rows are set aside
_MOSTLY_OBSERVED = 0.5
_EXAMPLES = 3
_NOT_LABELS = ". If these are texts to write, give --task translate or --task summarize"


@dataclass(frozen=True)
class Rule:
    """An expectation, with the user's name for its column and a description for messages."""

    column: str | None
    words: str
    expectation: Any
    advice: str = ""


def check(dataset: Dataset, file: str, *, trains: bool) -> list[dict[str, Any]]:
    """The result of each rule. Rules about the variety of the data apply only to the file that `trains` the models."""
    frame, rules = _SUITES[catalog.layout(dataset.task)](dataset, trains)
    frame = frame.set_axis(pd.RangeIndex(len(frame)), copy=False)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("user").add_dataframe_asset(dataset.task)
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    for index, rule in enumerate(rules):
        rule.expectation.meta = {"rule": index}
    suite = gx.ExpectationSuite(dataset.task, expectations=[rule.expectation for rule in rules])
    outcomes = batch.validate(suite, result_format={"result_format": "SUMMARY", "partial_unexpected_count": _EXAMPLES})

    results, failures = [], []
    for outcome in sorted(outcomes.results, key=lambda outcome: outcome.expectation_config.meta["rule"]):
        rule, name = rules[outcome.expectation_config.meta["rule"]], outcome.expectation_config.type
        exceptions = outcome.result.get("unexpected_count") or 0
        results.append(
            {"file": file, "column": rule.column, "rule": rule.words, "expectation": name, "exceptions": exceptions}
        )
        if not outcome.success:
            evidence = _evidence(outcome.result, frame, rule.expectation.column)
            failures.append(f"column '{rule.column}' {rule.words} ({name}); {evidence}{rule.advice}")
    if failures:
        raise InputError(f"{file} failed validation: {'. Also, '.join(failures)}.")
    return results


def _evidence(result: dict[str, Any], frame: pd.DataFrame, column: str) -> str:
    rows = frame.iloc[result.get("partial_unexpected_index_list") or slice(0, _EXAMPLES)]
    examples = ", ".join(
        f"line {line} ({str(value)[:40]!r})" for line, value in zip(rows["line"], rows[column], strict=True)
    )
    if "unexpected_count" in result:
        return f"{result['unexpected_count']} of {len(frame)} rows break it, such as {examples}"
    return f"it has {frame[column].nunique()} distinct in {len(frame)} rows, such as {examples}"


def _forecast(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    roles, largest = dataset.roles, sys.float_info.max
    observed = gxe.ExpectColumnValuesToNotBeNull(column="value", mostly=_MOSTLY_OBSERVED)
    finite = gxe.ExpectColumnValuesToBeBetween(column="value", min_value=-largest, max_value=largest)
    frame = dataset.frame.copy(deep=False)
    if roles.fill == "missing":  # the user has said what the times with no row mean, however many they are
        frame["value"] = frame["value"].where(frame["line"] > 0, 0.0)
    # A canonical table is sorted, so rows with the same id and time are adjacent.
    ids, times = frame["id"].factorize()[0], frame["time"].to_numpy()
    frame["repeated"] = np.append(False, (ids[1:] == ids[:-1]) & (times[1:] == times[:-1]))
    distinct = gxe.ExpectColumnValuesToBeInSet(column="repeated", value_set=[False])
    rules = [
        Rule(roles.target, f"must have a value in at least {_MOSTLY_OBSERVED:.0%} of rows", observed),
        Rule(roles.target, "must hold finite numbers", finite),
        Rule(roles.time, "must have a time in every row", gxe.ExpectColumnValuesToNotBeNull(column="time")),
        Rule(roles.time, "must not repeat a time within a series", distinct),
    ]
    for name, _ in roles.covariates:
        if trains:
            # Most rows may be blank, as in a column of holiday names.
            filled = gxe.ExpectColumnValuesToNotBeNull(column=COVARIATE + name, mostly=0.5 / len(frame))
            rules.append(Rule(name, "must have a value in some row", filled))
        if not is_categorical(frame[COVARIATE + name]):
            finite = gxe.ExpectColumnValuesToBeBetween(column=COVARIATE + name, min_value=-largest, max_value=largest)
            rules.append(Rule(name, "must hold finite numbers", finite))
    return frame, rules


def _classify(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    roles = dataset.roles
    rules = [_filled(roles.text_column, "text"), _filled(roles.target, "label")]
    if trains:
        several = gxe.ExpectColumnUniqueValueCountToBeBetween(column="label", min_value=2)
        rules.append(Rule(roles.target, "must have at least two labels", several))
    if trains and dataset.task == "classify":  # another task's labels may be numbers, which need not recur
        recurring = gxe.ExpectColumnProportionOfUniqueValuesToBeBetween(column="label", max_value=0.5)
        rules.append(
            Rule(roles.target, "must have at least two rows for each label, on average", recurring, _NOT_LABELS)
        )
    return dataset.frame, rules


def _tag(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    words = dataset.frame[["line", "tags"]].explode("tags")
    column = dataset.roles.target or "tags"
    valid = gxe.ExpectColumnValuesToMatchRegex(column="tags", regex=r"^(?:O|[BI]-.+)$")
    rules = [Rule(column, "must hold O, or an entity type with a prefix such as B-", valid)]
    if trains:
        several = gxe.ExpectColumnUniqueValueCountToBeBetween(column="tags", min_value=2)
        rules.append(Rule(column, "must have at least two different tags", several))
    return words, rules


def _pairs(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    source, target = dataset.roles.text_column or "source", dataset.roles.target or "target"
    rules = [_filled(source, "text"), _filled(target, "target")]
    if trains:
        rules += [_varied(source, "text"), _varied(target, "target")]
    return dataset.frame.drop(columns="references"), rules


def _corpus(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    # Blank lines are part of a corpus, however many there are.
    written = gxe.ExpectColumnValuesToMatchRegex(column="text", regex=r"\S")
    filled = dataset.frame[dataset.frame["text"].str.strip() != ""]
    return filled if len(filled) else dataset.frame, [Rule(dataset.roles.text_column, "must hold some text", written)]


def _answer(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    roles, frame = dataset.roles, dataset.frame
    rows = zip(frame["context"], frame["answers"], frame["starts"], strict=True)
    placed = [all(map(context.startswith, answers, starts)) for context, answers, starts in rows]
    frame = frame[["line", "question", "context"]].assign(placed=placed, answers=frame["answers"].map(len))
    answers, spans = roles.target or "answers", gxe.ExpectColumnValuesToBeInSet(column="placed", value_set=[True])
    rules = [
        _filled(roles.text_column or "question", "question"),
        _filled(roles.text_pair_column or "context", "context"),
        Rule(answers, "must hold pieces of the context, at their offsets", spans),
    ]
    if trains:
        answered = gxe.ExpectColumnMaxToBeBetween(column="answers", min_value=1)
        rules.append(Rule(answers, "must have an answer in some row", answered))
    return frame, rules


def _embed(dataset: Dataset, trains: bool) -> tuple[pd.DataFrame, list[Rule]]:
    roles = dataset.roles
    rules = [_filled(roles.text_column, "text"), _filled(roles.text_pair_column, "text_pair")]
    return dataset.frame, [*rules, _varied(roles.target, "score")]


def _filled(name: str | None, column: str) -> Rule:
    expectation = gxe.ExpectColumnValuesToMatchRegex(column=column, regex=r"\S", mostly=_MOSTLY_FILLED)
    return Rule(name, f"must be filled in at least {_MOSTLY_FILLED:.0%} of rows", expectation)


def _varied(name: str | None, column: str) -> Rule:
    expectation = gxe.ExpectColumnUniqueValueCountToBeBetween(column=column, min_value=2)
    return Rule(name, "must not be the same in every row", expectation)


_SUITES: dict[catalog.Layout, Callable[[Dataset, bool], tuple[pd.DataFrame, list[Rule]]]] = {
    "forecast": _forecast,
    "classify": _classify,
    "tag": _tag,
    "translate": _pairs,
    "summarize": _pairs,
    "generate": _corpus,
    "fill": _corpus,
    "answer": _answer,
    "embed": _embed,
}
