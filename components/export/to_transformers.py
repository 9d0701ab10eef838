"""Export a model as a folder that Transformers loads with its own classes."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.exportable import ExportableEncoder, ExportableWriter
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.search import decode
from seqarena.components.export import checking, tokenizer_files
from seqarena.components.families.bert.family import MaskedModel
from seqarena.components.families.pretrained import stock_heads
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.writers import PretrainedWriter
from seqarena.components.hub.quiet import quiet

_FIRST_TOKEN = ("first", "last")  # a pretrained encoder's summary is its first token's state
_CHECKED_TOKENS, _CHECKED_PROMPTS = 6, 3
_LINEARISED = (
    "The stock head's activation is given inputs on which it is linear, so that the head equals the one layer that "
    "was trained. Keep the weights in float32, since float16 cannot hold them, and do not train them further."
)
_BEAMS = "Transformers may end a beam search later than seqarena does, and so find another text. Greedy search agrees."
_MEAN_LAYER = (
    "The classifier reads the mean of all tokens. Where the architecture has no setting for that, one more layer takes "
    "the mean, by attending to every token equally."
)


def write_encoder(bundle: Bundle, model: ExportableEncoder, folder: Path) -> tuple[float, list[str]]:
    """Write the model and its tokenizer. Returns the largest difference in the check, and notes on its head."""
    encoder, settings = model.encoder, tokenizer_files.label_settings(model)
    if not isinstance(encoder, PretrainedEncoder):
        raise InputError("Transformers has no class for a network that was trained from scratch. Use --format onnx.")
    if model.adapter is not None:
        raise InputError(
            "An earlier release put an MLP between its frozen encoder and its head, for which Transformers has no "
            "place. Use --format onnx, or train it again."
        )
    notes = []
    if model.head is None:
        whole = encoder.whole if isinstance(encoder, MaskedModel) else encoder.model
        stock = stock_heads.with_own_head(whole, model.kind, settings)
    else:
        mean = _pools_mean(model, encoder.model.config.model_type)
        stock = stock_heads.with_linear_head(encoder.model, model.kind, settings, model.head, mean=mean)
        notes = [_MEAN_LAYER] * mean + [_LINEARISED] * (model.pooling is not None)
    inputs = ["input_ids", *["token_type_ids"] * encoder.reads_segments, "attention_mask"]
    tokenizer_files.write_encoder_tokenizer(model, inputs, folder, batches=False)
    loaded = _saved_and_loaded(stock, f"AutoModelFor{model.kind}", folder)

    def run(batch: Mapping[str, Tensor]) -> Tensor:
        output = loaded(**{name: batch[name] for name in inputs})
        return output.logits if "logits" in output else torch.stack([output.start_logits, output.end_logits], dim=-1)

    return checking.encoder_difference(bundle, model, tokenizer_files.load_tokenizer(folder), run), notes


@torch.no_grad()
def write_writer(bundle: Bundle, model: ExportableWriter, folder: Path, format: str) -> tuple[float, list[str]]:
    """Write the model, its tokenizer and how it generates. Returns the check's largest difference, and notes."""
    from transformers import GenerationConfig

    if not isinstance(writer := model.writer, PretrainedWriter):
        raise InputError(
            "Only seqarena can run a writer that was trained from scratch. Serve it, or fine-tune an hf: family."
        )
    if format != "transformers":
        raise InputError(
            "Writing a text takes a decoding loop, which a graph does not hold. Use --format transformers."
        )
    reads_source, tokens = writer.model.config.is_encoder_decoder, _special_tokens(writer)
    rules = writer.rules.model_dump(mode="json", exclude={"reads_start"}, exclude_defaults=True) if writer.rules else {}
    stock = copy.copy(writer.model)  # the weights are shared, and the settings are not
    stock.config = copy.deepcopy(stock.config)
    stock.generation_config = GenerationConfig(**{"do_sample": False, **tokens, **_greedy(rules), **model.generation})
    if prefix := writer.generation.prefix:
        stock.config.prefix = prefix

    longest = writer.max_source_length if reads_source else writer.max_length
    settings = {
        **_token_settings(writer, tokens),
        "model_max_length": longest,
        "model_input_names": ["input_ids", "attention_mask"],
        "padding_side": "right" if reads_source else "left",
    }
    tokenizer_files.write_tokenizer(writer.tokenizer, settings, folder)
    loaded, tokenizer = _saved_and_loaded(stock, writer.auto_class, folder), tokenizer_files.load_tokenizer(folder)

    differences = []
    for probe in checking.probes(bundle, model, writer.tokenizer, longest)[-_CHECKED_PROMPTS:]:
        if isinstance(given := probe.texts[0], str):
            found = tokenizer(prefix + given)["input_ids"]
        else:
            found = tokenizer.apply_chat_template(given, add_generation_prompt=True, sanitize_control_tokens=True)
            found = found["input_ids"]
        opening = [] if reads_source else list(writer.generation.opening)
        checking.require_same_tokens(probe._replace(ids=[*opening, *probe.ids]), found)
        differences.append(_generation_difference(writer, loaded, probe.ids, torch.tensor([found])))
    return max(differences), [_BEAMS] * (writer.rules is None and "num_beams" in model.generation)


