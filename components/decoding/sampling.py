"""Greedy decoding and sampling: take the likeliest token at each step, or draw a random one."""

import random
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.state import DecodingState, Row
from seqarena.components.decoding.writer import Writer


def greedy_or_sample(writer: Writer, rows: Sequence[Row], options: Decoding) -> list[list[int]]:
    """Each row's new tokens."""
    outputs: list[list[int]] = [[] for _ in rows]
    for row, token in steps(writer, rows, options):
        outputs[row].append(token)
    return outputs


def steps(writer: Writer, rows: Sequence[Row], options: Decoding) -> Iterator[tuple[int, int]]:
    """Yield (row index, new token). A row with a longer prompt keeps reading it while the others already generate."""
    state = DecodingState(writer, rows)
    generators = [random.Random(options.seed) for _ in rows]
    written: list[list[int]] = [[] for _ in rows]
    ends = options.ends(writer.end)
    live = list(range(len(rows)))
    while True:
        writing = [state.length >= len(rows[i].prompt) for i in live]
        logits = state.logits
        for place, i in enumerate(live):
            if (processors := rows[i].processors) and writing[place]:
                logits[place] = processors([written[i]], logits[place, None])[0]
        if options.do_sample:
            # A row draws only when it generates, or the other rows' prompt lengths would change its random numbers.
            draws = [generators[i].random() if writes else 0.0 for i, writes in zip(live, writing, strict=True)]
            chosen = sample(logits, draws, options)
        else:
            chosen = logits.argmax(-1)

        places, tokens = [], []
        for place, (i, writes, token) in enumerate(zip(live, writing, chosen.tolist(), strict=True)):
            if writes and (token not in ends or options.rules):
                written[i].append(token)
                yield i, token
            if not writes or (token not in ends and len(written[i]) < rows[i].limit):
                places.append(place)
                tokens.append(token if writes else rows[i].prompt[state.length])
        if not places:
            return
        live = [live[place] for place in places]
        state.advance(places, tokens)


def sample(logits: Tensor, draws: Sequence[float], options: Decoding) -> Tensor:
    """[rows, vocabulary] -> [rows]: the token on which each row's uniform draw from [0, 1) falls."""
    size = logits.shape[1]
    if options.top_k is None and options.top_p == 1:
        ids = torch.arange(size, device=logits.device).expand_as(logits)
    else:
        logits, ids = logits.topk(min(options.top_k or size, size))
    # With the largest logit at zero, no temperature is small enough to overflow.
    chances = ((logits - logits.amax(-1, keepdim=True)).double() / options.temperature).softmax(-1)
    if options.top_p < 1:
        chances = chances.masked_fill(chances.cumsum(-1) - chances >= options.top_p, 0)
    edges = chances.cumsum(-1)
    points = edges.new_tensor(draws)[:, None] * edges[:, -1:]
    return ids.gather(1, torch.searchsorted(edges, points, right=True).clamp(max=ids.shape[1] - 1))[:, 0]
