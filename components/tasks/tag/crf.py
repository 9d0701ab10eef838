"""A linear-chain conditional random field over IOB2 tags."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_FLOOR = -300.0  # the lowest score relative to its position's best, so that two multiplied still fit in float64
_MOST_TRANSITIONS = 2**24  # that a step of Viterbi's algorithm scores at once, over all its sequences


class Crf(nn.Module):
    """Scores whole paths of tags. A path on which I-X follows anything but B-X or I-X has probability 0.

    `emissions` are [batch, time, tags] and `mask` is [batch, time], True on data, padded on the right.
    With `learn` off, all legal transitions score the same, which still makes `decode` return valid IOB2.
    """

    may_start: Tensor
    may_follow: Tensor

    def __init__(self, tags: Sequence[str], *, learn: bool = True) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.zeros(len(tags)), requires_grad=learn)
        self.end = nn.Parameter(torch.zeros(len(tags)), requires_grad=learn)
        self.transitions = nn.Parameter(torch.zeros(len(tags), len(tags)), requires_grad=learn)  # [from, to]
        may_follow = [[not to.startswith("I-") or to[2:] == tag[2:] for to in tags] for tag in tags]
        self.register_buffer("may_start", torch.tensor([not tag.startswith("I-") for tag in tags]), persistent=False)
        self.register_buffer("may_follow", torch.tensor(may_follow), persistent=False)

    def log_likelihood(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Return the [batch] log-likelihoods of the paths in `tags`, which must be legal and not empty."""
        last = mask.sum(1) - 1
        rows = torch.arange(len(tags), device=tags.device)
        emissions = emissions.double()
        emissions = (emissions - emissions.detach().amax(2, keepdim=True)).clamp(min=_FLOOR)
        path = (emissions.gather(2, tags[..., None])[..., 0] * mask).sum(1)
        path = path + (self.transitions[tags[:, :-1], tags[:, 1:]] * mask[:, 1:]).sum(1)
        path = path + self.start[tags[:, 0]] + self.end[tags[rows, last]]

        # The forward algorithm on rescaled probabilities: a step is one matrix product, where logarithms would need
        # a [batch, tags, tags] logsumexp.
        transitions = self.transitions.double().exp() * self.may_follow
        prior = self.start.double().exp() * self.may_start
        alphas, scales = [], []
        for potentials in emissions.exp().unbind(1):
            alpha = prior * potentials
            scales.append(alpha.sum(1, keepdim=True))
            alphas.append(alpha / scales[-1])
            prior = alphas[-1] @ transitions
        ending = (torch.stack(alphas, 1)[rows, last] * self.end.double().exp()).sum(1)
        return (path - (torch.cat(scales, 1).log() * mask).sum(1) - ending.log()).float()

    @torch.no_grad()
    def decode(self, emissions: Tensor, mask: Tensor) -> list[list[int]]:
        """The best path of each sequence, by Viterbi's algorithm."""
        incoming = self.transitions.masked_fill(~self.may_follow, -torch.inf).T.contiguous()  # [to, from]
        best = [self.start.masked_fill(~self.may_start, -torch.inf) + emissions[:, 0]]
        rows = max(_MOST_TRANSITIONS // incoming.numel(), 1)
        for emission in emissions[:, 1:].unbind(1):
            reached = torch.cat([(part[:, None] + incoming).amax(2) for part in best[-1].split(rows)]) + emission
            best.append(reached - reached.amax(1, keepdim=True))  # keeps float32 exact enough on long texts
        # Backpointers for every tag would cost several times the pass above, so only the path's own are found.
        lengths = mask.sum(1)
        onward = self.end.expand_as(best[0])
        path = []
        for position in reversed(range(len(best))):
            onward = torch.where((lengths == position + 1)[:, None], self.end, onward)
            path.append((best[position] + onward).argmax(1))
            onward = incoming[path[-1]]
        paths = torch.stack(path[::-1], 1).tolist()
        return [tags[:length] for tags, length in zip(paths, lengths.tolist(), strict=True)]
