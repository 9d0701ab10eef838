"""Turn conversations into tokens with a model's own chat template, or with a plain one if it has none."""

import threading
from collections.abc import Sequence
from typing import Any, Self

from jinja2 import TemplateError
from tokenizers import Tokenizer

from seqarena.components.base.chat import Message
from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.families.pretrained.files import Checkpoint

_PLAIN = (
    "{% for message in messages %}"
    "{{ message.role | capitalize }}:\n{{ message.content }}{{ eos_token if message.role == 'assistant' else '\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}Assistant:\n{% endif %}"
)
_PROBE = (Message("user", "?"), Message("assistant", "Yes"))


class ChatTemplate(Settings):
    """A Jinja template, and the special tokens that it may refer to, such as `eos_token`."""

    source: str
    special_tokens: dict[str, str]

    @classmethod
    def of(cls, source: Checkpoint, opening: Sequence[int], end: int) -> Self | None:
        """The model's own template. A language model without one gets a plain one, between `opening` and `end`."""
        tokenizer = source.wrapped_tokenizer
        if own := tokenizer.chat_template:
            if isinstance(own, dict) and "default" not in own:
                raise InputError(f"The model '{source.name}' has several chat templates, and none is its default.")
            special = {name: token for name, token in tokenizer.special_tokens_map.items() if isinstance(token, str)}
            return cls(source=tokenizer.get_chat_template(), special_tokens=special)
        if source.mode != "causal":
            return None
        names = dict(zip(("eos_token", "bos_token"), tokenizer.convert_ids_to_tokens([end, *opening]), strict=False))
        return cls(source="{{ bos_token }}" * len(opening) + _PLAIN, special_tokens=names)


class ChatTokenizer:
    """Applies a template through Transformers, which renders it in Jinja's sandbox."""

    def __init__(self, template: ChatTemplate, tokenizer: Tokenizer) -> None:
        from transformers import PreTrainedTokenizerFast

        self.wrapped: Any = PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, chat_template=template.source, **template.special_tokens
        )
        self.lock = threading.Lock()  # Transformers switches its tokenizer between reading special tokens and text

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        """The tokens that the assistant's next message follows. Text that looks like a special token stays text."""
        tokens: list[int] = self._apply(messages, add_generation_prompt=True, sanitize_control_tokens=True)
        return tokens

    def end_of_turn(self) -> int | None:
        """The special token with which the template closes a message of the assistant's, if it has one."""
        closing = self._apply(_PROBE, tokenize=False).rpartition(_PROBE[-1].content)[2]
        special = {number for number, token in self.wrapped.added_tokens_decoder.items() if token.special}
        return next(filter(special.__contains__, self.wrapped.encode(closing, add_special_tokens=False)), None)

    def _apply(self, messages: Sequence[Message], **options: bool) -> Any:
        conversation = [message._asdict() for message in messages]
        try:
            with self.lock:
                return self.wrapped.apply_chat_template(conversation, return_dict=False, **options)
        except (TemplateError, ValueError) as error:
            raise InputError(f"The model's chat template refuses the conversation: {str(error).rstrip('.')}.") from None
