"""Masked words: the task on which an encoder is pretrained."""
