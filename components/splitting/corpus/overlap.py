"""Which lines and passages of a running text are also in another."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.splitting.corpus.cutting import blocks
from seqarena.components.splitting.near_copies import bare_words, near_copy_groups

_BATCH_CHARACTERS = 2**22  # at least; comparing takes many times a text's own memory
_RUN = 200  # characters other than spaces and punctuation; a shared run of twice as many is always found
_CHANCE = 20  # characters by which a shared run may reach into a neighbour that merely begins or ends alike
# A recurring line, such as a speaker's name or a heading, is no leak. A longer one must recur more often to count.
_RECURRING_LINES = ((20, 3), (60, 10))  # the most characters, and the fewest occurrences
_FREQUENT_SHARE, _FREQUENT_COUNT = 0.01, 10  # a line of any length is frequent if it reaches this share and count


def unseen_text(rows: pd.DataFrame, seen: Sequence[pd.DataFrame], *, keep_frequent: bool = False) -> pd.DataFrame:
    """A corpus without the lines that have a near copy in any of the `seen` ones, and the long runs that they share.

    Lines catch a shuffled copy, and runs catch one that was wrapped or cut differently. `keep_frequent` is for
    training text: it spares the lines that make up much of the corpus, without which there is nothing to learn.
    """
    size = max(_BATCH_CHARACTERS, sum(len(line) for other in seen for line in other["text"]))
    batches = rows.groupby(np.cumsum(list(map(len, rows["text"])), dtype=np.int64) // size)
    return pd.concat([_unseen(batch, seen, keep_frequent) for _, batch in batches] or [rows], ignore_index=True)


def _unseen(rows: pd.DataFrame, seen: Sequence[pd.DataFrame], keep_frequent: bool) -> pd.DataFrame:
    lines = [*rows["text"], *(line for other in seen for line in other["text"])]
    # Compare in pieces, so that a very long line is not dropped whole because its beginning matches.
    pieces = [(row, line[start:end]) for row, line in enumerate(lines) for start, end in blocks(line, _RUN)]
    owners, texts = np.array([row for row, _ in pieces], dtype=np.int64), [text for _, text in pieces]
    bare, own = [bare_words(text).replace(" ", "") for text in texts], int(np.searchsorted(owners, len(rows)))
    if keep_frequent:
        counts, frequent = Counter(bare), max(_FREQUENT_SHARE * len(bare), _FREQUENT_COUNT)
        bare = [text if counts[text] < frequent else "" for text in bare]

    has_words = np.bincount(owners, weights=list(map(len, bare)), minlength=len(lines)) > 0
    known = _copied_lines(lines, len(rows), has_words)[owners[:own]] | _in_shared_runs(bare[:own], "".join(bare[own:]))
    # A blank line goes with the passage around it.
    decided = pd.Series(known, dtype=np.float64).where(np.array(list(map(bool, bare[:own])), dtype=np.bool_))
    known = np.fmin(decided.ffill().to_numpy(), decided.bfill().to_numpy()) == 1
    kept = pd.Series(texts[:own], index=owners[:own], dtype=object)[~known].groupby(level=0).sum()
    return rows.iloc[kept.index].assign(text=kept.to_numpy())


def _copied_lines(lines: Sequence[str], own: int, has_words: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the first `own` lines have a near copy among the others. Only one that `has_words` is compared."""
    group = np.full(len(lines), -1)
    group[has_words] = near_copy_groups((line,) for line in compress(lines, has_words))
    copied = has_words[:own] & np.isin(group[:own], group[own:])
    counts = Counter(map(str.strip, lines))
    for row in np.flatnonzero(copied).tolist():
        line = lines[row].strip()
        copied[row] = not any(len(line) <= longest and counts[line] >= fewest for longest, fewest in _RECURRING_LINES)
    return copied


def _in_shared_runs(pieces: Sequence[str], seen: str) -> NDArray[np.bool_]:
    text = "".join(pieces)
    # The longer text is cut into tiles, and the shorter is tried at every offset.
    step, seen_step = (1, _RUN) if len(text) <= len(seen) else (_RUN, 1)
    runs = {hash(seen[at : at + _RUN]): at for at in range(0, len(seen) - _RUN + 1, seen_step)}
    shared = np.zeros(len(text), dtype=np.bool_)
    for start in range(0, len(text) - _RUN + 1, step):
        if (at := runs.get(hash(text[start : start + _RUN]))) is not None:
            before = _common_length(text[max(start - _RUN, 0) : start][::-1], seen[max(at - _RUN, 0) : at][::-1])
            after = _common_length(text[start : start + 2 * _RUN], seen[at : at + 2 * _RUN])
            shared[start - before : start + after] = True
    edges = np.cumsum([0, *map(len, pieces)])
    return np.array([np.count_nonzero(shared[a:b]) > min((b - a) / 2, _CHANCE) for a, b in pairwise(edges)], np.bool_)


def _common_length(one: str, other: str) -> int:
    """Return the length of the common prefix."""
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
