"""Finding and downloading pretrained models."""
