"""Tiny Chronos checkpoints with random weights, as Amazon's package saves them."""

import torch
from chronos import Chronos2Model
from chronos.chronos2.config import Chronos2CoreConfig
from chronos.chronos_bolt import ChronosBoltModelForForecasting
from transformers import T5Config

LEVELS = [n / 10 for n in range(1, 10)]
SIZES = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 2}
PATCHES = {"context_length": 600, "input_patch_size": 4, "input_patch_stride": 4, "use_reg_token": True}


def write_bolt(folder):
    chronos = {**PATCHES, "prediction_length": 8, "quantiles": LEVELS}
    config = T5Config(**SIZES, decoder_start_token_id=0, chronos_config=chronos)
    return write_with_random_weights(ChronosBoltModelForForecasting(config), folder)


def write_chronos_2(folder):
    chronos = {**PATCHES, "output_patch_size": 4, "max_output_patches": 2, "use_arcsinh": True}
    config = Chronos2CoreConfig(**SIZES, chronos_config={**chronos, "quantiles": [0.05, *LEVELS, 0.95]})
    return write_with_random_weights(Chronos2Model(config), folder)


def write_with_random_weights(network, folder):
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in network.parameters():
            weight.copy_((0.2 * torch.randn_like(weight) + (weight.ndim == 1) * 0.5).half())
    network.save_pretrained(folder)
    return network.eval(), folder
