"""`hf:NAME_OR_FOLDER`: the Transformers library's models as a family, with one adapter for each mode."""

import inspect
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers, processors
from torch import Tensor

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Range, Settings, Space, Value
from seqarena.components.core.catalog import PRETRAINING_TASK
from seqarena.components.core.family import Backbone, Family, Inputs, Mode, TokenEncoder
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.decoding.writer import Writer
from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import (
    Checkpoint,
    eager_attention,
    positions,
    save_config_and_tokenizer,
)
from seqarena.components.families.pretrained.stock_heads import can_pool_mean
from seqarena.components.families.pretrained.tuning import TuningConfig, prepare_for_tuning
from seqarena.components.families.pretrained.writers import PretrainedWriter
from seqarena.components.hub.snapshots import commit_of, locate

_BASE_WIDTH, _BASE_RATE = 768, 5e-5
_SMALL_WIDTH, _SMALL_RATE = 256, 5e-4
_T5_RATE = 3e-4  # Adafactor left its weights far larger than BERT's, so they need larger steps
_BATCH_TOKENS = {"causal": 512, "seq2seq": 1024}  # few, because a CPU has time for few tokens in all
_TAKE_READY_MASKS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
_EVERY_MODE: frozenset[Mode] = frozenset({"encode", "causal", "seq2seq"})


class PretrainedConfig(TuningConfig):
    layers: int | None = Field(None, ge=1)
    """Keep only this many layers, counted from the input; all of them if unset."""


class EncoderDecoderConfig(TuningConfig):
    prefix: str | None = None
    """Prepended to each source, such as 'translate English to German: '. If unset, summaries use the model's own."""
    max_source_length: int | None = Field(None, ge=8)
    """The most tokens of a source that are read at once; the model's own limit if unset. The rest is read in pieces."""


class PretrainedEncoder(TokenEncoder):
    """A Transformers model that reads a whole text, and its tokenizer."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.model, self.tokenizer = model, tokenizer
        self.width = model.config.hidden_size
        self.max_length = positions(model)
        self.reads_segments = (
            getattr(model.config, "type_vocab_size", 0) > 1
            and "token_type_ids" in inspect.signature(model.forward).parameters
        )
        # A user's "[SEP]" is text. The tokenizer's file does not keep this choice, so it is made at every load.
        tokenizer.encode_special_tokens = True

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.run(ids, segments, attention_mask=self.attention_mask(mask)).last_hidden_state
        return states

    def attention_mask(self, mask: Tensor) -> Tensor:
        """Expand the mask to 4D where the model allows: Transformers synchronises with the GPU to inspect a 2D one."""
        config = self.model.config
        if mask.is_cpu or config.model_type not in _TAKE_READY_MASKS or config._attn_implementation != "sdpa":
            return mask
        return mask[:, None, None]

    def run(self, ids: Tensor, segments: Tensor, **inputs: Any) -> Any:
        """The model's own output."""
        if self.reads_segments:
            inputs["token_type_ids"] = segments
        return self.model(input_ids=ids, return_dict=True, **inputs)

    def attention(self, ids: Tensor, segments: Tensor) -> list[Tensor]:
        with eager_attention(self.model):
            output = self.run(ids[None], segments[None], output_attentions=True)
        return [layer[0] for layer in output.get("attentions") or output.get("encoder_attentions") or ()]

    def save(self, folder: Path) -> None:
        save_config_and_tokenizer(json.loads(self.model.config.to_json_string(use_diff=False)), self.tokenizer, folder)


