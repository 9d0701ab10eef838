"""Transformers' language models and encoder-decoders as `Writer`s, decoding with their own key/value caches."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, cast

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from seqarena.components.base.chat import Message
from seqarena.components.base.settings import Settings
from seqarena.components.decoding.options import GenerationRules
from seqarena.components.decoding.writer import Cache, Writer
from seqarena.components.families.pretrained.cache import TransformersCache
from seqarena.components.families.pretrained.chat import ChatTemplate, ChatTokenizer
from seqarena.components.families.pretrained.files import (
    Checkpoint,
    eager_attention,
    positions,
    save_config_and_tokenizer,
)
from seqarena.components.families.pretrained.output_layer import OutputPositionSelector
from seqarena.components.training.batches import flat_indices, pick

WRITER_FILE = "writer.json"
# Their caches hold only keys and values, through which gradients flow.
_SHARE_PREFIXES = ("gpt2", "llama", "mistral", "qwen2", "qwen3")


class GenerationConfig(Settings):
    """The tokens, prefix and rules that a model generates with, which its config.json does not give in full."""

    opening: tuple[int, ...]
    """The tokens that it reads before an output. A fine-tuned BART has two; GPT-2 has none, and opens with `end`."""
    end: int
    prefix: str = ""
    """The text that is prepended to each source."""
    tied: bool
    """Whether its output layer is tied to its input embeddings."""
    rules: GenerationRules | None = None
    chat: ChatTemplate | None = None
    """The template of a model that was made to chat. A language model's has its opening tokens in it."""


