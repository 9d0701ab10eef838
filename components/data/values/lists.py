"""Cells that hold lists."""

import ast
import re
import warnings


def as_list(cell: object) -> list[object] | None:
    """The cell as a list, if it is one or Python or NumPy wrote one into a CSV. Otherwise None."""
    if isinstance(cell, list):
        return cell
    if not (isinstance(cell, str) and re.match(r"\[\s*(['\"\[({\d]|\]$)", cell) and cell.endswith("]")):
        return None
    try:
        if re.fullmatch(r"""\[(\s*('[^'\n]*+'|"[^"\n]*+"))++\s*\]""", cell):
            return [item[1:-1] for item in re.findall(r"""'[^']*'|"[^"]*\"""", cell)]
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None
