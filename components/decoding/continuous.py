"""Continuous batching: an output joins the others between two steps, and leaves when it is done.

Transformers has this too, but only for its own causal models, with a thread, a sampler and an attention kernel of its
own. Here a new prompt is read by itself, and its cache is then merged into that of the outputs under way.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from seqarena.components.decoding.group import Draft, Group
from seqarena.components.decoding.state import Row, begin
from seqarena.components.decoding.writer import Cache, Writer

_CHUNK = 256  # tokens of one prompt that are read in a step, so that a long one does not stall the others
_STEP_TOKENS = 512  # no further prompt is begun in a step that reads this many
_FREE_PADDING = 2048  # positions; a group may have this much more padding than content
_TOLERANCE = 1e-4


class ContinuousBatch:
    """The groups of one writer's drafts. Usually all end up in one; where they cannot, the groups take turns."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._groups: list[Group] = []
        self._merges: bool | None = None

    @torch.no_grad()
    def step(self, drafts: Sequence[Draft]) -> None:
        """Advance these unfinished `drafts`, and forget all others. A failure becomes the `error` of its group's."""
        live = set(drafts)
        for group in self._groups:
            group.keep([draft for draft in group.drafts if draft in live and draft.cached])
        self._groups = [group for group in self._groups if group.drafts]
        self._merge_groups()
        self._groups += self._new_groups([draft for draft in drafts if not draft.cached])
        for group in self._groups:
            first = group.drafts[0]
            try:
                group.step(_CHUNK if first.unread > _CHUNK and self._can_share(first) else None)
            except Exception as error:
                for draft in group.drafts:
                    draft.error = error

    def _new_groups(self, waiting: Sequence[Draft]) -> list[Group]:
        """Begin as many as one step has room for, oldest first. Prompts of one length are read together."""
        room = _STEP_TOKENS - sum(min(draft.unread, _CHUNK) for group in self._groups for draft in group.drafts)
        alike: dict[object, list[Draft]] = defaultdict(list)
        for draft in waiting:
            if room <= 0:
                break
            room -= min(draft.unread, _CHUNK) + len(draft.row.source or ())
            alike[draft if _must_be_alone(draft) else draft.unread].append(draft)
        return [Group(self._writer, drafts) for drafts in alike.values()]

    def _merge_groups(self) -> None:
        # Until its second token, a writer that does not read its start token has nothing to merge.
        writing = [group for group in self._groups if all(one.unread == 1 < one.cached for one in group.drafts)]
        if len(writing) < 2:
            return
        for similar in _of_similar_lengths([group for group in writing if self._can_share(group.drafts[0])]):
            if len(similar) > 1:
                self._groups = [Group.merge(similar), *(group for group in self._groups if group not in similar)]

    def _can_share(self, draft: Draft) -> bool:
        if _must_be_alone(draft):
            return False
        if self._merges is None:
            self._merges = merges_correctly(self._writer, with_source=draft.row.source is not None)
        return self._merges


@torch.no_grad()
def merges_correctly(writer: Writer, *, with_source: bool) -> bool:
    """Whether prompts that are read in parts, and then merged, give the logits that they give alone.

    It is tried, since a writer may be any of Transformers' architectures or another package's network. Some take a
    token's position from the length of the cache, and some keep a state that cannot be padded.
    """
    device = next(writer.parameters()).device
    rows = [
        Row([writer.start, 3, 4, 5], [3, 4, 5, 6, 7] if with_source else None, 1),
        Row([writer.start, 9, 8, 7, 6, 5, 4, 3, 9], [8, 9] if with_source else None, 1),
    ]

    def read(tokens: list[int], cache: Cache) -> tuple[Tensor, Cache]:
        return writer.step(torch.tensor([tokens], device=device), cache)

    try:
        expected = torch.cat([read(row.prompt, begin(writer, [row]))[0] for row in rows])
        caches = [read(row.prompt[2:-1], read(row.prompt[:2], begin(writer, [row]))[1])[1] for row in rows]
        found, _ = writer.step(torch.tensor([row.prompt[-1:] for row in rows], device=device), writer.merge(caches))
    except Exception:  # each architecture objects in its own way
        return False
    return bool((found - expected).abs().max() <= _TOLERANCE * expected.abs().max())


def _must_be_alone(draft: Draft) -> bool:
    """Whether its seed promises a text that the rounding errors of a batch could change."""
    return draft.options.do_sample and draft.options.seed is not None and draft.noise is None


def _of_similar_lengths(groups: Sequence[Group]) -> Iterator[list[Group]]:
    """Partition `groups`, so that no part wastes much memory and time on padding its rows to the longest."""
    lengths = {group: [draft.cached + len(draft.row.source or ()) for draft in group.drafts] for group in groups}
    part: list[Group] = []
    for group in sorted(groups, key=lambda group: max(lengths[group])):
        rows = [length for member in [*part, group] for length in lengths[member]]
        if part and len(rows) * max(rows) > 2 * sum(rows) + _FREE_PADDING:
            yield part
            part = []
        part.append(group)
    yield part
