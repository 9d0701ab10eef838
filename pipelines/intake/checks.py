"""Run a task's checks and the user's own suite with Great Expectations. A failure stops the run before any training."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.files.sources import read_table
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.pipelines.experiment.config import Data

_EXAMPLES = 3


def check_files(
    data: Data, datasets: Mapping[str, Dataset], files: Mapping[str, Path], data_docs: Path | None = None
) -> list[dict[str, Any]]:
    """The result of each check on each file. The folder `data_docs` gets the user's suite's pages, even if it fails."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("user")
    batches = {part: source.add_dataframe_asset(part).add_batch_definition_whole_dataframe("all") for part in files}
    suite = _read_suite(context, Path(data.expectations)) if data.expectations else None
    results = []
    for part, file in files.items():
        results += _task_checks(batches[part], datasets[part], file.name, trains=part == "path")
    if suite is None:
        return results

    failures = []
    for part, file in files.items():
        table = read_table(file, data, catalog.layout(datasets[part].task).formats, Diagnostics())
        frame, lines = _typed(table), pd.Series(table.lines)
        validation = gx.ValidationDefinition(name=part, data=batches[part], suite=suite)
        for outcome in (
            context.validation_definitions.add(validation).run(batch_parameters={"dataframe": frame}).results
        ):
            name, column = outcome.expectation_config.type, outcome.expectation_config.kwargs.get("column")
            results.append(_result(outcome, file.name, column, f"{name}, of the suite {suite.name}"))
            if not outcome.success:
                subject = f"column '{column}' of {file.name}" if column else file.name
                failures.append(f"{subject} fails {name}; {_evidence(outcome, frame, lines, column)}")
    if data_docs:
        store = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(data_docs.absolute())}
        site = {"class_name": "SiteBuilder", "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"}}
        context.add_data_docs_site("own", {**site, "store_backend": store})
        context.build_data_docs(["own"])
    if failures:
        page = f" See {data_docs / 'index.html'}." if data_docs else ""
        raise InputError(f"The data does not meet {data.expectations}: {'. Also, '.join(failures)}.{page}")
    return results


def _task_checks(batches: Any, dataset: Dataset, file: str, *, trains: bool) -> list[dict[str, Any]]:
    """Checks of the variety of the data apply only to the file that `trains` the models."""
    frame, checks = catalog.layout(dataset.task).checks(dataset, trains=trains)
    frame = frame.set_axis(pd.RangeIndex(len(frame)), copy=False)
    expectations = [
        getattr(gxe, one.expectation)(column=one.column, meta={"rule": index}, **one.arguments)
        for index, one in enumerate(checks)
    ]
    outcomes = batches.get_batch({"dataframe": frame}).validate(
        gx.ExpectationSuite(dataset.task, expectations=expectations),
        result_format={"result_format": "SUMMARY", "partial_unexpected_count": _EXAMPLES},
    )
    results, failures = [], []
    for outcome in sorted(outcomes.results, key=lambda outcome: outcome.expectation_config.meta["rule"]):
        one = checks[outcome.expectation_config.meta["rule"]]
        results.append(_result(outcome, file, one.name, one.rule))
        if not outcome.success:
            evidence = _evidence(outcome, frame, frame["line"], one.column)
            failures.append(f"column '{one.name}' {one.rule} ({results[-1]['expectation']}); {evidence}{one.advice}")
    if failures:
        raise InputError(f"{file} failed validation: {'. Also, '.join(failures)}.")
    return results


def _read_suite(context: Any, file: Path) -> Any:
    try:
        document = json.loads(file.read_bytes())
        for expectation in document["expectations"]:  # a suite would only log a bad one, and go on without it
            ExpectationConfiguration(**expectation).to_domain_obj()
        suite = context.suites.add(gx.ExpectationSuite(**document))
    except Exception as error:  # Great Expectations has no one class for a bad suite
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise InputError(f"{file} is not a Great Expectations suite: {type(error).__name__}: {cause}.") from None
    if not suite.expectations:
        raise InputError(f"The suite {file} has no expectations.")
    return suite


def _typed(table: Table) -> pd.DataFrame:
    """The cells with None for an empty one, and with numbers in each column of text that holds nothing else."""
    frame = table.in_python().cells.reset_index(drop=True)
    for name in frame.select_dtypes(object):
        frame[name] = frame[name].where(frame[name] != "", None)
        with contextlib.suppress(ValueError, TypeError):
            frame[name] = pd.to_numeric(frame[name])
    return frame


def _result(outcome: Any, file: str, column: str | None, rule: str) -> dict[str, Any]:
    name, exceptions = outcome.expectation_config.type, outcome.result.get("unexpected_count") or 0
    return {"file": file, "column": column, "rule": rule, "expectation": name, "exceptions": exceptions}


def _evidence(outcome: Any, frame: pd.DataFrame, lines: pd.Series, column: str | None) -> str:
    result = outcome.result
    if column is not None and column not in frame:
        return f"the columns are {', '.join(frame)}"
    counts_values = outcome.expectation_config.type == "expect_column_unique_value_count_to_be_between"
    if column is None or not ("unexpected_count" in result or counts_values):
        return f"it found {result.get('observed_value', 'rows that break it, or could not be evaluated')}"
    rows = (result.get("partial_unexpected_index_list") or frame.index)[:_EXAMPLES]
    examples = ", ".join(f"line {lines[row]} ({str(frame[column][row])[:40]!r})" for row in rows)
    if "unexpected_count" in result:
        return f"{result['unexpected_count']} of {len(frame)} rows break it, such as {examples}"
    return f"it has {frame[column].nunique()} distinct in {len(frame)} rows, such as {examples}"
