"""Cells that hold lists."""

import ast
import re
import warnings

# These are escaped, because outside quotes Python would normalise one as a name, in quadratic time.
_NON_ASCII_RUN = re.compile(r"(?<!\\)[^\0-\x7f]{32,}")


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
            value = ast.literal_eval(_NON_ASCII_RUN.sub(lambda run: ascii(run[0])[1:-1], cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None
