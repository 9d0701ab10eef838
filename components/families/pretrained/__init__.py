"""Hugging Face models as a family."""
