"""Several workers in one fit: their process group, DDP and FSDP."""