class PretrainedWriter(Writer):
    """The base class of `LanguageModel` and `EncoderDecoder`, which wraps a Transformers model and its tokenizer."""

    auto_class: ClassVar[str]

    def __init__(self, model: Any, tokenizer: Tokenizer, generation: GenerationConfig, source: Checkpoint) -> None:
        super().__init__()
        self.model, self.tokenizer, self.generation, self.source = model, tokenizer, generation, source
        tokenizer.encode_special_tokens = True  # a user's "</s>" is text
        self.start, self.end = (generation.end, *generation.opening)[-1], generation.end
        self.reads_start = bool(generation.opening)
        self.max_source_length = positions(model)
        self.max_length = positions(model, "decoder") - len(generation.opening[:-1])
        self.rules, self.instructions = generation.rules, [*source.prefixes.values()]
        self.chat = ChatTokenizer(generation.chat, tokenizer) if generation.chat else None
        self.has_chat_template = self.chat is not None
        self.selector = OutputPositionSelector(model)
        self.accepts = frozenset(inspect.signature(model.forward).parameters)
        self.cache_name = "cache" if "cache" in self.accepts else "past_key_values"  # renamed within Transformers 5

    def source_tokens(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self.tokenizer.encode_batch([self.generation.prefix + text for text in texts])
        return [encoding.ids or [self.end] for encoding in encodings]

    def chat_tokens(self, messages: Sequence[Message]) -> list[int]:
        return self.chat.prompt(messages) if self.chat else super().chat_tokens(messages)

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        spelt = self.tokenizer.decode_batch([[token] for token in tokens], skip_special_tokens=False)
        return [text or self.tokenizer.id_to_token(token) or "?" for token, text in zip(tokens, spelt, strict=True)]

    def merge(self, caches: Sequence[Cache]) -> Cache:
        if "longrope" in str(getattr(self.model.config, "rope_parameters", None)):
            raise NotImplementedError("The longest row of a batch would choose the frequencies of all.")
        return TransformersCache.merge(cast(Sequence[TransformersCache], caches))

    def save(self, folder: Path) -> None:
        save_config_and_tokenizer(self.source.config, self.tokenizer, folder)
        (folder / WRITER_FILE).write_text(self.generation.model_dump_json(indent=2))

    def _logits_at(self, wanted: Tensor, **inputs: Any) -> Tensor:
        """The [wanted positions, vocabulary] logits at the flat indices `wanted`."""
        output = self.selector.run(self.model, lambda states: pick(states, wanted)[None], **inputs, use_cache=False)
        logits: Tensor = output.logits[0]
        return logits

    def _advance(self, past: TransformersCache, **inputs: Any) -> tuple[Tensor, Cache]:
        inputs[self.cache_name] = past.keys_and_values
        if "logits_to_keep" in self.accepts:
            inputs["logits_to_keep"] = 1
        output = self.model(**inputs, use_cache=True, return_dict=True)
        return output.logits[:, -1], replace(past, keys_and_values=output[self.cache_name], started=True)


class LanguageModel(PretrainedWriter):
    """A decoder-only model, such as GPT-2.

    A model that was trained without a start token is given ours only where there is nothing else to read, so that it
    continues a prompt exactly as it does in Transformers.
    """

    auto_class = "AutoModelForCausalLM"
    is_causal = True

    def forward(
        self, ids: Tensor, mask: Tensor, source: Tensor | None, source_mask: Tensor | None, places: Tensor | None = None
    ) -> Tensor:
        if self.chat and places is not None:  # a conversation's first token is never predicted
            return self.after_prefix(ids, mask, places, 0)
        places, (rows, time) = flat_indices(mask) if places is None else places, ids.shape
        if self.generation.opening or time == 1:
            return self._logits_at(places, input_ids=ids)  # padding is on the right, where no real position looks
        order = (places % time).clamp(max=1).argsort(stable=True)  # each row's first position, then all the later ones
        later = places[order[rows:]]
        firsts = self._logits_at(torch.arange(rows, device=ids.device), input_ids=ids[:, :1])
        rests = self._logits_at(later - later // time - 1, input_ids=ids[:, 1:])
        return torch.cat([firsts, rests]).index_select(0, order.argsort())

    def after_prefix(self, ids: Tensor, mask: Tensor, places: Tensor, shared: int) -> Tensor:
        """Read the shared tokens once, and give their keys and values to every row."""
        (rows, time), unread, past = ids.shape, 1, {}
        if shared and self.model.config.model_type in _SHARE_PREFIXES:
            prefix, unread = ids[:1, 1 : 1 + shared], 1 + shared
            output = self.selector.run(self.model, lambda states: states[:, :0], input_ids=prefix, use_cache=True)
            output[self.cache_name].reorder_cache(ids.new_zeros(rows))
            past = {self.cache_name: output[self.cache_name]}
        return self._logits_at(places - (places // time + 1) * unread, input_ids=ids[:, unread:], **past)

    def begin(self, source: Tensor | None, source_mask: Tensor | None) -> Cache:
        return TransformersCache()

    def step(self, ids: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        assert isinstance(cache, TransformersCache)
        if (mask := cache.mask(ids.shape[1])) is not None:
            own = {"position_ids": mask.cumsum(1)[:, -ids.shape[1] :] - 1} if "position_ids" in self.accepts else {}
            return self._advance(cache, input_ids=ids, attention_mask=mask, **own)
        if cache.started or self.generation.opening:
            return self._advance(cache, input_ids=ids)
        if ids.shape[1] > 1:
            return self._advance(cache, input_ids=ids[:, 1:])
        return self._advance(cache, input_ids=ids)[0], TransformersCache(started=True)

    def attention(self, ids: Tensor, source: Tensor | None) -> list[Tensor]:
        unread = 0 if self.generation.opening or len(ids) == 1 else 1
        with eager_attention(self.model):
            output = self.model(input_ids=ids[None, unread:], use_cache=False, output_attentions=True, return_dict=True)
        layers = [F.pad(layer[0], (unread, 0, unread, 0)) for layer in output.attentions or ()]
        for layer in layers:
            layer[:, 0, 0] = 1
        return layers


class EncoderDecoder(PretrainedWriter):
    """A model such as T5 or BART. The last of the opening tokens is `start`, and any before it are added here."""

    auto_class = "AutoModelForSeq2SeqLM"

    def forward(
        self, ids: Tensor, mask: Tensor, source: Tensor | None, source_mask: Tensor | None, places: Tensor | None = None
    ) -> Tensor:
        places, opened, time = flat_indices(mask) if places is None else places, self._opened(ids), ids.shape[1]
        wanted = places + (places // time + 1) * (opened.shape[1] - time)
        return self._logits_at(wanted, input_ids=source, attention_mask=source_mask, decoder_input_ids=opened)

    def begin(self, source: Tensor | None, source_mask: Tensor | None) -> Cache:
        encoded = self.model.get_encoder()(input_ids=source, attention_mask=source_mask, return_dict=True)
        return TransformersCache(memory=encoded.last_hidden_state, source_mask=source_mask)

    def step(self, ids: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        assert isinstance(cache, TransformersCache)
        return self._advance(
            cache,
            encoder_outputs=(cache.memory,),
            attention_mask=cache.source_mask,
            decoder_input_ids=ids if cache.started else self._opened(ids),
            decoder_attention_mask=cache.mask(ids.shape[1]),
        )

    def attention(self, ids: Tensor, source: Tensor | None) -> list[Tensor]:
        assert source is not None
        inputs = {"input_ids": source[None], "decoder_input_ids": self._opened(ids[None])}
        with eager_attention(self.model):
            output = self.model(**inputs, use_cache=False, output_attentions=True, return_dict=True)
        return [layer[0, :, -len(ids) :] for layer in output.cross_attentions]

    def _opened(self, ids: Tensor) -> Tensor:
        return torch.cat([*(ids.new_full((len(ids), 1), token) for token in self.generation.opening[:-1]), ids], dim=1)


WRITERS: dict[str | None, type[PretrainedWriter]] = {"causal": LanguageModel, "seq2seq": EncoderDecoder}
