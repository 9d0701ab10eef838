"""Cells that have types of their own, as in JSON, Parquet, workbooks and DataFrames."""

import numpy as np
import pandas as pd

from seqarena.components.data.tables.table import Table, TypedNumberText, cell_text, checked_text, unique_names

_MOST_KEYS = 100


def typed_table(frame: pd.DataFrame, lines: np.ndarray | None = None) -> Table:
    """Convert a DataFrame. A named or non-integer index becomes a column. Without `lines`, rows count from 1."""
    index = frame.index
    if any(index.names) or not pd.api.types.is_integer_dtype(index.dtype):
        frame = frame.reset_index(allow_duplicates=True)
    frame, nested = _flattened(_expand_known_objects(frame))
    names = unique_names(
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else cell_text(name) for name in frame.columns
    )
    cells = {name: _plain(frame.iloc[:, place].reset_index(drop=True)) for place, name in enumerate(names)}
    return Table(pd.DataFrame(cells), np.arange(1, len(frame) + 1) if lines is None else lines, nested=nested)


def typed_text(cell: object) -> str:
    """As `cell_text`, for a cell that may be a number beside others that are not."""
    return TypedNumberText(cell_text(cell)) if isinstance(cell, float) else cell_text(cell)


def _expand_known_objects(frame: pd.DataFrame) -> pd.DataFrame:
    """Expand the objects in which Hugging Face's data sets keep translations and answers into a column per key."""
    for name, renamed in (("translation", {}), ("answers", {"text": "answers"})):
        cells = frame[name].tolist() if list(frame.columns).count(name) == 1 else []
        if any(isinstance(cell, dict) for cell in cells):
            inner = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in cells], frame.index, dtype=object)
            frame = pd.concat([frame.drop(columns=name), inner.rename(columns=renamed)], axis=1)
    return frame


def _flattened(frame: pd.DataFrame) -> tuple[pd.DataFrame, frozenset[str]]:
    """Expand any other objects into columns called `outer.inner`. Also return the names of those columns."""
    parts, nested = [], set()
    for place, name in enumerate(frame.columns):
        column = frame.iloc[:, [place]]
        cells = column.iloc[:, 0].dropna().tolist() if column.dtypes.iloc[0] == np.dtype(object) else []
        # Objects whose keys are data, such as counts of words, would make a column for every word.
        if cells and all(isinstance(cell, dict) for cell in cells) and len(set().union(*cells)) <= _MOST_KEYS:
            objects = [cell if isinstance(cell, dict) else {} for cell in column.iloc[:, 0]]
            column, _ = _flattened(pd.DataFrame(objects, frame.index, dtype=object).add_prefix(f"{name}."))
            nested |= {*unique_names(column.columns)}
        parts.append(column)
    return (pd.concat(parts, axis="columns") if nested else frame), frozenset(nested)


def _plain(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return column
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        try:
            return column.astype("int64" if kind == "integer" and not column.hasnans else "float64")
        except (OverflowError, TypeError):
            pass  # integers beyond 64 bits, or pd.NA among objects: the text is read instead
    cells = column.tolist()
    if kind in ("string", "categorical"):  # the names and times of a long table repeat
        texts = {
            cell: checked_text(cell) if isinstance(cell, str) else cell_text(cell) for cell in dict.fromkeys(cells)
        }
        return pd.Series([texts[cell] for cell in cells], dtype=object)
    if any(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        return pd.Series([_as_list(cell) for cell in cells], dtype=object)
    # Outer spaces stay, because the offsets of spans count them.
    return pd.Series(
        [checked_text(cell) if isinstance(cell, str) else typed_text(cell) for cell in cells], dtype=object
    )


def _as_list(cell: object) -> list[object]:
    if isinstance(cell, list | tuple | np.ndarray):
        return list(cell)
    return [cell] if cell_text(cell) else []
