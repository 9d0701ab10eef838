"""One forward pass of Chronos-Bolt or Chronos-2, through Amazon's `chronos-forecasting`.

Importing this takes seconds, so only a model that is about to forecast does.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from chronos import Chronos2Model
from chronos.chronos2.layers import AttentionOutput
from chronos.chronos_bolt import ChronosBoltModelForForecasting
from torch import Tensor, nn

from seqarena.components.tasks.forecast.data.series import Floats, Ints
from seqarena.components.tasks.forecast.models.pretrained.building import build_model
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Checkpoint, Weights
from seqarena.components.training.cpu_kernels import use_onednn
from seqarena.components.training.lora import LORA_SCALE


class ChronosNetwork(nn.Module):
    """Amazon's model. Its pipelines are not used: they scale in single precision, and continue differently."""

    def __init__(self, checkpoint: Checkpoint, *, bolt: bool) -> None:
        super().__init__()
        self.bolt = bolt
        self.model = build_model(ChronosBoltModelForForecasting if bolt else Chronos2Model, checkpoint, "Chronos")
        # The scale of a constant covariate. With the usual 1e-5, any change in its future would look enormous.
        self.model.instance_norm.eps = 1.0

    def merge(self, adapter: Weights) -> None:
        """Add a LoRA adapter to the weights, so that a forecast costs no more with it, and needs no `peft`."""
        for layer in {name.partition(".lora_")[0] for name in adapter}:
            down, up = (torch.from_numpy(adapter[f"{layer}.lora_{half}.weight"]) for half in "AB")
            self.model.get_submodule(layer).weight.addmm_(up, down, alpha=LORA_SCALE)

    def speed_up(self, *, univariate: bool) -> None:
        """Replace layers by quicker ones that give the same answers. The network cannot be trained afterwards."""
        if univariate and not self.bolt:
            for block in self.model.encoder.block:
                block.layer[1].self_attention = _LoneAttention(block.layer[1].self_attention)
        use_onednn(self.model)

    @torch.no_grad()
    def forecast(self, history: Floats, future: Floats, groups: Ints) -> Floats:
        """The quantiles of the first variate, [cases, steps of `future`, levels], from [cases, variates, steps]."""
        _, variates, steps = future.shape
        past, ahead = (torch.tensor(part, dtype=torch.float32, device=self.model.device) for part in (history, future))
        inputs = self._inputs(past, ahead, torch.tensor(groups, device=self.model.device))
        quantiles = self.model(**inputs).quantile_preds[::variates, :, :steps]
        return np.asarray(quantiles.mT.cpu(), dtype=np.float64)

    def forward(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, int]:
        """Chronos-2's own quantile loss, summed over the cases of a training batch, and their number."""
        cases, target = len(batch["target"]), batch["target"].flatten(0, 1)
        inputs = self._inputs(batch["history"], batch["future"], torch.arange(cases, device=target.device))
        return self.model(**inputs, future_target=target).loss * len(target), cases

    def _inputs(self, history: Tensor, future: Tensor, groups: Tensor) -> dict[str, Any]:
        _, variates, steps = future.shape
        if self.bolt:
            return {"context": history[:, 0]}
        return {
            "context": history.flatten(0, 1),
            "future_covariates": future.flatten(0, 1),
            "group_ids": groups.repeat_interleave(variates),
            "num_output_patches": -(-steps // self.model.chronos_config.input_patch_size),
        }


class _LoneAttention(nn.Module):
    """Group attention in a group of one. A token can only attend to itself, so four matrices collapse into one."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.both = nn.Linear(attention.d_model, attention.d_model, bias=False, device="meta")
        self.both.weight = nn.Parameter(attention.o.weight @ attention.v.weight, requires_grad=False)

    def forward(self, hidden_states: Tensor, **_: Any) -> Any:
        return AttentionOutput(hidden_states=self.both(hidden_states.contiguous()))
