"""Neural families: backbones that know nothing of the task they serve."""
