"""Read a model's published generation settings: its generation config, and its `task_specific_params`."""

from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.decoding.options import GenerationRules, PublishedTask
from seqarena.components.families.pretrained.files import CONFIG, Checkpoint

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


def generation_settings(source: Checkpoint, task: PublishedTask | None, prefix: str | None) -> dict[str, Any]:
    """What `generate` would use, under the model's own settings for `task`. A `prefix` chooses among several."""
    # As in Transformers, config.json counts only for an older model that has no other file.
    if (stated := source.document(_FILE)) is None:
        stated = source.described
        if stated.get("force_bos_token_to_be_generated"):
            stated = stated | {"forced_bos_token_id": stated.get("bos_token_id")}
    if not isinstance(stated, dict):
        raise InputError(f"The {_FILE} of the model '{source.name}' is not a JSON object.")
    own = next(iter(_task_settings(source, task, prefix)), {})
    stated = {key: value for file in (stated, own) for key, value in file.items() if value is not None}
    return _with_target_language(source, stated) if task and task.has_target_language else stated


def published_rules(source: Checkpoint, stated: dict[str, Any], end: int, *, reads_start: bool) -> GenerationRules:
    """The rules among a model's `generation_settings`. Refuses a setting that the decoder cannot apply."""
    if keys := [key for key, off in _UNSUPPORTED.items() if stated.get(key, off) not in (off, [])]:
        raise InputError(
            f"The model '{source.name}' is published with the generation setting '{keys[0]}', which seqarena cannot "
            f"apply. To do without it, import a copy of the model's folder with that key removed from {_FILE}."
        )
    ends = stated.get("eos_token_id")
    rules = {key: stated[key] for key in stated.keys() & GenerationRules.model_fields}
    rules |= {"eos_token_id": ends if ends and isinstance(ends, list) else [end], "reads_start": reads_start}
    return GenerationRules.parse(rules, where="generation_config")


def require_target_language(
    source: Checkpoint, task: PublishedTask, stated: dict[str, Any], prefix: str | None
) -> None:
    """Refuse a multilingual model whose files do not specify the target language."""
    choices = _task_settings(source, task, prefix)
    if len({tuple(own.get(key) for key in _LANGUAGE_KEYS) for own in choices}) > 1:
        cure = f"Choose one with --prefix, or keep one of the 'task_specific_params' in a copy's {CONFIG}."
    elif hasattr(source.wrapped_tokenizer, "tgt_lang") and not _names_a_language(source, stated):
        cure = f"Import a copy whose {_FILE} has that language's token as 'forced_bos_token_id'."
    else:
        return
    raise InputError(f"The model '{source.name}' writes several languages, and does not say which one is meant. {cure}")


def prefixes(described: dict[str, Any]) -> dict[str, str]:
    """The prefixes that a model was trained with, by Transformers' name of the task."""
    tasks = described.get("task_specific_params") or {}
    return {task: options["prefix"] for task, options in tasks.items() if (options.get("prefix") or "").strip()}


def _task_settings(source: Checkpoint, task: PublishedTask | None, prefix: str | None) -> list[dict[str, Any]]:
    tasks = source.described.get("task_specific_params") or {}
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