def _pools_mean(model: ExportableEncoder, model_type: str) -> bool:
    """Whether the head reads the mean of the tokens. Refuses a pooling that no stock model can do."""
    if model.pooling is None or model.pooling.name in _FIRST_TOKEN:
        return False
    if model.pooling.name == "mean" and stock_heads.can_pool_mean(model_type):
        return True
    raise InputError(
        f"Transformers' classifiers of type '{model_type}' cannot do 'pooling: {model.pooling.name}'. Use --format "
        f"onnx, or train it with 'pooling: {'mean' if stock_heads.can_pool_mean(model_type) else 'first'}'."
    )


def _saved_and_loaded(stock: Any, auto_class: str, folder: Path) -> Any:
    import transformers

    with quiet():
        stock.save_pretrained(folder)
        return getattr(transformers, auto_class).from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def _special_tokens(writer: PretrainedWriter) -> dict[str, int]:
    """The keys of a generation config that name the tokens with which the writer opens, ends and pads."""
    config, padding = writer.model.config, getattr(writer.model.config, "pad_token_id", None)
    roles = ("decoder_start_token_id", "forced_bos_token_id") if config.is_encoder_decoder else ("bos_token_id",)
    opening = dict(zip(roles, writer.generation.opening or (writer.start,), strict=False))
    return {**opening, "eos_token_id": writer.end, "pad_token_id": writer.end if padding is None else padding}


def _token_settings(writer: PretrainedWriter, tokens: Mapping[str, int]) -> dict[str, Any]:
    """The keys of tokenizer_config.json that name the special `tokens`, or the chat template and those that it uses."""
    roles = ("bos_token", "eos_token", "pad_token")
    names = {role: writer.tokenizer.id_to_token(tokens[f"{role}_id"]) for role in roles if f"{role}_id" in tokens}
    if chat := writer.generation.chat:
        return {"pad_token": names["pad_token"], **chat.special_tokens, "chat_template": chat.source}
    return {**names, "split_special_tokens": True}  # as in seqarena, a user's "</s>" is text


def _greedy(rules: Mapping[str, Any]) -> dict[str, Any]:
    """Without the settings of sampling, which Transformers refuses to save beside `do_sample: false`."""
    unused = {"temperature", "top_k", "top_p"} | (
        set() if "num_beams" in rules else {"length_penalty", "early_stopping"}
    )
    return {key: value for key, value in rules.items() if key not in unused}


def _generation_difference(writer: PretrainedWriter, loaded: Any, ids: Any, inputs: Tensor) -> float:
    """Require the same greedy tokens after one prompt or source, and compare the logits of the first."""
    reads_source, forced = loaded.config.is_encoder_decoder, len(writer.generation.opening[1:])
    options = Decoding(max_new_tokens=_CHECKED_TOKENS, rules=writer.rules)
    [expected] = decode(writer, [()], [ids], options) if reads_source else decode(writer, [ids], None, options)
    with quiet():
        output = loaded.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            num_beams=1,
            max_new_tokens=_CHECKED_TOKENS + forced,
            output_logits=True,
            return_dict_in_generate=True,
        )
    written = output.sequences[0, 1 + forced if reads_source else inputs.shape[1] :].tolist()
    if written not in (expected, [*expected, writer.end]):
        raise InputError("Transformers writes another text with it than seqarena does.")
    source, read = (inputs, [writer.start]) if reads_source else (None, [writer.start, *ids])
    cache = writer.begin(source, None if source is None else torch.ones_like(source, dtype=torch.bool))
    return checking.difference(writer.step(torch.tensor([read]), cache)[0], output.logits[forced])
