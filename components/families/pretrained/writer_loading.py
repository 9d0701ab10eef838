"""Load a writer from a model's folder, with its start and end tokens, its prefix and its generation settings."""

from typing import Any, cast

from torch import nn

from seqarena.components.base.errors import InputError
from seqarena.components.decoding.options import GenerationRules, PublishedTask
from seqarena.components.families.pretrained.chat import ChatTemplate, ChatTokenizer
from seqarena.components.families.pretrained.files import CONFIG, Checkpoint
from seqarena.components.families.pretrained.writers import WRITER_FILE, WRITERS, GenerationConfig, PretrainedWriter

_FILE = "generation_config.json"
_LANGUAGE_KEYS = ("decoder_start_token_id", "forced_bos_token_id")
# These change what is written, and the decoder has nothing like them. Each has the value that turns it off.
_UNSUPPORTED = {
    "constraints": None,
    "dola_layers": None,
    "force_words_ids": None,
    "guidance_scale": 1,
    "max_time": None,
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "stop_strings": None,
    "token_healing": False,
    "watermarking_config": None,
}


def read_writer(
    source: Checkpoint, task: PublishedTask | None, prefix: str | None, *, imported: bool = False
) -> PretrainedWriter:
    """Load a published model as a writer. Without a `prefix` it uses its own, unless that would choose a language.

    An `imported` model keeps its published generation rules. One that is fine-tuned learns from its data instead.
    """
    kind = WRITERS[source.mode]
    tokenizer, model = source.tokenizer(), source.model(kind.auto_class)
    if prefix is None:
        prefix = source.prefixes.get(task.name, "") if task and not task.has_target_language else ""
    stated = _generation_settings(source, task, prefix)
    end = _token(source.config | stated, "eos_token_id", source.wrapped_tokenizer.eos_token_id)
    if source.mode == "seq2seq":
        otherwise = stated.get("bos_token_id", source.config.get("decoder_start_token_id"))
        opening = [_token(stated, "decoder_start_token_id", otherwise)]
        if "forced_bos_token_id" in stated and not imported:  # the rules of an imported model force it
            opening.append(stated["forced_bos_token_id"])
    else:
        sample = tokenizer.encode("a")
        opening = [sample.ids[0]] if sample.special_tokens_mask[:1] == [1] else []
    if end is None or None in opening:
        raise InputError(f"The model '{source.name}' does not say which tokens start and end its outputs.")
    if imported and task and task.has_target_language:
        _require_target_language(source, task, stated, prefix)
    chat = ChatTemplate.of(source, cast(list[int], opening), end) if task and task.is_chat else None
    if chat and source.mode == "causal":
        opening, ends = [], _ends(stated, end)
        end = own if (own := ChatTokenizer(chat, tokenizer).end_of_turn()) is not None else end
        stated = (stated if imported else {}) | {"eos_token_id": list(dict.fromkeys([end, *ends]))}
        imported = imported or len(stated["eos_token_id"]) > 1  # only rules can name several end tokens
    rules = _published_rules(source, stated, end, reads_start=bool(opening)) if imported else None
    tied = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    generation = GenerationConfig.parse(
        {"opening": opening, "end": end, "prefix": prefix, "tied": tied, "rules": rules, "chat": chat}
    )
    return kind(model, tokenizer, generation, source)


def saved_writer(saved: Checkpoint, *, blank: bool = False) -> PretrainedWriter:
    """The writer that was saved in a folder, with the published weights beside it. If `blank`, it has none yet."""
    kind, generation = WRITERS[saved.mode], GenerationConfig.parse(saved.document(WRITER_FILE))
    model = saved.blank_model(kind.auto_class) if blank else saved.model(kind.auto_class)
    if blank:
        model.tie_weights()
        if not generation.tied:  # Transformers ties T5 1.1's too, until it meets weights that differ
            output = model.get_output_embeddings()
            output.weight = nn.Parameter(output.weight.detach().clone())
    return kind(model, saved.saved_tokenizer(), generation, saved)


def note_on_prefixes(source: Checkpoint, task: PublishedTask, hint: str) -> str | None:
    """A note that lists a model's prefixes for `task`, if it has any. Only the user knows which one is meant."""
    taught = ", ".join(repr(prefix) for name, prefix in source.prefixes.items() if name.startswith(task.name))
    return f"{source.name} was taught to {task.verb} after a prefix: {taught}. {hint}" if taught else None


