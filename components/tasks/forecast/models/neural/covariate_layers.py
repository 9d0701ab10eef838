"""The layers through which a forecasting network reads covariates."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqarena.components.tasks.forecast.data.quantiles import LEVELS
from seqarena.components.tasks.forecast.data.spec import Covariate

_MAX_EMBEDDING = 8
_STEP_WIDTH = 32
_MIN_SPREAD = 0.01  # of the covariate's deviation over all series


class Columns(nn.Module):
    """Covariates of one kind as features: [batch, steps, columns] -> [batch, steps, `width`].

    A number is given in standard units and with a mask, and if `history` steps come first, against their mean and
    spread too, since a price may move little within a series and much between series. A word is embedded.
    """

    numbers: Tensor

    def __init__(self, columns: Sequence[Covariate], history: int) -> None:
        super().__init__()
        self.history = history
        numbers = [place for place, column in enumerate(columns) if column.categories is None]
        # A list would be copied to a GPU in every step.
        self.register_buffer("numbers", torch.tensor(numbers, dtype=torch.int64), persistent=False)
        counts = {place: len(c.categories) for place, c in enumerate(columns) if c.categories is not None}
        sizes = [max(min(count, _MAX_EMBEDDING), 1) for count in counts.values()]
        self.words = list(counts)
        # Row 0 stays zero, for a word that is missing or new.
        self.tables = nn.ModuleList(
            nn.Embedding(count + 1, size, padding_idx=0) for count, size in zip(counts.values(), sizes, strict=True)
        )
        self.width = (3 if history else 2) * len(self.numbers) + sum(sizes)

    def forward(self, values: Tensor) -> Tensor:
        numbers = values[..., self.numbers]
        features = [numbers.nan_to_num().asinh(), numbers.isnan().float()]
        if self.history:
            centred = numbers - numbers[:, : self.history].nanmean(1, keepdim=True)
            spread = centred[:, : self.history].square().nanmean(1, keepdim=True).sqrt()
            features.append((centred / (spread + _MIN_SPREAD)).nan_to_num().asinh())
        for place, table in zip(self.words, self.tables, strict=True):
            features.append(table((values[..., place] + 1).nan_to_num().long()))
        return torch.cat(features, dim=-1)


class KnownFuture(nn.Module):
    """Corrects each step's quantiles from that step's known covariates. All steps share the weights."""

    def __init__(self, features: int, state: int, season: int) -> None:
        super().__init__()
        self.season = season
        self.from_step = nn.Linear(3 * features + 1, _STEP_WIDTH)
        self.from_state = nn.Linear(state, _STEP_WIDTH, bias=False)
        self.out = nn.Linear(_STEP_WIDTH, len(LEVELS))
        self.direct = nn.Linear(3 * features + 1, 1, bias=False)
        for parameter in (*self.out.parameters(), self.direct.weight):
            nn.init.zeros_(parameter)

    def forward(self, known: Tensor, effect: Tensor, state: Tensor) -> Tensor:
        """[batch, reach + horizon, features], [batch, horizon], [batch, state] -> [batch, horizon, 9]"""
        horizon = effect.shape[1]
        past, future = known[:, :-horizon], known[:, -horizon:]
        # The base forecast repeats the last step or the last season, including the covariates' effect at that time.
        same_phase = past[:, torch.arange(horizon, device=known.device) % self.season - self.season]
        step = torch.cat([future, future - same_phase, future - past[:, -1:], effect[..., None]], dim=-1)
        hidden = (self.from_step(step) + self.from_state(state)[:, None]).relu()
        correction: Tensor = self.out(hidden) + self.direct(step)
        return correction
