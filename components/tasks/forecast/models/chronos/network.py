"""The forward passes of Chronos-Bolt and Chronos-2, over their published weights.

Importing Amazon's package, with transformers and torch, takes each process as long as hundreds of forecasts do.
So these run on NumPy, or on torch for a GPU, and the tests compare them with that package's outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.tasks.forecast.data.quantiles import LEVELS
from seqarena.components.tasks.forecast.data.series import Floats

Array: TypeAlias = Any
"""A NumPy array or a torch tensor. Only the API that the two share is used."""

_HIDDEN = -1e9


class Network(ABC):
    """Shapes are [cases, variates, steps]. The first variate is the one to forecast, and NaN is missing."""

    reads_covariates: bool
    reach: int
    """The most steps that one pass forecasts."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]], device: str | None) -> None:
        """`device` is one of torch's, or None for NumPy."""
        self.config, self.chronos, self.device = config, config["chronos_config"], device
        self.patch: int = self.chronos["input_patch_size"]
        self.xp: Any = np
        if device is not None:
            import torch

            self.xp = torch
        self.weights = {name: self._array(weight) for name, weight in weights.items()}

    def forecast(self, history: Floats, future: Floats) -> Floats:
        """[cases, steps of `future`, 9]. `future` holds what is known of each variate, for `reach` steps at most."""
        # Scale in double precision, so that very large or very small values are not lost.
        seen = ~np.isnan(history)
        count = np.maximum(seen.sum(-1, keepdims=True), 1)
        centre = np.nansum(history, -1, keepdims=True) / count
        size = np.where(seen, np.abs(history - centre), 0).max(-1, keepdims=True)
        varies = size > 1e-13 * np.abs(centre)
        size = np.where(varies, size, 1.0)
        scale = size * np.sqrt(np.nansum(np.square((history - centre) / size), -1, keepdims=True) / count)
        scale = np.where(varies, scale, 1.0)
        history, future = (history - centre) / scale, (future - centre) / scale
        if squashed := self.chronos.get("use_arcsinh", False):
            history, future = np.arcsinh(history), np.arcsinh(future)

        history = np.pad(history, [(0, 0), (0, 0), (-history.shape[-1] % self.patch, 0)], constant_values=np.nan)
        output = self._forward(history, future)
        output = np.asarray(output if self.device is None else output.cpu(), dtype=np.float64)
        levels = [int(np.argmin(np.abs(np.array(self.chronos["quantiles"]) - level))) for level in LEVELS]
        output = output[:, : future.shape[-1], levels]
        quantiles = (np.sinh(output) if squashed else output) * (scale * varies)[:, :1] + centre[:, :1]
        return np.sort(quantiles)

    @abstractmethod
    def _forward(self, history: Floats, future: Floats) -> Array:
        """[cases, steps, the model's quantiles] from scaled values, the history in whole patches."""

    def _array(self, values: NDArray[Any]) -> Array:
        if self.device is None:
            return np.ascontiguousarray(values, dtype=np.float32)
        return self.xp.tensor(np.ascontiguousarray(values), device=self.device).float()

    def _patches(self, values: Floats) -> Floats:
        """[..., steps] -> [..., patches, 2 * patch]: the values, then a mask of those that are observed."""
        values = values.reshape(*values.shape[:-1], -1, self.patch)
        return np.concatenate([np.nan_to_num(values), ~np.isnan(values)], axis=-1)

    def _embed(self, patches: Floats, ahead: int = 0) -> tuple[Array, Array]:
        """Tokens, with the separator before the last `ahead`, and the attention bias that hides empty patches."""
        tokens = self._residual(self._array(patches), "input_patch_embedding")
        end = patches.shape[-2] - ahead
        hidden = np.where(patches[..., -self.patch :].any(-1), 0, _HIDDEN)
        hidden[..., end:] = 0
        if self.chronos.get("use_reg_token"):
            separator = self.xp.zeros_like(tokens[..., :1, :]) + self.weights["shared.weight"][1]
            tokens = self.xp.concatenate([tokens[..., :end, :], separator, tokens[..., end:, :]], axis=-2)
            hidden = np.insert(hidden, end, 0, axis=-1)
        return tokens, self._array(hidden)

    def _linear(self, x: Array, name: str) -> Array:
        y = _project(x, self.weights[f"{name}.weight"])
        return y + self.weights[f"{name}.bias"] if f"{name}.bias" in self.weights else y

    def _residual(self, x: Array, name: str) -> Array:
        inner = self._linear(x, f"{name}.hidden_layer").clip(min=0)
        return self._linear(inner, f"{name}.output_layer") + self._linear(x, f"{name}.residual_layer")

    def _norm(self, x: Array, name: str) -> Array:
        power = (x * x).mean(-1)[..., None] + self.config.get("layer_norm_epsilon", 1e-6)
        return x * power**-0.5 * self.weights[f"{name}.weight"]

    def _feed_forward(self, x: Array, layer: str, part: str) -> Array:
        inner = self._linear(self._norm(x, f"{layer}.layer_norm"), f"{layer}.{part}.wi")
        self.xp.clip(inner, 0, None, out=inner)
        return self._linear(inner, f"{layer}.{part}.wo")

    def _softmax(self, scores: Array) -> Array:
        # Without the floor, the smallest weights are denormal numbers, which processors multiply very slowly.
        shares = self.xp.exp((scores - self.xp.amax(scores, -1)[..., None]).clip(min=-50))
        return shares / shares.sum(-1)[..., None]

    def _attention(self, x: Array, name: str, bias: Array, turns: tuple[Array, Array] | None = None) -> Array:
        """Self-attention along the last axis but one; `turns` are the cosines and sines of rotary positions."""
        query, key, value = (
            self._linear(x, f"{name}.{part}").reshape(*x.shape[:-1], self.config["num_heads"], -1).swapaxes(-2, -3)
            for part in "qkv"
        )
        if turns is not None:
            half = query.shape[-1] // 2
            query, key = (
                y * turns[0] + self.xp.concatenate([-y[..., half:], y[..., :half]], axis=-1) * turns[1]
                for y in (query, key)
            )
        mixed = self._softmax(query @ key.swapaxes(-1, -2) + bias) @ value
        return self._linear(mixed.swapaxes(-2, -3).reshape(*x.shape[:-1], -1), f"{name}.o")


