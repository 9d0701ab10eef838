"""Labels and names of series that were typed in more than one way."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import listed, quoted, some
from seqarena.components.base.unicode import normalized
from seqarena.components.data.tables.canonical import categorical_from_codes
from seqarena.components.data.tables.table import INVISIBLE, Diagnostics

_SHORT_WORDS = frozenset({"no", "ok", "up", "on", "ja", "si", "sí", "да", "n/a"})
# A spelling of a code is common, and so not a typo, with this share of the commonest one's rows, or with this many.
_COMMON_SHARE, _COMMON_ROWS = 0.05, 30


def usual_spellings(counts: Counter[str], known: Collection[str] = ()) -> dict[str, str]:
    """The spelling to use for each name: that among the `known` names, or else the commonest.

    Case tells short codes apart, as with `A` and `a`, if both are common. It never tells words apart.
    """
    settled: dict[str, list[str]] = defaultdict(list)
    for name in known:
        settled[folded(name)].append(name)
    cased: Counter[str] = Counter()
    for name, count in counts.items():
        cased[_tidied(name)] += count
    usual, given = {}, set(settled)
    for name, _ in sorted(counts.items(), key=lambda item: (-cased[_tidied(item[0])], -item[1])):
        spellings = settled[key := folded(name)]
        if same := [other for other in spellings if _codes(other) == _codes(name)]:
            usual[name] = name if name in same else same[0]
        elif spellings and (key in given or not _is_common(cased[_tidied(name)], cased[_tidied(spellings[0])])):
            usual[name] = spellings[0]
        else:
            spellings.append(name)
            usual[name] = name
    return usual


def series_names(names: pd.Categorical, diagnostics: Diagnostics, times: np.ndarray | None = None) -> pd.Categorical:
    """Give names their usual spelling, in NFC. Two spellings that have rows for the same time stay separate series."""
    names = categorical_from_codes(names.codes, [normalized("NFC", name) for name in names.categories])
    usual = {name: name for name in names.categories}
    if times is not None and len(set(map(folded, usual))) < len(usual):
        rows = pd.DataFrame({"name": names, "time": times}).dropna()
        merged = usual_spellings(Counter(rows["name"].value_counts(sort=False).to_dict()))
        rows = rows.drop_duplicates()
        rows["name"] = rows["name"].map(merged)
        clashing = set(rows.loc[rows.duplicated(), "name"])
        usual |= {name: spelling for name, spelling in merged.items() if spelling not in clashing}
    report_spellings(usual, "series", diagnostics)
    return categorical_from_codes(names.codes, list(usual.values()))


def report_spellings(usual: dict[str, str], noun: str, diagnostics: Diagnostics) -> None:
    """Warn of the names that were merged, and of those that look alike and were not."""
    if changes := [f"{quoted(old)} into {quoted(new)}" for old, new in usual.items() if old != new]:
        diagnostics.warnings.append(f"Merged {noun} that differ only in case or spacing: {some(changes)}.")
    groups = defaultdict(list)
    for name in dict.fromkeys(usual.values()):
        groups[folded(name).strip(".,;:!'\"。")].append(name)
    if alike := [name for group in groups.values() if len(group) > 1 for name in group]:
        diagnostics.warnings.append(
            f"The {noun} {listed(alike)} look alike but are kept apart. Mend them if that is wrong."
        )


def folded(name: str) -> str:
    """A key that is equal for names that differ only in case or spacing."""
    return _tidied(name).casefold()


def is_same_name(first: str, second: str) -> bool:
    """Whether they differ only in spacing, or in the case of words."""
    return folded(first) == folded(second) and _codes(first) == _codes(second)


def _tidied(name: str) -> str:
    return " ".join(normalized("NFKC", name).translate(INVISIBLE).split())


def _codes(name: str) -> list[str]:
    """The parts of a name such as store/item that have no word in them: no three letters running, or only as in AAA."""
    parts = [] if folded(name) in _SHORT_WORDS else _tidied(name).split("/")
    return [part for part in parts if all(len(set(run)) == 1 for run in re.findall(r"[^\W\d_]{3,}", part.casefold()))]


def _is_common(count: int, most: int) -> bool:
    return count >= min(max(2, _COMMON_SHARE * most), _COMMON_ROWS)
