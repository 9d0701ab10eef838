"""The families that are pretrained on masked words."""
