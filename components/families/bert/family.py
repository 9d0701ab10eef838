"""`bert`, which starts from random weights, and `hf:` models that continue pretraining with their own heads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from tokenizers import Tokenizer
from torch import Tensor

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings, Value
from seqarena.components.core.family import MaskedEncoder, MaskedFamily
from seqarena.components.families.bert.initialization import init_bert_weights
from seqarena.components.families.pretrained.family import HuggingFace, PretrainedEncoder
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.families.pretrained.output_layer import OutputPositionSelector
from seqarena.components.families.pretrained.tuning import TuningConfig, prepare_for_tuning
from seqarena.components.families.tokenization.tokenizer import build_tokenizer, learn_vocabulary
from seqarena.components.hub.quiet import quiet
from seqarena.components.training.batches import pick

_ROLES = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}
_COUNTED_TEXTS = 50_000
# From this many characters on: width, layers, vocabulary, positions, learning rate, batch size, epochs.
_SIZES = (
    (0, 128, 2, 6_000, 256, 3e-3, 32, 40),
    (10**7, 256, 4, 16_000, 256, 1e-3, 64, 20),
    (10**8, 512, 8, 30_000, 512, 5e-4, 128, 10),
)


class MaskedModel(PretrainedEncoder, MaskedEncoder):
    """A Transformers model with its masked-word head, and its next-sentence head if it has one."""

    def __init__(self, model: Any, wrapped_tokenizer: Any, *, shifts: bool = False) -> None:
        tokenizer = Tokenizer.from_str(wrapped_tokenizer.backend_tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        super().__init__(model.base_model, tokenizer)
        self.whole, self.wrapped_tokenizer, self.shifts = model, wrapped_tokenizer, shifts
        self.mask, self.special = wrapped_tokenizer.mask_token_id, frozenset(wrapped_tokenizer.all_special_ids)
        self.selector = OutputPositionSelector(model)
        self.has_nsp_head = any("seq_relationship" in name for name, _ in model.named_parameters())

    @classmethod
    def read(cls, source: Checkpoint) -> Self:
        """The model in a folder, with its weights."""
        source.require("encode")
        if source.wrapped_tokenizer.mask_token_id is None:
            raise InputError(f"The model '{source.name}' has no mask token, so it cannot fill in words.")
        has_pair_head = "cls.seq_relationship.weight" in source.weights()
        model = source.model("AutoModelForPreTraining" if has_pair_head else "AutoModelForMaskedLM")
        return cls(model, source.wrapped_tokenizer)

    def mlm_logits(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor | None]:
        inputs = {"input_ids": ids, "attention_mask": self.attention_mask(mask)}
        if self.reads_segments:
            inputs["token_type_ids"] = segments
        if self.shifts and self.training:
            # Short sequences are the quickest to learn from. A random start offset trains every position embedding.
            starts = torch.randint(self.max_length - ids.shape[1] + 1, (len(ids), 1), device=ids.device)
            inputs["position_ids"] = starts + torch.arange(ids.shape[1], device=ids.device)
        output = self.selector.run(self.whole, lambda states: pick(states, chosen), **inputs)
        logits = output.prediction_logits if self.has_nsp_head else output.logits
        # A few architectures use the output layer's weights without calling it.
        return pick(logits, chosen) if logits.ndim == 3 else logits, output.get("seq_relationship_logits")

    def save(self, folder: Path) -> None:
        with quiet():
            self.whole.save_pretrained(folder)
            self.wrapped_tokenizer.save_pretrained(folder)


class BertConfig(Settings):
    width: int = Field(128, ge=8)
    layers: int = Field(2, ge=1)
    heads: int = Field(4, ge=1)
    dropout: float = Field(0.0, ge=0, lt=1)
    vocabulary: int = Field(6_000, ge=1)
    """The most subwords to learn. Every character of the corpus is kept, whatever this says."""
    positions: int = Field(256, ge=8)
    """The most tokens that the model can read in one pass, in pretraining and in any later fine-tuning."""
    cased: bool = False

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads or self.width < 2 * self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}), and at least twice it")
        return self


class Bert(MaskedFamily[BertConfig]):
    """Token, segment and position embeddings under a Transformer, with a WordPiece vocabulary from the corpus."""

    Config = BertConfig

    def corpus_defaults(self, characters: int) -> dict[str, Value]:
        _, *values = max(size for size in _SIZES if size[0] <= characters)
        keys = ("width", "layers", "vocabulary", "positions", "learning_rate", "batch_size", "epochs")
        sized: dict[str, Value] = dict(zip(keys, values, strict=True))
        return sized | {"heads": max(int(values[0]) // 64, 4), "weight_decay": 0.1}

    def encoder(self, config: BertConfig, texts: Sequence[str], *, cased: bool) -> MaskedModel:
        import transformers

        pieces = learn_vocabulary(texts, config.vocabulary, cased=config.cased)
        tokenizer = build_tokenizer([_ROLES["mask_token"], *pieces], cased=config.cased)
        architecture = transformers.BertConfig(
            vocab_size=tokenizer.get_vocab_size(),
            hidden_size=config.width,
            intermediate_size=4 * config.width,
            num_hidden_layers=config.layers,
            num_attention_heads=config.heads,
            max_position_embeddings=config.positions,
            hidden_dropout_prob=config.dropout,
            attention_probs_dropout_prob=config.dropout,
            initializer_range=0.55 / config.width**0.5,  # BERT's own 0.02 at its width of 768
        )
        model = transformers.BertForPreTraining(architecture)
        sample = tokenizer.encode_batch(list(texts[:: len(texts) // _COUNTED_TEXTS + 1]), add_special_tokens=False)
        ids = torch.tensor([token for text in sample for token in text.ids], dtype=torch.int64)
        init_bert_weights(model, ids.bincount(minlength=architecture.vocab_size))
        # Use the generic class, because BERT's tokenizer class would replace our word-splitting rules with its own.
        wrapped = transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            model_max_length=config.positions,
            model_input_names=["input_ids", "token_type_ids", "attention_mask"],
            **_ROLES,
        )
        return MaskedModel(model, wrapped, shifts=True)

    def restore_encoder(self, config: BertConfig, folder: Path) -> MaskedModel:
        return MaskedModel.read(Checkpoint("bert", folder))


class PretrainedMaskedLM(MaskedFamily[TuningConfig]):
    """The masked-word model called `name` on the Hugging Face Hub, or kept in the folder `name`."""

    Config = TuningConfig
    pretrained = True

    def __init__(self, name: str) -> None:
        self.name = name

    def corpus_defaults(self, characters: int) -> dict[str, Value]:
        usual = HuggingFace(self.name).defaults("tokens")
        own: dict[str, Value] = {"epochs": 3, "batch_size": 16, "train_embeddings": True}
        return own | {key: usual[key] for key in ("learning_rate", "commit")}

    def encoder(self, config: TuningConfig, texts: Sequence[str], *, cased: bool) -> MaskedModel:
        encoder = MaskedModel.read(Checkpoint.fetch(self.name, config.commit))
        prepare_for_tuning(encoder.whole, config)
        return encoder

    def restore_encoder(self, config: TuningConfig, folder: Path) -> MaskedModel:
        return MaskedModel.read(Checkpoint(self.name, folder))
