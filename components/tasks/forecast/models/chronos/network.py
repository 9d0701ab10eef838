"""One forward pass of Chronos-Bolt or Chronos-2, through Amazon's `chronos-forecasting`.

Importing this takes many seconds, so only a model that is about to forecast does.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from chronos import Chronos2Model
from chronos.chronos_bolt import ChronosBoltModelForForecasting
from numpy.typing import NDArray
from transformers.initialization import no_init_weights

from seqarena.components.base.errors import InputError
from seqarena.components.hub.safety import sanitize_config
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import LEVELS
from seqarena.components.tasks.forecast.models.pretrained.linear import use_onednn

_LARGEST = 1e30  # standard deviations; an infinity in single precision would reach the other cases of its batch


class Network:
    """Amazon's model. Its pipelines are not used: they scale in single precision, and continue differently."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]], *, bolt: bool) -> None:
        kind = ChronosBoltModelForForecasting if bolt else Chronos2Model
        # `from_pretrained` is not shown the folder, whose files could direct it to code or to pickled weights.
        with no_init_weights():
            self.model = kind(kind.config_class.from_dict(sanitize_config(config))).eval()
        self.model.tie_weights()
        report = self.model.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()}, strict=False)
        if missing := [name for name in report.missing_keys if name not in self.model.all_tied_weights_keys]:
            raise InputError(f"The Chronos model has no weights for '{missing[0]}'.")
        use_onednn(self.model)
        # The scale of a constant covariate. With the usual 1e-5, any change in its future would look enormous.
        self.model.instance_norm.eps = 1.0
        chronos = self.model.chronos_config
        self.bolt, self.patch = bolt, chronos.input_patch_size
        self.reach: int = chronos.prediction_length if bolt else self.patch * chronos.max_output_patches
        """The most steps that one pass forecasts."""
        self.levels = [int(np.argmin(np.abs(np.array(chronos.quantiles) - level))) for level in LEVELS]

    def forecast(self, history: Floats, future: Floats) -> Floats:
        """Return the quantiles of the first variate, as [cases, steps of `future`, 9].

        `history` and `future` are [cases, variates, steps], with NaN for all that is not known. `future` has at most
        `reach` steps.
        """
        # Standardise in double precision, so that very large or very small values are not lost.
        seen = ~np.isnan(history)
        count = np.maximum(seen.sum(-1, keepdims=True), 1)
        centre = np.nansum(history, -1, keepdims=True) / count
        size = np.where(seen, np.abs(history - centre), 0).max(-1, keepdims=True)
        varies = size > 1e-13 * np.abs(centre)
        size = np.where(varies, size, 1.0)
        output = self._forward((history - centre) / size * varies, (future - centre) / size)
        return np.sort(output * (size * varies)[:, :1] + centre[:, :1])

    @torch.no_grad()
    def _forward(self, history: Floats, future: Floats) -> Floats:
        cases, variates, steps = future.shape
        inputs: dict[str, Any] = {"context": self._rows(history)}
        if not self.bolt:
            inputs["future_covariates"] = self._rows(future)
            inputs["group_ids"] = torch.arange(cases, device=self.model.device).repeat_interleave(variates)
            inputs["num_output_patches"] = -(-steps // self.patch)
        quantiles = self.model(**inputs).quantile_preds[::variates, self.levels, :steps]
        return np.asarray(quantiles.mT.cpu(), dtype=np.float64)

    def _rows(self, values: Floats) -> torch.Tensor:
        rows = values.reshape(-1, values.shape[-1]).clip(-_LARGEST, _LARGEST)
        return torch.tensor(rows, dtype=torch.float32, device=self.model.device)
