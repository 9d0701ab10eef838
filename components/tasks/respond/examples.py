"""Tokenise conversations for training, exactly as a request is tokenised, with only their responses to predict."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.respond.model import prompt_limit
from seqarena.components.tasks.respond.task import Exchange
from seqarena.components.writing.teacher_forcing import Example

_REMEMBERED_PROMPTS = 8192  # a prompt may have many responses, and a chat template is slow


class Tokenised(NamedTuple):
    """One conversation's examples."""

    examples: list[Example]
    responses: list[int]
    """The length of each response that they teach."""
    fits: bool
    """Whether every response is in them, and whole."""


class ConversationTokenizer:
    """An encoder-decoder gets an example for each response. A language model reads a conversation once for all."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self.prompt = writer, lru_cache(_REMEMBERED_PROMPTS)(writer.chat_tokens)

    def __call__(self, rows: Sequence[Sequence[Exchange]]) -> list[Tokenised]:
        responses = iter(self.writer.tokens([response for row in rows for _, response in row]))
        return [self._conversation(row, list(islice(responses, len(row)))) for row in rows]

    def _conversation(self, row: Sequence[Exchange], responses: Sequence[list[int]]) -> Tokenised:
        writer, examples, lengths, fits = self.writer, list[Example](), list[int](), True
        for (messages, _), tokens in zip(row, responses, strict=True):
            if len(prompt := self.prompt(messages)) > prompt_limit(writer):
                return Tokenised(examples, lengths, fits=False)
            # A response that is cut loses its end token too, or the model would learn to stop there.
            response = [*tokens, writer.end][: writer.max_length - len(prompt) * writer.is_causal]
            fits &= len(response) > len(tokens)
            lengths.append(len(response))
            if not writer.is_causal:
                examples.append(Example(response, prompt))
                continue
            learnt = range(len(prompt), len(prompt) + len(response))
            # Some templates rewrite earlier turns, and then each response needs its own example.
            goes_on = examples and prompt[: len(examples[-1].output)] == examples[-1].output
            earlier = examples.pop().places if goes_on else ()
            examples.append(Example(prompt + response, learnt=[*earlier, *learnt]))
        return Tokenised(examples, lengths, fits)


def examples_of(tokenised: Sequence[Tokenised]) -> list[Example]:
    return [example for conversation in tokenised for example in conversation.examples]
