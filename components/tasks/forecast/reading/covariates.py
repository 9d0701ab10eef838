"""The columns that were named as covariates: finding them, reading them, and the rows that hold only their future."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed, quoted
from seqarena.components.base.unicode import normalized
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.canonical import COVARIATE, categorical_from_codes, is_categorical
from seqarena.components.data.tables.dataset import CovariateKind, Roles, SplitOptions
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.numbers import is_missing, is_number, read_numbers
from seqarena.components.tasks.forecast.reading.ends import cut_future, history_ends, series_ends

_TRUTHS = {
    **dict.fromkeys(("true", "yes", "t", "y", "on", "1"), 1.0),
    **dict.fromkeys(("false", "no", "f", "n", "off", "0"), 0.0),
}
_SAMPLE = 1000
_MOSTLY_NUMBERS = 0.9


class NamedCovariate(NamedTuple):
    """A covariate under the name that the user gave it, which every later file and request goes by."""

    name: str
    kind: CovariateKind
    header: str

    @property
    def flag(self) -> str:
        return f"--{self.kind}-covariates"

    @property
    def column(self) -> str:
        return COVARIATE + self.name


def find_covariates(roles: Roles, columns: Sequence[str]) -> list[NamedCovariate]:
    found: dict[str, NamedCovariate] = {}
    for name, kind in roles.covariates:
        named = NamedCovariate(name, kind, headers.resolve(name, columns, f"--{kind}-covariates"))
        if (first := found.setdefault(named.header, named)).kind != kind:
            raise InputError(f"The column '{named.header}' is given for both {first.flag} and {named.flag}. Keep one.")
    return list(found.values())


def level_columns(options: Roles, columns: Sequence[str], taken: Sequence[str]) -> list[str]:
    """The columns of an experiment's --hierarchy that are not `taken` as ids or static covariates already."""
    chains: Sequence[Sequence[str]] = options.hierarchy_columns if isinstance(options, SplitOptions) else []
    named = (headers.resolve(name, columns, "--hierarchy") for chain in chains for name in chain)
    return [name for name in dict.fromkeys(named) if name not in taken]


def find_weight(roles: Roles, columns: Sequence[str], covariates: list[NamedCovariate]) -> NamedCovariate | None:
    """The column of --weight. Unless it is a covariate too, it goes through reshaping as a static one does."""
    if roles.weight is None:
        return None
    header = headers.resolve(roles.weight, columns, "--weight")
    return next((named for named in covariates if named.header == header), NamedCovariate(header, "static", header))


def read_weight(table: Table, header: str, name: str, targets: list[str], decimal: str | None) -> np.ndarray:
    """The numbers under `header`, which the user knows as `name`."""
    if len(targets) > 1:
        raise InputError(
            f"The columns {listed(targets)} share each row's '{name}', so --weight cannot tell them apart. Write a row "
            "for each series and time, or choose one column with --target."
        )
    if table.holds_lists(header) or not (table.cells[header].dtype.kind in "iuf" or _holds_numbers(table, header)):
        raise InputError(f"--weight needs a column of numbers, and '{name}' is not one.")
    return read_numbers(table, header, decimal, Diagnostics(), "--weight")


def refuse_other_roles(covariates: list[NamedCovariate], time: list[str], ids: list[str], targets: list[str]) -> None:
    """Refuse a covariate that is also the target, the time or an id. Only a static one may be an id too."""
    for named in covariates:
        if named.header in targets:
            raise InputError(
                f"The column '{named.header}' is the target, so it cannot be in {named.flag}. "
                "Every model reads the target's past already."
            )
        if named.header in time or (named.header in ids and named.kind != "static"):
            other = "--time" if named.header in time else "--id"
            raise InputError(f"The column '{named.header}' is given for both {other} and {named.flag}. Keep one.")


