"""Draw a token at random from a network's logits."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from seqarena.components.decoding.options import Decoding


def sample(logits: Tensor, draws: Sequence[float], options: Decoding) -> Tensor:
    """[rows, vocabulary] -> [rows]: the token on which each row's uniform draw from [0, 1) falls."""
    chances, ids = _candidates(logits, options)
    edges = chances.cumsum(-1)
    points = edges.new_tensor(draws)[:, None] * edges[:, -1:]
    return ids.gather(1, torch.searchsorted(edges, points, right=True).clamp(max=ids.shape[1] - 1))[:, 0]


def sample_stably(logits: Tensor, generators: Sequence[np.random.Generator], options: Decoding) -> Tensor:
    """As `sample`, by the Gumbel-max trick, with noise for every token from each row's generator.

    Logits are rounded differently in batches of different shapes. That shifts all the edges of `sample`, and thousands
    of tokens are narrower than the shift. Here it matters only if the best two tokens tie.
    """
    chances, ids = _candidates(logits, options)
    noise = torch.from_numpy(np.stack([generator.standard_exponential(logits.shape[1]) for generator in generators]))
    return ids.gather(1, (chances / noise.to(ids.device).gather(1, ids)).argmax(-1, keepdim=True))[:, 0]


def _candidates(logits: Tensor, options: Decoding) -> tuple[Tensor, Tensor]:
    """The [rows, candidates] weights and ids of the tokens that may be drawn."""
    size = logits.shape[1]
    if options.top_k:
        logits, ids = logits.topk(min(options.top_k, size))
    else:
        ids = torch.arange(size, device=logits.device).expand_as(logits)
    # With the largest logit at zero, no temperature is small enough to overflow.
    chances = ((logits - logits.amax(-1, keepdim=True)).double() / options.temperature).softmax(-1)
    if options.top_p == 1:
        return chances, ids
    if not options.top_k:
        # The tokens below this bound add up to less than 1 - top_p, so they need not be sorted.
        likely = int((chances >= (1 - options.top_p) / size).sum(-1).max())
        ids = logits.topk(max(likely, 1)).indices
        chances = chances.gather(1, ids)
    return chances.masked_fill(chances.cumsum(-1) - chances >= options.top_p, 0), ids
