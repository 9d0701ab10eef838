"""LoRA through `peft`: add adapters to a pretrained network before training, and merge them into it afterwards."""

from collections.abc import Sequence

from torch import nn

LORA_SCALE = 2
"""An adapter adds this multiple of the product of its two matrices to a weight."""


def add_adapters(model: nn.Module, rank: int, layers: Sequence[str] | None = None) -> None:
    """Freeze `model`, and give an adapter to the named `layers`: by default, every linear one but the output layer."""
    from peft import LoraConfig, inject_adapter_in_model  # it takes seconds to import, and only training needs it
    from transformers.pytorch_utils import Conv1D

    config = LoraConfig(
        r=rank,
        lora_alpha=LORA_SCALE * rank,
        target_modules=list(layers) if layers else "all-linear",
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),  # GPT-2's weights are transposed
    )
    inject_adapter_in_model(config, model)


def merge_adapters(network: nn.Module) -> None:
    """Add any adapters in `network` to the weights and remove them, so that it saves and predicts as a plain one."""
    for model in [module for module in network.modules() if "peft_config" in vars(module)]:
        from peft.tuners.lora import LoraLayer

        for name, layer in list(model.named_modules()):
            if isinstance(layer, LoraLayer):
                layer.merge()
                model.set_submodule(name, layer.get_base_layer())
        del model.peft_config