class Bolt(Network):
    """A T5 whose decoder reads one token, and gives every step at once."""

    reads_covariates = False

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]], device: str | None) -> None:
        super().__init__(config, weights, device)
        self.reach = self.chronos["prediction_length"]

    def _forward(self, history: Floats, future: Floats) -> Array:
        x, hidden = self._embed(self._patches(history[:, 0]))
        bias = self._position_bias(x.shape[1]) + hidden[:, None, None]
        for block in (f"encoder.block.{n}.layer" for n in range(self.config["num_layers"])):
            x += self._attention(self._norm(x, f"{block}.0.layer_norm"), f"{block}.0.SelfAttention", bias)
            x += self._feed_forward(x, f"{block}.1", "DenseReluDense")
        memory = self._norm(x, "encoder.final_layer_norm")

        y = self.xp.zeros_like(x[:, 0]) + self.weights["shared.weight"][self.config.get("decoder_start_token_id", 0)]
        for block in (f"decoder.block.{n}.layer" for n in range(self.config["num_decoder_layers"])):
            # A lone token attends to itself alone.
            own = self._linear(self._norm(y, f"{block}.0.layer_norm"), f"{block}.0.SelfAttention.v")
            y += self._linear(own, f"{block}.0.SelfAttention.o")
            y += self._recall(self._norm(y, f"{block}.1.layer_norm"), f"{block}.1.EncDecAttention", memory, hidden)
            y += self._feed_forward(y, f"{block}.2", "DenseReluDense")
        output = self._residual(self._norm(y, "decoder.final_layer_norm"), "output_patch_embedding")
        return output.reshape(len(output), -1, self.reach).swapaxes(1, 2)

    def _recall(self, y: Array, name: str, memory: Array, hidden: Array) -> Array:
        """Cross-attention. Projecting the one query back is far cheaper than projecting every key and value."""
        heads = self.config["num_heads"]
        keys, values = (self.weights[f"{name}.{part}.weight"].reshape(heads, -1, y.shape[-1]) for part in "kv")
        query = self._linear(y, f"{name}.q").reshape(len(y), heads, -1).swapaxes(0, 1)
        shares = self._softmax((query @ keys).swapaxes(0, 1) @ memory.swapaxes(1, 2) + hidden[:, None])
        mixed = (shares @ memory).swapaxes(0, 1) @ values.swapaxes(1, 2)
        return self._linear(mixed.swapaxes(0, 1).reshape(len(y), -1), f"{name}.o")

    def _position_bias(self, length: int) -> Array:
        """[heads, length, length]: T5's buckets, exact for near tokens and logarithmic for far ones."""
        table = self.weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        side, exact = len(table) // 2, len(table) // 4
        offset = np.arange(length) - np.arange(length)[:, None]
        distance = np.abs(offset)
        span = np.log(self.config.get("relative_attention_max_distance", 128) / exact)
        far = exact + (np.log(np.maximum(distance, exact) / exact) / span * (side - exact) + 1e-9).astype(int)
        return table.T[:, side * (offset > 0) + np.where(distance < exact, distance, np.minimum(far, side - 1))]


