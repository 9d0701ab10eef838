"""Write a model's tokenizer as the files that Transformers and the tokenizers library load."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers

from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.family import MaskedEncoder
from seqarena.components.families.pretrained.files import TOKENIZER
from seqarena.components.hub.quiet import quiet

_USUAL_NAMES = {
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "mask_token": ("[MASK]", "<mask>"),
}


def write_tokenizer(tokenizer: Tokenizer, settings: Mapping[str, Any], folder: Path) -> None:
    """The generic class reads tokenizer.json as it is, where an architecture's own would rebuild it by its rules."""
    tokenizer.save(str(folder / TOKENIZER))
    own = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False, **settings}
    write_json(folder / "tokenizer_config.json", {key: value for key, value in own.items() if value is not None})


def write_encoder_tokenizer(model: ExportableEncoder, inputs: list[str], folder: Path, *, batches: bool) -> None:
    """Write the tokenizer that gives a network its `inputs`. With `batches`, it pads and truncates unasked."""
    encoder, tokenizer = model.encoder, Tokenizer.from_str(model.encoder.tokenizer.to_str())
    if model.normalizer:
        steps = [getattr(normalizers, model.normalizer)(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    special = {token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special}
    special = special or set(tokenizer.get_vocab())  # a from-scratch tokenizer has them as plain entries
    roles = {role: next((name for name in names if name in special), None) for role, names in _USUAL_NAMES.items()}
    if (padding := padding_id(model)) is not None:
        roles["pad_token"] = tokenizer.id_to_token(padding)
    if isinstance(encoder, MaskedEncoder):
        roles["mask_token"] = tokenizer.id_to_token(encoder.mask)
    if batches:
        tokenizer.enable_truncation(model.max_length)
        tokenizer.enable_padding(pad_id=padding or 0, pad_token=tokenizer.id_to_token(padding or 0))
    settings = {"model_max_length": model.max_length, "model_input_names": inputs, **roles}
    # As in seqarena, a user's "[SEP]" is text. The mask token alone must be found in a text.
    write_tokenizer(tokenizer, {**settings, "split_special_tokens": not isinstance(encoder, MaskedEncoder)}, folder)


def padding_id(model: ExportableEncoder) -> int | None:
    """The padding token that a Transformers encoder states, if any."""
    config = getattr(getattr(model.encoder, "model", None), "config", None)
    padding: int | None = getattr(config, "pad_token_id", None)
    return padding


def load_tokenizer(folder: Path) -> Any:
    from transformers import AutoTokenizer

    with quiet():
        return AutoTokenizer.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def label_settings(model: ExportableEncoder) -> dict[str, Any]:
    """The keys of config.json that say what the outputs mean."""
    if not model.labels:
        return dict(model.config)
    numbers = {label: number for number, label in enumerate(model.labels)}
    return {"id2label": dict(enumerate(model.labels)), "label2id": numbers, **model.config}


def write_json(file: Path, document: Mapping[str, Any]) -> None:
    file.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
