"""Load a writer from a model's folder, with the tokens that start and end its outputs and the prefix of its task."""

from typing import Any

from torch import nn

from seqarena.components.base.errors import InputError
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.families.pretrained import generation
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.families.pretrained.writers import (
    WRITER_FILE,
    EncoderDecoder,
    GenerationConfig,
    LanguageModel,
    PretrainedWriter,
)

_KINDS: dict[str | None, tuple[str, type[PretrainedWriter]]] = {
    "causal": ("AutoModelForCausalLM", LanguageModel),
    "seq2seq": ("AutoModelForSeq2SeqLM", EncoderDecoder),
}


def read_writer(
    source: Checkpoint, task: PublishedTask | None, prefix: str | None, *, imported: bool = False
) -> PretrainedWriter:
    """Load a published model as a writer. Without a `prefix` it uses its own, unless that would choose a language.

    An `imported` model keeps its published generation rules. One that is fine-tuned learns from its data instead.
    """
    auto_class, kind = _KINDS[source.mode]
    tokenizer, model = source.tokenizer(), source.model(auto_class)
    if prefix is None:
        own = generation.prefixes(source.described)
        prefix = own.get(task.name, "") if task and not task.has_target_language else ""
    stated = generation.generation_settings(source, task, prefix)
    end = _token(source.described | stated, "eos_token_id", source.wrapped_tokenizer.eos_token_id)
    if kind is EncoderDecoder:
        otherwise = stated.get("bos_token_id", source.described.get("decoder_start_token_id"))
        opening = [_token(stated, "decoder_start_token_id", otherwise)]
        if "forced_bos_token_id" in stated and not imported:  # the rules of an imported model force it
            opening.append(stated["forced_bos_token_id"])
    else:
        sample = tokenizer.encode("a")
        opening = [sample.ids[0]] if sample.special_tokens_mask[:1] == [1] else []
    if end is None or None in opening:
        raise InputError(f"The model '{source.name}' does not say which tokens start and end its outputs.")
    if imported and task and task.has_target_language:
        generation.require_target_language(source, task, stated, prefix)
    rules = generation.published_rules(source, stated, end, reads_start=bool(opening)) if imported else None
    tied = model.get_output_embeddings().weight is model.get_input_embeddings().weight
    generation_config = GenerationConfig.parse(
        {"opening": opening, "end": end, "prefix": prefix, "tied": tied, "rules": rules}
    )
    return kind(model, tokenizer, generation_config, source.described)


def saved_writer(saved: Checkpoint) -> PretrainedWriter:
    """The writer that was saved in a folder, with the published weights beside it."""
    auto_class, kind = _KINDS[saved.mode]
    return kind(
        saved.model(auto_class),
        saved.saved_tokenizer(),
        GenerationConfig.parse(saved.document(WRITER_FILE)),
        saved.described,
    )


def blank_writer(saved: Checkpoint) -> PretrainedWriter:
    """The writer that was saved in a folder, ready to take its weights."""
    auto_class, kind = _KINDS[saved.mode]
    model, generation_config = saved.blank_model(auto_class), GenerationConfig.parse(saved.document(WRITER_FILE))
    model.tie_weights()
    if not generation_config.tied:  # Transformers ties T5 1.1's too, until it meets weights that differ
        output = model.get_output_embeddings()
        output.weight = nn.Parameter(output.weight.detach().clone())
    return kind(model, saved.saved_tokenizer(), generation_config, saved.described)


def note_on_prefixes(source: Checkpoint, task: PublishedTask, cure: str) -> str | None:
    """A note that lists a model's prefixes for `task`, if it has any. Only the user knows which one is meant."""
    prefixes = generation.prefixes(source.described)
    taught = ", ".join(repr(prefix) for name, prefix in prefixes.items() if name.startswith(task.name))
    return f"{source.name} was taught to {task.verb} after a prefix: {taught}. {cure}" if taught else None


def _token(stated: dict[str, Any], key: str, otherwise: int | None) -> int | None:
    """The token that a model's settings name; of several, the tokenizer's own or else the first."""
    token = stated.get(key)
    if isinstance(token, list):
        token = None if otherwise in token or not token else token[0]
    return otherwise if token is None else token
