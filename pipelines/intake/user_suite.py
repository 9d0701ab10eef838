"""Run the user's own Great Expectations suite on the columns of their files, and write its Data Docs."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines
from seqarena.components.core import catalog
from seqarena.components.data.files.sources import read_table
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.pipelines.intake.checks import quiet_context


def check_suite(
    suite_file: Path, files: Mapping[str, Path], options: ReadOptions, task: str, data_docs: Path | None
) -> list[dict[str, Any]]:
    """The result of each expectation on each file. The folder `data_docs` gets their pages, also if one fails."""
    context = quiet_context()
    try:
        suite = context.suites.add(gx.ExpectationSuite(**json.loads(suite_file.read_bytes())))
        if not suite.expectations:
            raise ValueError("it has no expectations")
    except Exception as error:  # Great Expectations has no one class for a bad suite
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise InputError(f"{suite_file} is not a Great Expectations suite: {cause}.") from None

    source, results, failures = context.data_sources.add_pandas("user"), [], []
    for part, file in files.items():
        table = read_table(file, options, catalog.layout(task).formats, Diagnostics())
        asset = source.add_dataframe_asset("data" if part == "path" else part)
        batches = asset.add_batch_definition_whole_dataframe("all")
        validation = context.validation_definitions.add(gx.ValidationDefinition(name=part, data=batches, suite=suite))
        for outcome in validation.run(batch_parameters={"dataframe": _typed(table)}).results:
            name, column = outcome.expectation_config.type, outcome.expectation_config.kwargs.get("column")
            rule, exceptions = f"{name}, of {suite_file.name}", outcome.result.get("unexpected_count") or 0
            results.append(
                {"file": file.name, "column": column, "rule": rule, "expectation": name, "exceptions": exceptions}
            )
            if not outcome.success:
                subject = f"column '{column}' of {file.name}" if column else file.name
                failures.append(f"{subject} fails {name}: {_evidence(outcome.result, table, column)}")
    if data_docs:
        store = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(data_docs.absolute())}
        site = {"class_name": "SiteBuilder", "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"}}
        context.add_data_docs_site("suite", {**site, "store_backend": store})
        context.build_data_docs(["suite"])
    if failures:
        page = f" See {data_docs / 'index.html'}." if data_docs else ""
        raise InputError(f"The data does not meet {suite_file.name}: {'. Also, '.join(failures)}.{page}")
    return results


def _typed(table: Table) -> pd.DataFrame:
    """The cells with None for an empty one, and with numbers in each column of text that holds nothing else."""
    frame = table.in_python().cells.reset_index(drop=True)
    for name in frame.select_dtypes(object):
        if not table.holds_lists(name):
            frame[name] = frame[name].where(frame[name] != "", None)
            with contextlib.suppress(ValueError, TypeError):
                frame[name] = pd.to_numeric(frame[name])
    return frame


def _evidence(result: Mapping[str, Any], table: Table, column: str | None) -> str:
    if column and column not in table.columns:
        return f"the columns are {', '.join(table.columns)}"
    if rows := result.get("partial_unexpected_index_list"):
        examples = at_lines(table.lines[rows[:3]].tolist(), result.get("partial_unexpected_list"))
        return f"{result['unexpected_count']:,} of {len(table):,} rows break it, such as {examples}"
    return f"it found {result['observed_value']}" if "observed_value" in result else "it cannot be evaluated"