def read_covariate(
    table: Table, profile: ColumnProfile, named: NamedCovariate, decimal: str | None, diagnostics: Diagnostics
) -> np.ndarray | pd.Categorical:
    """Read a covariate as numbers or categories. Booleans stay categories, as training may have had a third one."""
    if (kind := profile[named.header].kind) in ("date", "list"):
        raise InputError(f"The column '{named.header}' holds {kind}s. {named.flag} takes numbers, booleans and words.")
    if table.cells[named.header].dtype.kind in "iuf" or _holds_numbers(table, named.header):
        return read_numbers(table, named.header, decimal, diagnostics, named.flag)
    codes, distinct = table.coded(named.header)
    return categorical_from_codes(codes, [as_word(cell) for cell in distinct])


def as_word(cell: object) -> str:
    return normalized("NFC", cell_text(cell))


def truth_value(word: str) -> float | None:
    """1 or 0 for a boolean, NaN for a mark of a missing value, and None for any other word."""
    return np.nan if is_missing(word) else _TRUTHS.get(word.casefold())


def broadcast_static(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Give every row of a series its one value of each static covariate, which the file may state on any of them."""
    for name in names:
        column, series = frame[COVARIATE + name], frame["id"].factorize()[0]
        cells = column.array.codes if is_categorical(column) else column.to_numpy()
        filled = np.flatnonzero(column.notna().to_numpy())
        first = np.full(series.max() + 1, len(frame))
        np.minimum.at(first, series[filled], filled)
        if len(changed := filled[cells[filled] != cells[first[series[filled]]]]):
            before, after = (frame.iloc[row] for row in (first[series[changed[0]]], changed[0]))
            was, became = (f"{quoted(cell_text(row[column.name]))} on line {row['line']}" for row in (before, after))
            raise InputError(
                f"The static covariate '{name}' changes within the series {quoted(after['id'])}: {was}, then "
                f"{became}. Give a column that changes to --known-covariates or --past-covariates."
            )
        frame[column.name] = column.array.take(np.where(first < len(frame), first, -1)[series], allow_fill=True)
    return frame


def split_future(
    frame: pd.DataFrame, covariates: list[NamedCovariate], failed: np.ndarray, diagnostics: Diagnostics
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The sorted table without, and then with only, the rows after the last time with a value.

    `failed` are the lines whose target was a mark such as -9999. A reading was due there, so they are not the future.
    """
    observed = frame["value"].notna().to_numpy() | np.isin(frame["line"].to_numpy(), failed)
    if observed.all() or not observed.any():
        return frame, None
    ends = series_ends(frame, observed)
    frame, future = cut_future(frame, history_ends(ends, ends["last_value"].to_numpy().max()))
    if future is None:
        return frame, None
    known = [named.name for named in covariates if named.kind == "known"]
    use = f" of {listed(known)}, to predict with" if known else ", where a forecast starts"
    diagnostics.notes.append(
        f"Took {counted(len(future), 'row')} after the last value of {future['id'].nunique():,} series as the "
        f"future{use}."
    )
    new = sorted(set(future["id"].unique()) - set(frame["id"].unique()))
    if new and any(named.kind == "static" for named in covariates):
        diagnostics.notes.append(f"New series, which are forecast from their static covariates alone: {listed(new)}.")
    elif new:
        diagnostics.warnings.append(
            f"Set aside {len(new):,} series with only future rows and no history: {listed(new)}. With "
            "--static-covariates they would borrow from similar series."
        )
    return frame, future


def _holds_numbers(table: Table, header: str) -> bool:
    """Judged by the distinct cells, since codes such as 0, a and b may be 0 in nearly every row."""
    distinct = table.strings(header).unique()
    cells = [cell for cell in distinct[:: -(-len(distinct) // _SAMPLE)].tolist() if cell]
    present = [cell for cell in cells if not is_missing(cell)]
    numbers = [cell for cell in present if is_number(cell) and not re.fullmatch(r"0[0-9]+", cell)]  # not a postcode
    return not cells or len(numbers) >= max(_MOSTLY_NUMBERS * len(present), 1)
