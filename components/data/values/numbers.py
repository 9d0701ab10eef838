"""Numbers as people write them. The decimal mark is decided from the whole column, never cell by cell."""

import re
from collections.abc import Iterable
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed, quoted
from seqarena.components.base.unicode import normalized
from seqarena.components.data.tables.table import INVISIBLE, Diagnostics, Table, TypedNumberText, too_many

_MISSING = re.compile(
    r"|[-–—.?*/_:]+|n\.?[/ ]?[ad]\.?|-?nan|nat|null|none|nil|missing|unknown|<na>|\\n|k\.a\.|缺失|无|#[\w/ ]+[!?]?",
    re.IGNORECASE,
)
_CODES = "USD EUR GBP JPY CNY RMB CHF CAD AUD INR SEK NOK DKK PLN HKD SGD NZD BRL MXN ZAR KRW CZK HUF RUB zł Kč 元 円"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[$€£¥₹₩₽₺₪฿¢]|{_CODES.replace(' ', '|')}|Rs\.?|kr\.?)"
# A whole amount in German and Swiss prices, as 12,- €; and zero in a spreadsheet's accounting format, as $ -.
_NO_CENTS = re.compile(r"(?<=[0-9][.,])--?")
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_UNIT = re.compile(r"(.*[0-9]) ?((?:[^\W\d_]|°)[^\s0-9]{0,6}[23]?)")
# Statistical offices mark a value as after a break, differently defined, estimated, provisional, revised or unreliable.
_FLAGGED = re.compile(r"(?:(.*[0-9]) [bdepru]{1,3}|(:) [a-z]{1,2})")
_SIGN = re.compile(rf"%|{_CURRENCY}")
_SAME_SIGN = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "INR": "₹", "Rs.": "₹", "Rs": "₹", "kr.": "kr"}
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}\b")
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
    """The digits, with points and commas as they were written."""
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


def shared_unit(cells: Iterable[str]) -> str | None:
    """The unit after every number, as in 3 kg, if there is one."""
    units = {
        match and is_number(match[1]) and match[2] for match in map(_UNIT.fullmatch, filterfalse(is_missing, cells))
    }
    return (units.pop() or None) if len(units) == 1 else None


def read_numbers(
    table: Table, column: str, decimal: str | None, diagnostics: Diagnostics, flag: str = "--target"
) -> np.ndarray:
    """The column as floats: NaN where a value is missing or, with a warning, unreadable."""
    if table.cells[column].dtype.kind in "iuf":
        return np.asarray(table.cells[column], dtype=np.float64)
    plain = _plain_numbers(table.strings(column), decimal)
    return _written_numbers(table, column, decimal, diagnostics, flag) if plain is None else plain


def refuse_mixed_signs(table: Table, column: str, series: np.ndarray) -> None:
    """Refuse a series that mixes scales, such as dollars and euros, or 5% and 0.05."""
    if table.cells[column].dtype.kind in "iuf" or not table.strings(column).str.contains(_SIGN.pattern).any():
        return
    codes, cells = table.coded(column)
    signs = [
        _SAME_SIGN.get(match[0], match[0]) if is_number(cell) and (match := _SIGN.search(cell)) else None
        for cell in cells
    ]
    if "%" in signs:  # an amount may go without its currency, but a share means something else without its sign
        signs = [
            sign or ("" if is_number(cell) and re.search("[1-9]", cell) else None)
            for sign, cell in zip(signs, cells, strict=True)
        ]
    each = pd.Series(pd.factorize(np.array(signs, dtype=object))[0][codes]).where(lambda kinds: kinds >= 0)
    if (odd := (each.notna() & (each != each.groupby(series).transform("first"))).to_numpy()).any():
        raise InputError(
            f"The numbers of '{column}' change their currency or percent sign within a series: see "
            f"{at_lines(table.lines[odd], cells[codes[odd]])}. Convert them to one unit, or if they belong to "
            "different series, name the column that tells them apart with --id."
        )


def _written_numbers(table: Table, column: str, decimal: str | None, diagnostics: Diagnostics, flag: str) -> np.ndarray:
    exact = np.array([isinstance(cell, TypedNumberText) for cell in table.cells[column].tolist()], dtype=bool)
    cells = table.text(column)
    codes, found = pd.factorize(cells.mask(exact, ""))
    distinct = _bare(found.to_numpy(), column, diagnostics)
    values = _parse(distinct, table, column, decimal, diagnostics)
    unreadable = np.isnan(values)
    unreadable[unreadable] = [not is_missing(cell) for cell in distinct[unreadable]]
    if (bad := unreadable[codes]).any():
        where = at_lines(table.lines[bad], cells[bad])
        if too_many(bad.sum(), len(bad)):
            raise InputError(
                f"The column '{column}' does not hold numbers: see {where}. "
                f"Choose another with {flag}, name the decimal mark with --decimal, "
                "or give --missing the words for no value."
            )
        diagnostics.warnings.append(f"Took {counted(bad.sum(), 'unreadable value')} of '{column}' as missing: {where}.")
    read = np.asarray(values[codes])
    read[exact] = [float(cell or "nan") for cell in cells[exact]]
    return read


