"""Format counts, values and line numbers for messages."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

NAME_LENGTH = 100
"""The most characters that a message quotes of a key, an id or a setting, which the user must be able to find."""

_QUOTED = 40  # characters of any other value
_SHOWN = 5
# Control characters other than tab and line endings, and the bidirectional controls that reorder text in a terminal.
_CONTROLS = re.compile(r"(?!\r\n)[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with each terminal control character replaced by its Python escape."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_number(value: float | None) -> str:
    """A score to about four digits, or a dash for none."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}" if abs(value) >= 1 else f"{value:.4f}"


def format_amount(value: float) -> str:
    """A quantity to about three digits: 1,234 or 12.3 or 0.0123."""
    return f"{value:z,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def format_share(share: float) -> str:
    """A share in percent, to one decimal."""
    return f"{share:z,.1%}"


def flag(option: str) -> str:
    """The flag of an option: '--text-pair' for text_pair."""
    return f"--{option.replace('_', '-')}"


def shortened(text: str, most: int = _QUOTED) -> str:
    """`text`, or its start and three dots if it has more than `most` characters."""
    return text if len(text) <= most else f"{text[: most - 3]}..."


def quoted(value: object) -> str:
    """The start of a value's text, in quotes."""
    return brief(str(value))


def brief(value: object, most: int = _QUOTED) -> str:
    """The start of a value's `repr`, which also shows its type."""
    try:
        return repr(shortened(value, most)) if isinstance(value, str) else shortened(repr(value), most)
    except (RecursionError, ValueError):  # Python prints neither deep nesting nor thousands of digits
        return f"<a huge {type(value).__name__}>"


def some(names: Collection[str], limit: int = _SHOWN) -> str:
    """The first few names, and how many more there are."""
    return _first(names, len(names), limit)


def listed(values: Collection[object]) -> str:
    """The first few values, quoted."""
    return _first(map(quoted, values), len(values))


def at_lines(lines: Collection[int], values: Iterable[object] | None = None) -> str:
    """The first few line numbers, each with its value if given: "lines 3 ('x'), 9 ('y') and 4 more"."""
    shown: Iterable[str] = map(str, lines)
    if values is not None:
        shown = (f"{line} ({quoted(value)})" for line, value in zip(lines, values, strict=False))
    return f"line{'' if len(lines) == 1 else 's'} {_first(shown, len(lines))}"


def _first(texts: Iterable[str], total: int, limit: int = _SHOWN) -> str:
    shown = list(islice(texts, limit))
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")