class Chronos2(Network):
    """An encoder that attends over time, then over one case's variates, and never across cases."""

    reads_covariates = True

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]], device: str | None) -> None:
        super().__init__(config, weights, device)
        self.reach = self.patch * self.chronos.get("max_output_patches", 1)
        self.blocks = [f"encoder.block.{n}.layer" for n in range(config["num_layers"])]

    @cached_property
    def _alone(self) -> dict[str, Array]:
        """A lone variate attends to itself, so that four matrices fold into one."""
        names = {block: f"{block}.1.self_attention" for block in self.blocks}
        return {b: self.weights[f"{name}.o.weight"] @ self.weights[f"{name}.v.weight"] for b, name in names.items()}

    def _forward(self, history: Floats, future: Floats) -> Array:
        future = np.pad(future, [(0, 0), (0, 0), (0, -future.shape[-1] % self.patch)], constant_values=np.nan)
        ahead = future.shape[-1] // self.patch
        patches = self._patches(np.concatenate([history, future], axis=-1))
        steps = np.arange(-history.shape[-1], future.shape[-1]).reshape(-1, self.patch)
        clock = steps / (self.chronos.get("time_encoding_scale") or self.chronos["context_length"])
        clock = np.broadcast_to(clock, (*patches.shape[:-1], self.patch))
        x, hidden = self._embed(np.concatenate([clock, patches], axis=-1), ahead)

        size = self.config["d_kv"]
        rates = self.config.get("rope_theta", 10_000.0) ** -(np.arange(0, size, 2) / size)
        angles = np.outer(np.arange(x.shape[2]), np.tile(rates, 2))
        turns = self._array(np.cos(angles)), self._array(np.sin(angles))
        for block in self.blocks:
            normed = self._norm(x, f"{block}.0.layer_norm")
            x += self._attention(normed, f"{block}.0.self_attention", hidden[:, :, None, None], turns)
            if block == self.blocks[-1]:  # nothing reads the history after this
                x, hidden = x[:, :, -ahead:], hidden[:, :, -ahead:]
            normed = self._norm(x, f"{block}.1.layer_norm")
            if x.shape[1] == 1:
                x += _project(normed, self._alone[block])
            else:
                bias = hidden.swapaxes(1, 2)[:, :, None, None]
                x += self._attention(normed.swapaxes(1, 2), f"{block}.1.self_attention", bias).swapaxes(1, 2)
            x += self._feed_forward(x, f"{block}.2", "mlp")
        output = self._residual(self._norm(x[:, 0], "encoder.final_layer_norm"), "output_patch_embedding")
        output = output.reshape(len(output), ahead, -1, self.patch).swapaxes(2, 3)
        return output.reshape(len(output), ahead * self.patch, -1)


def network_class(config: Any) -> type[Network] | None:
    """The network that a `config.json` describes, or None if it is neither of the two as they were published."""
    try:
        chronos = config["chronos_config"]
        usual = (
            config.get("feed_forward_proj", "relu") == "relu"
            and chronos["input_patch_size"] == chronos["input_patch_stride"]
            and chronos["input_patch_size"] == chronos.get("output_patch_size", chronos["input_patch_size"])
            and all(np.isclose(chronos["quantiles"], level).any() for level in LEVELS)
        )
        known: dict[str, type[Network]] = {"ChronosBoltModelForForecasting": Bolt, "Chronos2Model": Chronos2}
        return known[config["architectures"][0]] if usual else None
    except (LookupError, TypeError):
        return None


def _project(x: Array, weight: Array) -> Array:
    """A linear map as one large matrix product. NumPy would otherwise make a small one for each case."""
    return (x.reshape(-1, x.shape[-1]) @ weight.T).reshape(*x.shape[:-1], -1)
