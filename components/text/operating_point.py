"""Trades a head's precision against its recall, on the validation part."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from seqarena.components.text.examples import Examples
from seqarena.components.text.frozen import cache_features
from seqarena.components.text.network import Network

_STEP = 0.5
_SHIFTS = _STEP * np.arange(-3, 8)  # in logits; a short fit errs towards finding too little, so most favour recall
_LEAST_GAIN = 0.003  # in the metric: less is chance


@torch.no_grad()
def tune_background(network: Network[Any, Any], checks: Examples, error: Callable[[list[Any]], float]) -> list[str]:
    """Shift the head's bias for "nothing here" to the least `error` on `checks`. Returns a note, if it was shifted.

    The shift stays in the head's own weights, so a Bundle and an export need nothing more.
    """
    bias = network.head.background_bias()
    assert bias is not None
    cached = checks if network.encoder is None else cache_features(network, checks)
    head_alone, trained = Network(None, nn.Identity(), network.head), bias.clone()
    errors = []
    for shift in _SHIFTS:
        bias.copy_(trained - shift)
        errors.append(error(head_alone.infer(cached)[0]))
    # Averaging neighbours keeps one lucky shift from winning.
    smoothed = np.convolve(np.pad(errors, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    gain = smoothed[_SHIFTS == 0].item() - smoothed.min()
    chosen = float(_SHIFTS[smoothed.argmin()]) if gain >= _LEAST_GAIN else 0.0
    bias.copy_(trained - chosen)
    favoured = "recall" if chosen > 0 else "precision"
    return [f"Validation moved its threshold by {abs(chosen):g} logits, in favour of {favoured}."] if chosen else []
