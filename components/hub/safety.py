"""Remove from a model's JSON files the settings that make Transformers fetch code or open further files."""

import os
import re
from typing import Any

# Without this, Transformers downloads compiled kernels for some architectures by itself, and imports them.
os.environ.setdefault("USE_HUB_KERNELS", "NO")

_IMPLEMENTATION = re.compile(r".*(attn|experts)_implementation.*")
_BUILT_IN = ("eager", "sdpa")  # any other name is, or falls back to, a repository of kernels on the Hub
_UNSAFE = re.compile(
    r"""__.*                                                     # Transformers sets any key as an attribute
    | _*(auto_map | custom_pipelines)                            # code that comes with the model
    | _*(quantization|fusion|kernel|distributed)_config          # further libraries and kernels
    | _*(transformers_weights | name_or_path | .*_files?)        # files to read
    | vocab | merges | init_inputs                               # a tokenizer takes these for paths too
    | backbone | use_\w+_backbone                                # another model's name
    """,
    re.VERBOSE,
)
_USERS_WORDS = ("label2id", "id2label")


def sanitize_config(document: Any) -> Any:
    """`document` without unsafe settings at any depth, since a nested config can load code just as its parent can."""
    if isinstance(document, list):
        return [sanitize_config(item) for item in document]
    if not isinstance(document, dict):
        return document
    return {
        key: value if key in _USERS_WORDS else sanitize_config(value)
        for key, value in document.items()
        if not _UNSAFE.fullmatch(key) and (value in _BUILT_IN or not _IMPLEMENTATION.fullmatch(key))
    }