def _token(stated: dict[str, Any], key: str, otherwise: int | None) -> int | None:
    """The token that a model's settings name; of several, the tokenizer's own or else the first."""
    token = stated.get(key)
    if isinstance(token, list):
        token = None if otherwise in token or not token else token[0]
    return otherwise if token is None else token


def _ends(stated: dict[str, Any], end: int) -> list[int]:
    """All the tokens at which the model stops."""
    ends = stated.get("eos_token_id")
    return ends if ends and isinstance(ends, list) else [end]


def _generation_settings(source: Checkpoint, task: PublishedTask | None, prefix: str | None) -> dict[str, Any]:
    """What `generate` would use, under the model's own settings for `task`. A `prefix` chooses among several."""
    # As in Transformers, config.json counts only for an older model that has no other file.
    if (stated := source.document(_FILE)) is None:
        stated = source.config
        if stated.get("force_bos_token_to_be_generated"):
            stated = stated | {"forced_bos_token_id": stated.get("bos_token_id")}
    if not isinstance(stated, dict):
        raise InputError(f"The {_FILE} of the model '{source.name}' is not a JSON object.")
    own = next(iter(_task_settings(source, task, prefix)), {})
    stated = {key: value for file in (stated, own) for key, value in file.items() if value is not None}
    return _with_target_language(source, stated) if task and task.has_target_language else stated


def _published_rules(source: Checkpoint, stated: dict[str, Any], end: int, *, reads_start: bool) -> GenerationRules:
    """The rules among a model's `_generation_settings`. Refuses a setting that the decoder cannot apply."""
    if keys := [key for key, off in _UNSUPPORTED.items() if stated.get(key, off) not in (off, [])]:
        raise InputError(
            f"The model '{source.name}' is published with the generation setting '{keys[0]}', which seqarena cannot "
            f"apply. To do without it, import a copy of the model's folder with that key removed from {_FILE}."
        )
    rules = {key: stated[key] for key in stated.keys() & GenerationRules.model_fields}
    rules |= {"eos_token_id": _ends(stated, end), "reads_start": reads_start}
    return GenerationRules.parse(rules, where="generation_config")


def _require_target_language(
    source: Checkpoint, task: PublishedTask, stated: dict[str, Any], prefix: str | None
) -> None:
    """Refuse a multilingual model whose files do not specify the target language."""
    choices = _task_settings(source, task, prefix)
    if len({tuple(own.get(key) for key in _LANGUAGE_KEYS) for own in choices}) > 1:
        hint = f"Choose one with --prefix, or keep one of the 'task_specific_params' in a copy's {CONFIG}."
    elif hasattr(source.wrapped_tokenizer, "tgt_lang") and not _names_a_language(source, stated):
        hint = f"Import a copy whose {_FILE} has that language's token as 'forced_bos_token_id'."
    else:
        return
    raise InputError(f"The model '{source.name}' writes several languages, and does not say which one is meant. {hint}")


def _task_settings(source: Checkpoint, task: PublishedTask | None, prefix: str | None) -> list[dict[str, Any]]:
    tasks = source.config.get("task_specific_params") or {}
    own = [settings for name, settings in tasks.items() if task and name.startswith(task.name)]
    return [settings for settings in own if (settings.get("prefix") or "").strip() == (prefix or "").strip()] or own


def _with_target_language(source: Checkpoint, stated: dict[str, Any]) -> dict[str, Any]:
    """NLLB and mBART may keep their target language in their tokenizer's settings alone."""
    tokenizer = source.wrapped_tokenizer
    if not (language := getattr(tokenizer, "tgt_lang", None)) or _names_a_language(source, stated):
        return stated
    # The first mBART starts its outputs with the language. Its successors write it after their start token.
    key = "decoder_start_token_id" if type(tokenizer).__name__ == "MBartTokenizer" else "forced_bos_token_id"
    return stated | {key: tokenizer.convert_tokens_to_ids(language)}


def _names_a_language(source: Checkpoint, stated: dict[str, Any]) -> bool:
    tokenizer = source.wrapped_tokenizer
    plain = (None, tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id)
    return any(stated.get(key) not in plain for key in _LANGUAGE_KEYS)
