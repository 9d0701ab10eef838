"""Making a writer of a model's folder: the tokens that open and end its outputs, and the prefix of its task."""

from typing import Any

from torch import nn

from seqarena.components.errors import InputError
from seqarena.components.families.pretrained_files import Checkpoint
from seqarena.components.families.pretrained_writers import (
    HABITS,
    EncoderDecoder,
    Habits,
    LanguageModel,
    PretrainedWriter,
)

_KINDS: dict[str | None, tuple[str, type[PretrainedWriter]]] = {
    "causal": ("AutoModelForCausalLM", LanguageModel),
    "seq2seq": ("AutoModelForSeq2SeqLM", EncoderDecoder),
}


def read_writer(source: Checkpoint, task: str | None, prefix: str | None) -> PretrainedWriter:
    """The writer in a folder as its makers published it. Without a `prefix`, a summarizer is given its own."""
    auto_class, kind = _KINDS[source.mode]
    tokenizer, model = source.tokenizer(), source.model(auto_class)
    stated = generation_settings(source)
    end = _token(stated, "eos_token_id", source.wrapped_tokenizer.eos_token_id)
    if kind is EncoderDecoder:
        opening = [_token(stated, "decoder_start_token_id", stated.get("bos_token_id"))]
        opening += [stated["forced_bos_token_id"]] if "forced_bos_token_id" in stated else []
    else:
        opening = [token for token in tokenizer.encode("").ids[:1] if token == source.wrapped_tokenizer.bos_token_id]
    if end is None or None in opening:
        raise InputError(f"The model '{source.name}' does not say which tokens start and end its outputs.")
    if prefix is None:
        prefix = prefixes(source).get("summarization", "") if task == "summarize" else ""
    tied = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    habits = Habits.parse({"opening": opening, "end": end, "prefix": prefix, "tied": tied})
    return kind(model, tokenizer, habits, source.described)


def saved_writer(saved: Checkpoint) -> PretrainedWriter:
    """The writer that was saved in a folder, with the published weights beside it."""
    auto_class, kind = _KINDS[saved.mode]
    return kind(saved.model(auto_class), saved.saved_tokenizer(), Habits.parse(saved.document(HABITS)), saved.described)


def blank_writer(saved: Checkpoint) -> PretrainedWriter:
    """The writer that was saved in a folder, ready to take its weights."""
    auto_class, kind = _KINDS[saved.mode]
    model, habits = saved.blank_model(auto_class), Habits.parse(saved.document(HABITS))
    model.tie_weights()
    if not habits.tied:  # Transformers ties T5 1.1's too, until it meets weights that differ
        output = model.get_output_embeddings()
        output.weight = nn.Parameter(output.weight.detach().clone())
    return kind(model, saved.saved_tokenizer(), habits, saved.described)


def generation_settings(source: Checkpoint) -> dict[str, Any]:
    """Those that a model states. Older models keep them in config.json."""
    files = (source.described, source.document("generation_config.json") or {})
    return {key: value for file in files for key, value in file.items() if value is not None}


def prefixes(source: Checkpoint) -> dict[str, str]:
    """The prefixes that a model was taught, by Transformers' name of the task."""
    tasks = source.described.get("task_specific_params") or {}
    return {task: options["prefix"] for task, options in tasks.items() if (options.get("prefix") or "").strip()}


def note_on_translating(source: Checkpoint, cure: str) -> str | None:
    """For a model that translates only when a prefix asks it to. Which languages are meant, only the user knows."""
    taught = [repr(prefix) for task, prefix in prefixes(source).items() if task.startswith("translation")]
    return f"{source.name} was taught to translate after a prefix: {', '.join(taught)}. {cure}" if taught else None


def _token(stated: dict[str, Any], key: str, otherwise: int | None) -> int | None:
    """The token that a model's settings name; of several, the tokenizer's own or else the first."""
    token = stated.get(key)
    if isinstance(token, list):
        token = None if otherwise in token or not token else token[0]
    return otherwise if token is None else token
