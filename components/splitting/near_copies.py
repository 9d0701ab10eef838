"""Grouping texts that are copies of one another but for case, punctuation or a few words.

Candidates come from prefix filtering: texts that differ in a few words must share several of their rarest ones. Each
text is compared with a bounded number of candidates, so the work is that of sorting the words.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from seqarena.components.base.unicode import normalized
from seqarena.components.data.values.words import UNSPACED
from seqarena.components.evaluation.counts import Floats, Ints

_EDGE = "|"  # delimits each text of a row; as it counts as punctuation, no word equals it
_KEY_WORDS = 4  # the fewest words that near copies share, including `_EDGE`
_EDITS, _MOST_EDITS = 2, 4  # a word of Chinese is about two characters, and each character counts as a word
_NEIGHBOURS = 5  # how many of the texts with the same key a text is compared with
_DISTANCES = (0.45, 0.25, 0.1, 0.0)  # the greatest for near copies, then stricter limits within a template
_EVIDENCE = 1.5  # shared information counts as evidence from this multiple of log(number of texts)
# If all words are common, it is also evidence to share this many words and this share of the median information.
_MANY_WORDS, _MOST_OF_A_TEXT = 6, 0.6
_VARIANTS_SHARE = 0.02  # of all texts: up to this many variants of one original stay in one group
_SMALL_GROUP, _LARGEST_SHARE = 12, 0.1  # bounds on a group's size limit: a count of texts, and a share of all
_WORDS_AT_ONCE = 2**20
_MIX = np.int64(0x2545F4914F6CDD1D)
_LOOSE_SPACE = re.compile(r" (?:(?!\d)|(?<!\d ))")


class _Spacing(dict[int, str]):
    """A `str.translate` table. Punctuation becomes a space; a symbol or unspaced-script character becomes a word."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if kind[0] == "P" or kind in ("Cc", "Cs") or character in "|~^`":
            self[code] = " "
        elif kind[0] == "S" or re.match(f"[{UNSPACED}]", character):
            self[code] = f" {character} "
        else:
            self[code] = "" if kind == "Cf" else character
        return self[code]


_SPACING = _Spacing()


def bare_words(text: str) -> str:
    """Return the words in lower case, joined by spaces. A text of only punctuation keeps that punctuation."""
    folded = normalized("NFKC", text).casefold()
    return " ".join(folded.translate(_SPACING).split() or folded.encode(errors="replace").decode().split())


def near_copy_groups(rows: Iterable[Sequence[str]]) -> Ints:
    """Return a group id for each row, shared with its near copies. A row is one text, or several in any order.

    The groups do not depend on the order of the rows.
    """
    normalised = [f"{_EDGE} {f' {_EDGE} '.join(sorted(map(bare_words, row)))} {_EDGE}" for row in rows]
    if not normalised:
        return np.zeros(0, dtype=np.int64)
    form_of_row, distinct = pd.factorize(np.array(normalised, dtype=object), sort=True)
    # "e-mail" is "email", but "1.5" is not "15".
    text_of_form, _ = pd.factorize(np.array([_LOOSE_SPACE.sub("", one) for one in distinct], dtype=object))
    texts = _Texts(distinct[np.unique(text_of_form, return_index=True)[1]])
    group: Ints = _groups(*texts.links(), texts.lengths)[text_of_form[form_of_row]]
    return group


def components(count: int, first: Ints, second: Ints) -> Ints:
    """The connected component of each of `count` nodes, where each of `first` is linked to its `second`."""
    from scipy.sparse.csgraph import connected_components  # slow to import, and serving never needs it

    graph = coo_array((np.ones(len(first), dtype=np.bool_), (first, second)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def _groups(first: Ints, second: Ints, distance: Floats, lengths: Ints) -> Ints:
    """Linked texts form a group. One that is too large to be copies is a template, and keeps only its closer links.

    The longer a text is, the more variants it takes to show that it is a template. It takes more again if nearly all
    are close copies of one original, rather than a chain of texts that each resemble the next.
    """
    count = len(lengths)
    largest = np.minimum(np.maximum(lengths**2 / 4, _SMALL_GROUP), max(_LARGEST_SHARE * count, 2))
    kept, close = np.ones(len(first), dtype=np.bool_), distance <= _DISTANCES[1]
    for limit in (*_DISTANCES[1:], -1.0):
        group = components(count, first[kept], second[kept])
        size, most_links = np.bincount(group), np.zeros(group.max() + 1, dtype=np.int64)
        ends = np.r_[first[close & kept], second[close & kept]]
        np.maximum.at(most_links, group, np.bincount(ends, minlength=count))
        are_variants = (most_links >= 0.9 * (size - 1)) & (size <= _VARIANTS_SHARE * count)
        is_large = size**2 > np.bincount(group, weights=largest)  # against its texts' mean limit
        is_template = is_large & ~are_variants
        kept &= ~is_template[group[first]] | (distance <= limit)
    return components(count, first[kept], second[kept])


class _Texts:
    """Distinct texts as sparse matrices of their words, rarest first, and of their bigrams."""

    def __init__(self, normalised: NDArray[np.object_]) -> None:
        ids, edges, unspaced = _word_ids(normalised)
        pa.default_memory_pool().release_unused()  # Arrow would keep the memory of the words for itself
        count = len(normalised)
        # Every text ends with `_EDGE`, which is left out here. The one at its start is always shared.
        inner, starts = np.delete(np.arange(len(ids), dtype=np.int32), edges[1:] - 1), edges - np.arange(count + 1)
        self.lengths: Ints = np.diff(starts) - 1
        self.allowed_edits = _allowed_edits(self.lengths, unspaced)
        self.bigrams = _bags(((ids[inner] * _MIX + ids[inner + 1]) * _MIX >> 33 & 2**30 - 1), starts)
        self.bigrams.sum_duplicates()

        # Each repeat of a word in a text counts as a different word, so that a text is a set.
        words, place = _bags(ids[inner], starts).indices, np.arange(len(inner), dtype=np.int32)
        is_first = np.diff(words, prepend=-1) != 0
        is_first[starts[:-1]] = True
        words, _ = pd.factorize((place - np.maximum.accumulate(place * is_first)).astype(np.int64) << 32 | words)
        frequency = np.bincount(words)
        by_rarity = np.argsort(frequency, kind="stable")
        self.words = _bags(np.argsort(by_rarity)[words], starts)
        self.frequency = frequency[by_rarity]
        self.is_rare = self.frequency <= _SMALL_GROUP
        self.idf = np.log((count + 1) / self.frequency)
        self.information = self.words @ self.idf
        self.usual_information = np.median(self.information)

    def links(self) -> tuple[Ints, Ints, Floats]:
        """The pairs of near copies, and the distance within each."""
        count = len(self.lengths)
        pairs = pd.unique(np.concatenate([pd.unique(a * count + b) for a, b in self._candidates()]))
        first, second = np.divmod(pairs, count)
        cost = np.cumsum(self.lengths[first] + self.lengths[second]) // _WORDS_AT_ONCE
        batches = np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(cost)) + 1)
        distance = np.concatenate([self._distance(first[batch], second[batch]) for batch in batches])
        near = distance <= _DISTANCES[0]
        return first[near], second[near], distance[near]

    def _distance(self, first: Ints, second: Ints) -> Floats:
        """Return the share of one text's IDF-weighted words that the other lacks, in whichever direction is less.

        It is small where a word was added or a common one changed, and large where a template's slots were filled
        differently. It is infinite if too many words differ, or if their order does.
        """
        shared, longer = self.words[first].minimum(self.words[second]), np.maximum(*self.lengths[[first, second]])
        information, shared_words = shared @ self.idf, shared.sum(axis=1) - 1
        distance = 1 - information / np.minimum(*self.information[[first, second]])
        allowed = np.maximum(*self.allowed_edits[[first, second]])
        # A short text of common words is within two edits of many others by chance, so it is allowed fewer.
        is_distinctive = (information >= _EVIDENCE * np.log(len(self.lengths))) | (shared @ self.is_rare > 0)
        is_distinctive |= (shared_words >= _MANY_WORDS) & (information >= _MOST_OF_A_TEXT * self.usual_information)
        allowed = np.where(is_distinctive, allowed, np.clip(longer // 5, 1, allowed))
        near = (longer - shared_words <= allowed) & (distance <= _DISTANCES[0])
        in_order = self.bigrams[first[near]].minimum(self.bigrams[second[near]]).sum(axis=1)
        near[near] = (longer[near] + 1 - in_order) <= 2 * allowed[near]  # an edit breaks two bigrams
        return np.where(near, distance.round(6), np.inf)

    def _candidates(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield candidate pairs: each text with a few others that share `_KEY_WORDS` of its rarest words."""
        width = _KEY_WORDS + _MOST_EDITS
        prefix = np.minimum(_KEY_WORDS + self.allowed_edits, self.lengths + 1)
        rarest = self.words.indices.take(self.words.indptr[:-1, None] + np.arange(width), mode="clip")
        usable = (np.arange(width) < prefix[:, None]) & (self.frequency[rarest] > 1)
        order = np.lexsort(np.where(usable, rarest, -1).T[::-1])  # so that the neighbours under a key are alike
        rarest, usable = rarest[order], usable[order]
        bits = len(order).bit_length()

        def entries_for(chosen: list[int]) -> Ints:
            """The key is in the high bits and the text in the low ones, so that one sort orders both."""
            owners = np.flatnonzero(usable[:, chosen].all(axis=1))
            keys: Ints = rarest[:, chosen][owners] @ np.cumprod(np.full(_KEY_WORDS, _MIX))
            return keys >> bits << bits | owners

        entries = np.concatenate([entries_for(list(chosen)) for chosen in combinations(range(width), _KEY_WORDS)])
        entries.sort()
        repeats = np.flatnonzero((entries[1:] ^ entries[:-1]) >> bits == 0)
        is_shared = np.zeros(len(entries), dtype=np.bool_)
        is_shared[repeats] = is_shared[repeats + 1] = True
        entries = entries[is_shared]
        key, text = entries >> bits, order[entries & (1 << bits) - 1]
        for step in range(1, _NEIGHBOURS + 1):
            same = key[step:] == key[:-step]
            yield text[:-step][same], text[step:][same]
        # The last under a key has the commonest words, and so is the likeliest original of many variants.
        last = text[np.searchsorted(key, key, side="right") - 1]
        yield text[text != last], last[text != last]


def _word_ids(texts: NDArray[np.object_]) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.bool_]]:
    """An id for each word of all `texts`, the offsets of the texts among them, and which have an unspaced script."""
    column = pa.array(texts, pa.large_string())
    split = pc.split_pattern(column, " ")
    unspaced = pc.match_substring_regex(column, f"[{UNSPACED}]").to_numpy(zero_copy_only=False)
    return np.array(split.flatten().dictionary_encode().indices), np.array(split.offsets), unspaced


def _allowed_edits(words: Ints, unspaced: NDArray[np.bool_]) -> Ints:
    """Allow two edits, up to about a third of a text, and more in a long one. Only `_MOST_EDITS` are surely found."""
    usual = np.where(unspaced, _MOST_EDITS, np.clip(words // 5, _EDITS, _MOST_EDITS))
    return np.maximum(np.minimum(usual, (words + 1) // 3), words // 10)


def _bags(ids: NDArray[np.integer], starts: Ints) -> csr_array:
    """Build a sparse matrix with a row for each slice of `ids` between `starts`, its indices sorted."""
    shape = len(starts) - 1, int(ids.max()) + 1
    bags = csr_array((np.ones(len(ids), dtype=np.int32), ids.astype(np.int32), starts.astype(np.int32)), shape=shape)
    bags.sort_indices()
    return bags
