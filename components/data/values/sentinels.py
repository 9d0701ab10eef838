"""Numbers such as -9999 that instruments and agencies write where there is no value."""

import numpy as np
import pandas as pd

_NINES = [
    *(10.0**digits - 1 for digits in range(2, 11)),
    *(float(f"{'9' * whole}.{'9' * places}") for whole in range(2, 7) for places in range(1, 8 - whole)),
]
_OTHERS = [-9998.0, -8888.0, -7777.0, -6999.0, -999.25, -32767.0, -32768.0, 32767.0, 65535.0]
# The fill values of netCDF, climate models and rasters.
_FILLS = [9.96921e36, 1e20, 1e30, 3.4e38, 3.40282e38, 3.402823e38, 3.4028235e38]
_CODES = [*_NINES, *_FILLS, *(-code for code in _NINES + _FILLS), *_OTHERS]
_STATISTICS = ["min", "max", "count", "nunique"]
_SMALLEST = 99
_FEWEST_IN_A_SERIES = 10
_MEASUREMENTS = 20  # distinct values; a price list has fewer


def _single(code: float) -> float:
    """Parquet files and DataFrames often hold single precision, in which -99.9 is -99.90000153."""
    return float(np.float32(code)) if abs(code) < 1e4 or abs(code) in _FILLS else code


_WRITTEN = {_single(code): code for code in _CODES} | {code: code for code in _CODES}


def matches(values: np.ndarray, code: float) -> np.ndarray:
    return np.asarray((values == code) | (values == _single(code)))


def find_sentinels(values: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Return a mask of the sentinel values, and the codes that are sentinels throughout the column.

    `series` numbers each value's series. Where series differ in scale, 999.9 may be far outside only some of them.
    """
    marked, throughout = np.zeros(len(values), dtype=bool), []
    # Given anything but an array, pandas would make a Python object of every value.
    is_code = pd.Series(values, copy=False).isin(np.array(list(_WRITTEN))).to_numpy()
    if not is_code.any():
        return marked, []
    distinct = pd.Series(np.unique(values[~is_code])).dropna()
    whole = pd.DataFrame({"min": [distinct.min()], "max": distinct.max(), "nunique": len(distinct)})
    # Only the series that hold a code need statistics of their own, which take much memory.
    affected = np.isin(series, series[is_code])
    each = pd.Series(values[affected]).mask(is_code[affected]).groupby(series[affected]).agg(_STATISTICS)
    for code in sorted({_WRITTEN[value] for value in np.unique(values[is_code])}):
        found = matches(values, code)
        counts = pd.Series(found[affected]).groupby(series[affected]).sum()
        is_far = _is_far_outside(code, counts, each) & (each["count"] >= _FEWEST_IN_A_SERIES) & (abs(code) > _SMALLEST)
        # An item that always costs 999 is not a missing value, even among cheaper items.
        is_mixed = (counts < each["count"]) | (counts == 0) | (code < 0)
        if is_mixed.all() and _is_far_outside(code, pd.Series([found.sum()]), whole).all():
            throughout.append(code)
            marked |= found
        else:
            marked |= found & np.isin(series, each.index[is_far & is_mixed])
    return marked, throughout


def _is_far_outside(code: float, counts: pd.Series, others: pd.DataFrame) -> pd.Series:
    """Whether `code` is an outlier in each group. Real spikes go up, so a positive code needs more evidence."""
    low, high = others["min"], others["max"]
    if code < 0:
        is_no_accident = (low - code > high - low) | (counts > 1) | (code < -999)
        return ~(low <= code / 2) & is_no_accident
    recurs = (counts > 2) & (others["nunique"] > _MEASUREMENTS)
    size = np.maximum(high, -low)
    return ((size < code / 5) & (code >= 999)) | ((size < code / 2) & recurs)
