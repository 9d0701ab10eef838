"""`hf:NAME_OR_FOLDER`: one adapter over any BERT-style model of the Transformers library."""

import inspect
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from safetensors import SafetensorError
from tokenizers import Tokenizer, pre_tokenizers, processors
from torch import Tensor, nn

from seqarena.components.errors import InputError
from seqarena.components.family import Backbone, Family, Inputs, Mode, TokenEncoder
from seqarena.components.hub import download, locate
from seqarena.components.settings import Range, Settings, Space, Value

__all__ = ["HuggingFace", "PretrainedConfig", "download"]

_BASE_WIDTH, _BASE_RATE = 768, 5e-5


class PretrainedConfig(Settings):
    layers: int | None = Field(None, ge=1)
    """Keep only this many layers, counted from the input; all of them if unset."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """The rate of every dropout in the model; its own if unset. At 0, a step on a CPU is markedly quicker."""
    train_embeddings: bool = False
    """Fine-tune the table of subword vectors too. It holds up to four fifths of a small model's parameters."""


class PretrainedEncoder(TokenEncoder):
    """A Transformers model without its pooler, and its tokenizer."""

    def __init__(self, model: Any, tokenizer: Tokenizer, config: PretrainedConfig) -> None:
        super().__init__()
        # The pooler is trained for another objective, and tasks bring their own. ALBERT's comes in two parts.
        for unused in ("pooler", "pooler_activation"):
            if hasattr(model, unused):
                setattr(model, unused, None)
        model.get_input_embeddings().requires_grad_(config.train_embeddings)
        for module in model.modules():
            if isinstance(module, nn.Dropout) and config.dropout is not None:
                module.p = config.dropout
        self.model = model.train()
        self.width = model.config.hidden_size
        # RoBERTa and its kin number their positions from just after the padding id.
        reserved = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1
        self.max_length = model.config.max_position_embeddings - reserved
        self.reads_segments = (
            getattr(model.config, "type_vocab_size", 0) > 1
            and "token_type_ids" in inspect.signature(model.forward).parameters
        )
        self.tokenizer = tokenizer
        # A user's "[SEP]" is text. The tokenizer's file does not keep this choice, so it is made at every load.
        tokenizer.encode_special_tokens = True

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        extra = {"token_type_ids": segments} if self.reads_segments else {}
        states: Tensor = self.model(input_ids=ids, attention_mask=mask, return_dict=True, **extra).last_hidden_state
        return states

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        return states[:, 0]

    def save(self, folder: Path) -> None:
        described = json.loads(self.model.config.to_json_string(use_diff=False))
        described.pop("_name_or_path", None)  # a path on the machine that trained it
        (folder / "config.json").write_text(json.dumps(described, indent=2))
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


class HuggingFace(Family[PretrainedConfig]):
    """The model called `name` on the Hugging Face Hub, or kept in the folder `name`."""

    Config = PretrainedConfig
    inputs = frozenset({"tokens"})
    modes = frozenset({"encode"})
    pretrained = True

    def __init__(self, name: str) -> None:
        self.name = name

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        return {"learning_rate": self._learning_rate(), "epochs": 4, "warmup": 0.1, "patience": 3, "pooling": "mean"}

    def space(self, inputs: Inputs) -> Space:
        rate = self._learning_rate()
        return {"learning_rate": Range(low=rate / 3, high=rate * 2, log=True), "batch_size": [16, 32]}

    def backbone(self, config: PretrainedConfig, mode: Mode) -> Backbone:
        raise InputError(f"The pretrained model '{self.name}' reads text, not vectors.")

    def encoder(self, config: PretrainedConfig, texts: Sequence[str], *, cased: bool) -> TokenEncoder:
        folder = download(self.name)
        from transformers import AutoModel, AutoTokenizer

        architecture = self._architecture(folder, config.layers)
        local = {"local_files_only": True, "trust_remote_code": False}
        try:
            with _quiet():
                tokenizer = AutoTokenizer.from_pretrained(folder, **local)
                model, report = AutoModel.from_pretrained(
                    folder,
                    config=architecture,
                    dtype=torch.float32,
                    use_safetensors=True,
                    output_loading_info=True,
                    **local,
                )
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"The model '{self.name}' cannot be loaded: {str(error).splitlines()[0]}") from error
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise InputError(f"The model '{self.name}' has no weights for '{missing[0]}'.")
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(f"The model '{self.name}' has no fast tokenizer, which character offsets need.")
        return PretrainedEncoder(model, _plain(tokenizer.backend_tokenizer), config)

    def restore_encoder(self, config: PretrainedConfig, folder: Path) -> TokenEncoder:
        from transformers import AutoModel
        from transformers.initialization import no_init_weights

        with no_init_weights():
            model = AutoModel.from_config(self._architecture(folder), dtype=torch.float32, trust_remote_code=False)
        return PretrainedEncoder(model, Tokenizer.from_file(str(folder / "tokenizer.json")), config)

    def _learning_rate(self) -> float:
        """BERT-base's usual rate, scaled inversely with width. A model that is not here yet counts as base-sized."""
        folder = locate(self.name)
        described = self._describe(folder) if folder else {}
        return _BASE_RATE * _BASE_WIDTH / max(int(described.get("hidden_size", described.get("dim", _BASE_WIDTH))), 192)

    def _describe(self, folder: Path) -> dict[str, Any]:
        try:
            return dict(json.loads((folder / "config.json").read_bytes()))
        except (TypeError, ValueError):
            raise InputError(f"The config.json of the model '{self.name}' is not a JSON object.") from None

    def _architecture(self, folder: Path, layers: int | None = None) -> Any:
        """The library's own config class for the model in `folder`, cut to `layers`."""
        from transformers import CONFIG_MAPPING
        from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

        described = self._describe(folder)
        kind = described.get("model_type")
        architecture = CONFIG_MAPPING[kind].from_dict(described) if kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES else None
        if architecture is None or architecture.is_encoder_decoder or getattr(architecture, "is_decoder", False):
            raise InputError(
                f"The model '{self.name}' is of type '{kind}'. Only BERT-style encoders that are built into "
                "Transformers can be used; code that comes with a model is never run."
            )
        if layers is not None:
            if layers > (depth := architecture.num_hidden_layers):
                raise InputError(f"'layers' is {layers}, but the model '{self.name}' has only {depth}.")
            architecture.num_hidden_layers = layers
            if getattr(architecture, "layer_types", None):
                architecture.layer_types = architecture.layer_types[:layers]
        return architecture


def _plain(tokenizer: Tokenizer) -> Tokenizer:
    """The tokenizer without padding or truncation, and reading a word alike with and without a space before it."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        # Else every word of a pre-split sentence would look like the continuation of the word before.
        tokenizer.pre_tokenizer.add_prefix_space = True
        if isinstance(tokenizer.post_processor, processors.RobertaProcessing | processors.ByteLevel):
            # It trims spaces from offsets, and would take the first letter for the space that was added.
            tokenizer.post_processor.add_prefix_space = True
    return tokenizer


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the progress bar and the list of weights left out, which are the heads and layers that we drop."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
