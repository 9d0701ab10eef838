"""The device that a Bundle is asked to predict on."""

import torch

from seqarena.components.base.errors import InputError


def require_device(name: str) -> torch.device:
    """The device called `name`, if this process can use it."""
    try:
        device = torch.device(name)
        backend = torch.get_device_module(device)
    except RuntimeError:
        raise InputError(f"'{name}' is not a device to predict on. Name one such as cpu, cuda or cuda:1.") from None
    count = backend.device_count() if backend.is_available() else 0
    if (device.index or 0) >= count:
        raise InputError(
            f"There is no device '{name}' here: PyTorch sees {count or 'none'} of the kind {device.type}. "
            "Use cpu, or check the driver and which devices this process is allowed."
        )
    return device
