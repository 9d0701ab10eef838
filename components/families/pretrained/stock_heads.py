"""Put an encoder and a linear layer into one of Transformers' own model classes, without changing what they compute.

A stock sequence classifier reads the first token through a dense layer and an activation. Ours read the mean of all
tokens, or the first, through one linear layer. Two facts close the gap. Attention whose scores are all equal is
the mean over the unmasked tokens. And tanh, GELU and LayerNorm are linear, to float32's precision, on inputs that are
small enough.
"""

import copy
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.core.exportable import HeadKind, LinearHead
from seqarena.components.hub.quiet import quiet

_TAKE_A_MEAN_LAYER = ("bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta")
"""Architectures whose layers are BERT's, with a norm after attention and another after the feed-forward part."""
_POSITION_BIASED = ("mpnet",)  # all their layers add one bias for each offset to the attention scores
_HUGE = 2.0**32  # a score of its square is so large that adding such a bias is lost in rounding
_OWN_MEAN = ("modernbert",)
_SMALL = 2.0**-22  # powers of two scale a float without rounding it
_TINY, _MEAN_GAIN = 2.0**-56, 2.0**24  # their product must stay far below the root of LayerNorm's epsilon, 1e-6


def can_pool_mean(model_type: str) -> bool:
    """Whether a stock classifier of this architecture can be made to read the mean of the tokens."""
    return model_type in (*_TAKE_A_MEAN_LAYER, *_OWN_MEAN)


@torch.no_grad()
def with_own_head(model: Any, kind: HeadKind, settings: Mapping[str, Any]) -> Any:
    """The stock model of `kind` that shares the weights of `model`, which has such a head already."""
    stock = _blank(model.config, kind, settings)
    if missing := stock.load_state_dict(model.state_dict(), strict=False, assign=True).missing_keys:
        raise InputError(f"The model has no weights for '{missing[0]}', which a {type(stock).__name__} needs.")
    return stock


@torch.no_grad()
def with_linear_head(encoder: Any, kind: HeadKind, settings: Mapping[str, Any], head: LinearHead, *, mean: bool) -> Any:
    """The stock model of `kind` that gives `head`'s outputs for the states of `encoder`, whose weights it shares."""
    appends = mean and encoder.config.model_type in _TAKE_A_MEAN_LAYER
    own = {"num_hidden_layers": encoder.config.num_hidden_layers + appends}
    if encoder.config.model_type in _OWN_MEAN:
        own["classifier_pooling"] = "mean" if mean else "cls"
    stock = _blank(encoder.config, kind, {**settings, **own})
    stock.base_model.load_state_dict(encoder.state_dict(), strict=False, assign=True)
    shared = {parameter.data_ptr() for parameter in encoder.parameters()}
    added = [m for m in stock.modules() if any(p.data_ptr() not in shared for p in m.parameters(recurse=False))]
    for module in added:
        for name, parameter in module.named_parameters(recurse=False):
            parameter.fill_(isinstance(module, nn.LayerNorm) and name == "weight")
    if appends:
        *_, last, appended = next(module for module in stock.modules() if isinstance(module, nn.ModuleList))
        _average_tokens(_layers(last, nn.LayerNorm)[-1], appended)
        if encoder.config.model_type in _POSITION_BIASED:
            for query_or_key in _layers(appended, nn.Linear)[:2]:
                query_or_key.bias.fill_(_HUGE)
        added = [module for module in added if module not in set(appended.modules())]
    _set_head(stock, added, head, _layers(encoder, nn.LayerNorm)[-1:])
    return stock


def _blank(config: Any, kind: HeadKind, settings: Mapping[str, Any]) -> Any:
    import transformers
    from transformers.initialization import no_init_weights

    config = copy.deepcopy(config)
    config.update(dict(settings))
    try:
        with quiet(), no_init_weights():
            return getattr(transformers, f"AutoModelFor{kind}").from_config(config, dtype=torch.float32).eval()
    except ValueError:
        raise InputError(
            f"Transformers has no {kind} model of type '{config.model_type}'. Use --format onnx."
        ) from None


def _layers(module: nn.Module, kind: type[nn.Module]) -> list[Any]:
    return [layer for layer in module.modules() if isinstance(layer, kind)]


def _average_tokens(last_norm: nn.LayerNorm, layer: nn.Module) -> None:
    """Make the zeroed `layer` give every position the mean of the states that `last_norm`, just before it, gave.

    Those states are `weight * z + bias`, where z has a mean of zero over the width. Only a tiny multiple of z is
    passed on. The layer's two norms then divide it by the root of their epsilon and nothing else, and the second
    applies the weight and bias. The mean outweighs the residual connection by `_MEAN_GAIN`.
    """
    _query, _key, value, output, *_feed_forward = _layers(layer, nn.Linear)
    first, second = _layers(layer, nn.LayerNorm)
    nn.init.eye_(value.weight)
    nn.init.eye_(output.weight).mul_(_MEAN_GAIN)
    first.weight.fill_(math.sqrt(first.eps))
    second.weight.copy_(last_norm.weight * (math.sqrt(second.eps) / (_TINY * _MEAN_GAIN)))
    second.bias.copy_(last_norm.bias)
    # New tensors, since the old ones are shared with the model that is being exported.
    last_norm.weight = nn.Parameter(torch.full_like(last_norm.weight, _TINY))
    last_norm.bias = nn.Parameter(torch.zeros_like(last_norm.bias))


def _set_head(stock: Any, layers: list[nn.Module], head: LinearHead, last_norm: list[nn.LayerNorm]) -> None:
    """Make the zeroed `layers` of the stock head compute `head`. `last_norm` holds the encoder's, if it has any."""
    weight, bias = head.weight.double(), head.bias.double()
    *before, output = layers
    match before, last_norm:
        case [], _:
            pass
        case [nn.Linear() as dense], _ if (slopes := _slopes(stock, dense, output))[1]:
            nn.init.eye_(dense.weight).mul_(_SMALL)
            weight = weight / (_SMALL * slopes[0])
        case [nn.Linear() as dense], [norm]:
            # ReLU is linear above zero, so each state is lifted by the most that the norm lets it be.
            nn.init.eye_(dense.weight)
            dense.bias.copy_(norm.weight.abs() * math.sqrt(len(norm.weight)) + norm.bias.abs())
            bias = bias - weight @ dense.bias.double()
        case [nn.Linear() as dense, nn.LayerNorm()], [norm] if norm.bias is None:
            # A norm removes the mean over the width, which is zero already once the last norm's weight is undone.
            scale = norm.weight
            dense.weight.copy_(torch.diag(_SMALL / scale))
            weight = weight * scale / (_SMALL * _slopes(stock, dense, output)[0])
        case _:
            raise InputError(f"A {type(stock).__name__} cannot be given a linear head. Use --format onnx.")
    output.get_parameter("weight").copy_(weight)
    output.get_parameter("bias").copy_(bias)


def _slopes(stock: Any, dense: nn.Linear, output: nn.Module) -> tuple[float, float]:
    """The slope of whatever lies between two layers, just above zero and just below."""
    probe, seen = torch.zeros(dense.out_features), []
    probe[0], probe[1] = _SMALL, -_SMALL

    def record(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen.extend(inputs[0].flatten()[:2].tolist())

    with dense.register_forward_hook(lambda *call: call[-1] * 0 + probe), output.register_forward_pre_hook(record):
        stock(input_ids=torch.zeros(1, 2, dtype=torch.int64))
    return seen[0] / _SMALL, -seen[1] / _SMALL
