"""Numbers as people write them. The decimal mark is decided from the whole column, never cell by cell."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.data.table import Remarks, Table, counted, places, quoted, too_many
from seqarena.components.errors import InputError

_MISSING = re.compile(
    r"|[-–—.?*/_:]+|n\.?[/ ]?[ad]\.?|-?nan|nat|null|none|nil|missing|unknown|<na>|\\n|k\.a\.|缺失|无|#[\w/ ]+[!?]?",
    re.IGNORECASE,
)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿¢]|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|元|円)"
_WRITTEN = re.compile(
    rf"""'?(?P<before>(?:[-+(]|{_CURRENCY}|\s){{0,5}})
    (?P<digits>[.,]?[0-9](?:[0-9.,]|[ '’](?=[0-9]{{3}}(?![0-9])))*)(?:[eE](?P<exponent>[-+]?[0-9]{{1,3}}))?
    \s?(?P<scale>[kKMB万亿]|bn)?(?P<after>(?:[-)%]|{_CURRENCY}|\s){{0,5}})""",
    re.VERBOSE,
)
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_POWERS = {None: 0, "k": 3, "K": 3, "M": 6, "B": 9, "bn": 9, "万": 4, "亿": 8}
_PLAIN = r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?"
_EITHER_WAY = r"-?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Groups of two are the Indian lakh and crore.
_WITH_MARK = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})(\.[0-9]*)?"),
    ",": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]*)?"),
}


class _Written(NamedTuple):
    digits: str
    """With points and commas as they were written."""
    negative: bool
    power: int

    def value(self, decimal: str) -> float:
        if not _WITH_MARK[decimal].fullmatch(self.digits):
            return np.nan
        digits = self.digits.replace("," if decimal == "." else ".", "").replace(",", ".")
        return float(f"{'-' * self.negative}{digits}e{self.power}")


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    return _split(cell) is not None or _INFINITY.fullmatch(cell) is not None


def read_numbers(
    table: Table, column: str, decimal: str | None, remarks: Remarks, flag: str = "--target"
) -> np.ndarray:
    """The column as floats: NaN where a value is missing or, with a warning, unreadable."""
    if table.cells[column].dtype.kind in "iuf":
        return np.asarray(table.cells[column], dtype=np.float64)
    if (plain := _plain_numbers(table.strings(column), decimal)) is not None:
        return plain
    cells = table.text(column)
    codes, distinct = pd.factorize(cells)
    values = _parse(distinct.to_numpy(), table, column, decimal, remarks)
    unreadable = np.isnan(values)
    unreadable[unreadable] = [not is_missing(cell) for cell in distinct[unreadable]]
    if (bad := unreadable[codes]).any():
        where = places(table.lines[bad], cells[bad])
        if too_many(bad.sum(), len(bad)):
            raise InputError(
                f"The column '{column}' does not hold numbers: see {where}. "
                f"Choose another with {flag}, or name the decimal mark with --decimal."
            )
        remarks.warnings.append(f"Took {counted(bad.sum(), 'unreadable value')} of '{column}' as missing: {where}.")
    return np.asarray(values[codes])


def _plain_numbers(strings: pd.Series, decimal: str | None) -> np.ndarray | None:
    """Most files hold plain numbers, which Arrow checks and converts without a Python loop."""
    if decimal == ",":
        return None
    plain = strings.str.fullmatch(_PLAIN).to_numpy(bool)
    if not all(map(is_missing, strings[~plain].unique())):
        return None
    strings = strings if plain.all() else strings[plain]
    pointed = 0 if decimal else strings.str.contains(".", regex=False).sum()
    if pointed and strings.str.fullmatch(_EITHER_WAY).sum() == pointed:
        return None
    values = np.full(len(plain), np.nan)
    values[plain] = strings.astype("float64[pyarrow]").to_numpy(np.float64)
    return values


def _parse(cells: np.ndarray, table: Table, column: str, decimal: str | None, remarks: Remarks) -> np.ndarray:
    values = np.full(len(cells), np.nan)
    written = [_split(cell) for cell in cells]
    if decimal is None:
        decimal = _decide_mark([number.digits for number in written if number], table, column)
        if example := next(
            ((c, n) for c, n in zip(cells, written, strict=True) if n and _is_dressed(c, decimal)), None
        ):
            reading = f"{quoted(example[0])} in '{column}' as {example[1].value(decimal):.15g}"
            remarks.notes.append(f"Read {reading}, and the rest alike; --decimal names the decimal mark.")
    for place, (cell, number) in enumerate(zip(cells, written, strict=True)):
        if number:
            values[place] = number.value(decimal)
        elif _INFINITY.fullmatch(cell):
            values[place] = -np.inf if cell.startswith("-") else np.inf
    return values


def _is_dressed(cell: str, decimal: str) -> bool:
    return not re.fullmatch(_PLAIN, cell) or (decimal == "," and "." in cell)


def _split(cell: str) -> _Written | None:
    if len(cell) > 64:
        return None
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    if not (match := _WRITTEN.fullmatch(cell)):
        return None
    signs = match["before"] + match["after"]
    digits = re.sub("[ '’]", "", match["digits"])
    if signs.count("(") != signs.count(")") or signs.count("-") + signs.count("(") > 1 or not _marks(digits):
        return None
    return _Written(digits, "-" in signs or "(" in signs, int(match["exponent"] or 0) + _POWERS[match["scale"]])


def _marks(digits: str) -> str:
    """The decimal marks under which `digits` is a number."""
    return "".join(mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(digits))


def _vote(digits: Iterable[str]) -> str | None:
    votes = [_marks(number) for number in digits]
    points, commas = votes.count("."), votes.count(",")
    return None if points == commas == 0 else "." if points >= commas else ","


def _decide_mark(digits: list[str], table: Table, column: str) -> str:
    if mark := _vote(digits):
        return mark
    doubtful = [number for number in digits if not number.isdecimal()]
    if not doubtful:
        return "."
    others = table.cells.head(200).select_dtypes([object, "string"]).to_numpy().ravel()
    if mark := _vote(number.digits for cell in others if isinstance(cell, str) and (number := _split(cell))):
        return mark
    # 998 beside 1.012 suggests thousands, but so could a careless mix of sizes: that is for the user to say.
    beside_hundreds = any(number.isdecimal() and len(number) == 3 for number in digits)
    if "," in doubtful[0]:
        if table.delimiter == "," or (beside_hundreds and table.delimiter != ";"):
            return "."
    elif table.delimiter is None or (table.delimiter != ";" and not beside_hundreds):
        return "."
    raise InputError(
        f"In the column '{column}', {quoted(doubtful[0])} may have a decimal mark or a thousands separator. "
        "Name the decimal mark: --decimal . or --decimal ,"
    )