def _bare(cells: np.ndarray, column: str, diagnostics: Diagnostics) -> np.ndarray:
    """Strip a unit that all the numbers have, or the statistical flags that some have."""
    if not any(map(is_number, cells)) and (unit := shared_unit(cells)):
        diagnostics.notes.append(f"Dropped the unit {quoted(unit)} after the numbers of '{column}'.")
        return np.array([cell.removesuffix(unit).strip() for cell in cells], dtype=object)
    flagged = {cell: match[1] or match[2] for cell in cells if (match := _FLAGGED.fullmatch(cell))}
    if flagged:
        diagnostics.warnings.append(f"Dropped the letters after {listed(list(flagged))} in '{column}', as mere flags.")
    return np.array([flagged.get(cell, cell) for cell in cells], dtype=object)


def _plain_numbers(strings: pd.Series, decimal: str | None) -> np.ndarray | None:
    """The fast path for plain numbers, which Arrow converts without a Python loop. None if it does not apply."""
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


def _parse(cells: np.ndarray, table: Table, column: str, decimal: str | None, diagnostics: Diagnostics) -> np.ndarray:
    values = np.full(len(cells), np.nan)
    written = [_split(cell) for cell in cells]
    if decimal is None:
        decimal = _decide_mark([number.digits for number in written if number], table, column, diagnostics)
        pairs = ((cell, number) for cell, number in zip(cells, written, strict=True) if number)
        formatted = (pair for pair in pairs if not re.fullmatch(_PLAIN, pair[0]) or (decimal == "," and "." in pair[0]))
        if example := next(formatted, None):
            reading = f"{quoted(example[0])} in '{column}' as {example[1].value(decimal):.15g}"
            diagnostics.notes.append(f"Read {reading}, and the rest alike; --decimal names the decimal mark.")
    for place, (cell, number) in enumerate(zip(cells, written, strict=True)):
        if number:
            values[place] = number.value(decimal)
        elif _ACCOUNTING_ZERO.fullmatch(cell):
            values[place] = 0
        elif _INFINITY.fullmatch(cell):
            values[place] = -np.inf if cell.startswith("-") else np.inf
    return values


def _split(cell: str) -> _Written | None:
    if len(cell) > 64:
        return None
    if not cell.isascii():
        cell = normalized("NFKC", cell).translate(INVISIBLE).replace("−", "-").replace("–", "-")
    if not (match := _WRITTEN.fullmatch(_NO_CENTS.sub("00", cell) if "-" in cell else cell)):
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


def _decide_mark(digits: list[str], table: Table, column: str, diagnostics: Diagnostics) -> str:
    if mark := _vote(digits):
        return mark
    doubtful = [number for number in digits if not number.isdecimal()]
    if not doubtful:
        return "."
    cells = table.cells.head(200).select_dtypes([object, "string"]).to_numpy().ravel()
    others = [cell for cell in cells if isinstance(cell, str) and not isinstance(cell, TypedNumberText)]
    if mark := _vote(number.digits for cell in others if (number := _split(cell))):
        return mark
    # 998 beside 1.012 suggests thousands, but so could a careless mix of sizes: that is for the user to say.
    beside_hundreds = any(number.isdecimal() and len(number) == 3 for number in digits)
    # Semicolons, and dates such as 31.01.2024, come from where the comma is the decimal mark.
    is_continental = table.delimiter == ";" or any(map(_DOTTED_DATE.match, others))
    if "," in doubtful[0]:
        if not is_continental and (table.delimiter == "," or beside_hundreds):
            return "."
    elif (not is_continental or table.delimiter == ",") and (table.delimiter is None or not beside_hundreds):
        (diagnostics.warnings if is_continental else diagnostics.notes).append(
            f"Took the point of {quoted(doubtful[0])} in '{column}' as a decimal mark; --decimal , makes it thousands."
        )
        return "."
    raise InputError(
        f"In the column '{column}', {quoted(doubtful[0])} may have a decimal mark or a thousands separator. "
        "Name the decimal mark: --decimal . or --decimal ,"
    )
