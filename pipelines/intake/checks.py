"""Run a task's checks with Great Expectations. A failed one stops the run before any training."""

from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import Dataset

_EXAMPLES = 3


def check(dataset: Dataset, file: str, *, trains: bool) -> list[dict[str, Any]]:
    """The result of each check. Those of the variety of the data apply only to the file that `trains` the models."""
    frame, checks = catalog.layout(dataset.task).checks(dataset, trains=trains)
    frame = frame.set_axis(pd.RangeIndex(len(frame)), copy=False)
    asset = quiet_context().data_sources.add_pandas("user").add_dataframe_asset(dataset.task)
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    expectations = [
        getattr(gxe, one.expectation)(column=one.column, meta={"rule": index}, **one.arguments)
        for index, one in enumerate(checks)
    ]
    suite = gx.ExpectationSuite(dataset.task, expectations=expectations)
    outcomes = batch.validate(suite, result_format={"result_format": "SUMMARY", "partial_unexpected_count": _EXAMPLES})

    results, failures = [], []
    for outcome in sorted(outcomes.results, key=lambda outcome: outcome.expectation_config.meta["rule"]):
        one, name = checks[outcome.expectation_config.meta["rule"]], outcome.expectation_config.type
        exceptions = outcome.result.get("unexpected_count") or 0
        results.append(
            {"file": file, "column": one.name, "rule": one.rule, "expectation": name, "exceptions": exceptions}
        )
        if not outcome.success:
            evidence = _evidence(outcome.result, frame, one.column)
            failures.append(f"column '{one.name}' {one.rule} ({name}); {evidence}{one.advice}")
    if failures:
        raise InputError(f"{file} failed validation: {'. Also, '.join(failures)}.")
    return results


def quiet_context() -> Any:
    """A Great Expectations context that lives in memory, and draws no progress bars."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


def _evidence(result: dict[str, Any], frame: pd.DataFrame, column: str) -> str:
    rows = frame.iloc[result.get("partial_unexpected_index_list") or slice(0, _EXAMPLES)]
    examples = ", ".join(
        f"line {line} ({str(value)[:40]!r})" for line, value in zip(rows["line"], rows[column], strict=True)
    )
    if "unexpected_count" in result:
        return f"{result['unexpected_count']} of {len(frame)} rows break it, such as {examples}"
    return f"it has {frame[column].nunique()} distinct in {len(frame)} rows, such as {examples}"