class HuggingFace(Family[PretrainedConfig]):
    """The model called `name` on the Hugging Face Hub, or kept in the folder `name`."""

    Config = PretrainedConfig
    inputs = frozenset({"tokens"})
    pretrained = True

    def __init__(self, name: str) -> None:
        self.name = name

    def note_on_prefixes(self, task: PublishedTask) -> str | None:
        hint = f"It is given none unless you choose one: --set 'families.hf:{self.name}.prefix=\"...\"'."
        return writer_loading.note_on_prefixes(local, task, hint) if (local := self._local_checkpoint()) else None

    @cached_property
    def modes(self) -> frozenset[Mode]:  # type: ignore[override]
        """The mode that its architecture supports. If the model is not downloaded yet, no mode can be ruled out."""
        if (local := self._local_checkpoint()) is None:
            return _EVERY_MODE
        return frozenset([local.mode] if local.mode else [])

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        # The mean is the better summary, and the first token is used only where the mean could not be exported.
        is_mean = (local := self._local_checkpoint()) is None or can_pool_mean(local.config.get("model_type", ""))
        values = self._shared_defaults("encode") | {"pooling": "mean" if is_mean else "first"}
        # A small model made by `pretrain` has seen little text, so its embeddings need training too.
        return values | {"train_embeddings": True} if self._is_small_and_ours() else values

    def space(self, inputs: Inputs) -> Space:
        return self.writer_space("encode") | {"batch_size": [16, 32]}

    def backbone(self, config: PretrainedConfig, mode: Mode) -> Backbone:
        raise InputError(f"The pretrained model '{self.name}' reads text, not vectors.")

    def encoder(self, config: PretrainedConfig, texts: Sequence[str], *, cased: bool) -> TokenEncoder:
        source = Checkpoint.fetch(self.name, config.commit)
        source.require("encode")
        model = source.model("AutoModel", config.layers, spare=("pooler.",))
        encoder = _encoder(model, _with_prefix_space(source.tokenizer()))
        prepare_for_tuning(model, config)
        return encoder

    def restore_encoder(self, config: PretrainedConfig, folder: Path) -> TokenEncoder:
        saved = Checkpoint(self.name, folder)
        return _encoder(saved.blank_model("AutoModel"), saved.saved_tokenizer())

    def writer_config(self, mode: Mode) -> type[Settings]:
        return EncoderDecoderConfig if mode == "seq2seq" else TuningConfig

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        return self._shared_defaults(mode) | {"batch_tokens": _BATCH_TOKENS[mode], "label_smoothing": 0.0}

    def writer_space(self, mode: Mode) -> Space:
        rate = self._learning_rate(mode)
        return {"learning_rate": Range(low=rate / 3, high=rate * 2, log=True)}

    def writer(self, config: Any, mode: Mode, texts: Sequence[str], task: PublishedTask | None = None) -> Writer:
        source = Checkpoint.fetch(self.name, config.commit)
        source.require(mode)
        writer = writer_loading.read_writer(source, task, getattr(config, "prefix", None))
        prepare_for_tuning(writer.model, config)
        return _limited(writer, config)

    def restore_writer(self, config: Any, mode: Mode, folder: Path) -> Writer:
        return _limited(writer_loading.saved_writer(Checkpoint(self.name, folder), blank=True), config)

    def _local_checkpoint(self) -> Checkpoint | None:
        return Checkpoint(self.name, folder) if (folder := locate(self.name)) else None

    def _shared_defaults(self, mode: Mode) -> dict[str, Value]:
        commit = commit_of(self.name, local.folder) if (local := self._local_checkpoint()) else None
        return {"commit": commit, "learning_rate": self._learning_rate(mode), "epochs": 4, "warmup": 0.1, "patience": 3}

    def _learning_rate(self, mode: Mode) -> float:
        """BERT-base's usual rate, scaled inversely with width. A model that is not downloaded counts as base-sized.

        Every race asks for this before it starts, so here a model of the wrong kind is refused.
        """
        if (local := self._local_checkpoint()) is None:
            return _BASE_RATE
        if self.modes:
            local.require(mode)
        if "t5" in local.config.get("model_type", ""):
            return _T5_RATE
        if mode == "encode" and self._is_small_and_ours():
            return _SMALL_RATE * _SMALL_WIDTH / max(self._width(), _SMALL_WIDTH // 2)
        return _BASE_RATE * _BASE_WIDTH / max(self._width(), 192)

    def _is_small_and_ours(self) -> bool:
        """Whether `pretrain` made it, at its smaller sizes."""
        return (Path(self.name) / f"{PRETRAINING_TASK}.json").exists() and self._width() <= _SMALL_WIDTH

    def _width(self) -> int:
        config = local.config if (local := self._local_checkpoint()) else {}
        widths = (config[key] for key in ("hidden_size", "dim", "d_model", "n_embd") if key in config)
        return int(next(widths, _BASE_WIDTH))


def _encoder(model: Any, tokenizer: Tokenizer) -> PretrainedEncoder:
    # The pooler is trained for another objective, and tasks bring their own. ALBERT's comes in two parts.
    for unused in ("pooler", "pooler_activation"):
        if hasattr(model, unused):
            setattr(model, unused, None)
    return PretrainedEncoder(model, tokenizer).train()


def _limited(writer: PretrainedWriter, config: TuningConfig) -> Writer:
    if isinstance(config, EncoderDecoderConfig) and config.max_source_length:
        writer.max_source_length = min(writer.max_source_length, config.max_source_length)
    return writer.train()


def _with_prefix_space(tokenizer: Tokenizer) -> Tokenizer:
    """Make a byte-level tokenizer encode a word the same way with and without a space before it."""
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        # Else every word of a pre-split sentence would look like the continuation of the word before.
        tokenizer.pre_tokenizer.add_prefix_space = True
        if isinstance(tokenizer.post_processor, processors.RobertaProcessing | processors.ByteLevel):
            # It trims spaces from offsets, and would take the first letter for the space that was added.
            tokenizer.post_processor.add_prefix_space = True
    return tokenizer
