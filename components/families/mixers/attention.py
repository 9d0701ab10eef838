"""Multi-head self-attention, over the whole sequence or a sliding window."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqarena.components.families.mixers.cache import DecoderCache

_PREFERENCE = 4.0  # in logits: a head starts with most of its weight on one neighbour, and can unlearn that


class RelativeBias(nn.Module):
    """What each head adds to its scores for a key at a given offset from the query, up to `reach` either way.

    On little data, attention does not discover word order by itself. So each head starts out favouring one offset,
    and the last two start with no preference.
    """

    def __init__(self, heads: int, reach: int) -> None:
        super().__init__()
        self.heads, self.reach = heads, reach
        table = torch.zeros(heads, 2 * reach + 1)
        nearest = [side * distance for distance in range(1, reach) for side in (-1, 1)]
        for head, offset in enumerate(nearest[: max(heads - 2, 0)]):
            table[head, reach + offset] = _PREFERENCE
        self.table = nn.Parameter(table)

    def forward(self, offsets: Tensor) -> Tensor:
        """[queries, keys] -> [heads, queries, keys]"""
        # Not by indexing, whose backward pass on a GPU adds up each offset's thousands of gradients one by one.
        columns = (offsets.clamp(-self.reach, self.reach) + self.reach).flatten().expand(self.heads, -1)
        return self.table.gather(1, columns).view(self.heads, offsets.shape[0], offsets.shape[1])


class Attention(nn.Module):
    """Self-attention. With a `window`, a position sees that many others on each side, or before it if `causal`."""

    def __init__(self, width: int, heads: int, window: int | None, *, causal: bool, relative_bias: int = 0) -> None:
        super().__init__()
        self.heads, self.window, self.causal = heads, window, causal
        self.bias = RelativeBias(heads, relative_bias) if relative_bias else None
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.project_in(x).unflatten(2, (3, self.heads, -1)).unbind(2)  # each [batch, time, heads, size]
        if self.window is not None and self.window < x.shape[1] - 1:
            mixed = _attend_nearby(q, k, v, mask, self.window, self.causal, self.bias)
        elif self.bias is not None:
            offset = (steps := torch.arange(x.shape[1], device=x.device)) - steps[:, None]  # [queries, keys]
            mixed = _attend(q, k, v, (offset <= 0)[None] if self.causal else mask[:, None, :], self.bias(offset))
        else:
            # Padding comes last, so the causal mask hides it already.
            mixed = _attend(q, k, v, None if self.causal else mask[:, None, :], causal=self.causal)
        out: Tensor = self.project_out(mixed.flatten(2))
        return out

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        parts = self.project_in(x).unflatten(2, (3, self.heads, -1))
        length = past.length + x.shape[1]
        k, v = past.extend(self, parts[:, :, 1:], min(self.window or length, length)).unbind(2)
        allowed, bias = self._mask_and_bias(x.shape[1], k.shape[1], x.device)
        allowed = allowed[None]
        if past.padding is not None:
            allowed = allowed & (
                torch.arange(length - k.shape[1], length, device=x.device) >= past.padding[:, None, None]
            )
        out: Tensor = self.project_out(_attend(parts[:, :, 0], k, v, allowed, bias).flatten(2))
        return out

    def weights(self, x: Tensor, mask: Tensor) -> Tensor:
        """The attention weights that `forward` uses: [batch, heads, queries, keys]."""
        q, k, _ = self.project_in(x).unflatten(2, (3, self.heads, -1)).transpose(1, 3).unbind(2)
        allowed, bias = self._mask_and_bias(x.shape[1], x.shape[1], x.device)
        scores: Tensor = q @ k.mT * q.shape[-1] ** -0.5 + (0 if bias is None else bias)
        return scores.masked_fill(~(allowed & mask[:, None, None]), -torch.inf).softmax(-1)

    def _mask_and_bias(self, queries: int, keys: int, device: torch.device) -> tuple[Tensor, Tensor | None]:
        """Which keys the last `queries` positions may see, [queries, keys], and each head's bias for them."""
        offset = (steps := torch.arange(keys, device=device)) - steps[-queries:, None]
        reach = keys if self.window is None else self.window
        allowed = (offset >= -reach) & (offset <= (0 if self.causal else reach))
        return allowed, None if self.bias is None else self.bias(offset)


def _attend(
    q: Tensor, k: Tensor, v: Tensor, allowed: Tensor | None, bias: Tensor | None = None, *, causal: bool = False
) -> Tensor:
    """Three of [batch, time, heads, size] and [batch, queries or 1, keys] -> [batch, time, heads, size]."""
    # No attention dropout: it would rule out the fused CPU kernel, whose memory use is linear in the length.
    q, k, v = (part.transpose(1, 2) for part in (q, k, v))
    allowed = None if allowed is None else allowed[:, None]
    if allowed is not None and bias is not None:
        allowed = torch.where(allowed, bias.to(q.dtype), -torch.inf)
    return F.scaled_dot_product_attention(q, k, v, allowed, is_causal=causal).transpose(1, 2)


def _attend_nearby(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, window: int, causal: bool, bias: RelativeBias | None
) -> Tensor:
    """Sliding-window attention in chunks of `window` queries. Each needs only its own and adjacent chunks' keys."""
    batch, time = mask.shape
    filler = -time % window
    ahead = 0 if causal else window

    def chunks(x: Tensor, before: int, after: int) -> Tensor:
        """[batch, time, ...] -> [batch * chunks, before + window + after, ...]"""
        x = F.pad(x, (0, 0) * (x.ndim - 2) + (before, filler + after))
        return x.unfold(1, before + window + after, window).movedim(-1, 2).flatten(0, 1)

    queries = torch.arange(window, device=q.device)[:, None]
    offset = torch.arange(-window, window + ahead, device=q.device) - queries  # [queries, keys]
    in_reach = (offset >= -window) & (offset <= ahead)
    # A padded query may have no real key in reach; seeing itself keeps its softmax finite.
    allowed = (in_reach & chunks(mask, window, ahead)[:, None, :]) | (offset == 0)
    q_chunks, k_chunks, v_chunks = chunks(q, 0, 0), chunks(k, window, ahead), chunks(v, window, ahead)
    mixed = _attend(q_chunks, k_chunks, v_chunks, allowed, None if bias is None else bias(offset))
    return mixed.reshape(batch, -1, *q.shape[2:])[:, :time]
