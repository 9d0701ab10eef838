"""Apply a model's published `GenerationRules` to its scores, with Transformers' own logits processors."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from seqarena.components.decoding.options import GenerationRules


class Processors:
    """The logits processors of one output. `prompt` begins with the start token; at most `limit` tokens follow it."""

    def __init__(
        self, rules: GenerationRules, prompt: list[int], source: Sequence[int] | None, limit: int, device: torch.device
    ) -> None:
        self.prompt = prompt[-rules.counted(len(prompt) - 1) :]
        read = torch.tensor([self.prompt if source is None else list(source)], device=device)
        fewest = rules.fewest_new_tokens(len(prompt) - 1)
        self.processors = list(_processors(rules, read, len(self.prompt), fewest, limit))

    def __call__(self, written: Sequence[Sequence[int]], scores: Tensor) -> Tensor:
        """Apply the rules to the [hypotheses, vocabulary] scores of the token that follows each of `written`."""
        if not self.processors:
            return scores
        ids = torch.tensor([[*self.prompt, *tokens] for tokens in written], device=scores.device)
        for processor in self.processors:
            scores = processor(ids, scores)
        return scores


def _processors(rules: GenerationRules, read: Tensor, start: int, fewest: int, most: int) -> Iterator[Any]:
    """Yield processors in `generate`'s order. `read` is the model's input, and the output begins at `start`."""
    import transformers

    library: Any = transformers  # its annotations ask for `LongTensor`, which no tensor is
    ends, device = list(rules.eos_token_id), read.device
    if rules.sequence_bias:
        yield library.SequenceBiasLogitsProcessor(dict(rules.sequence_bias))
    if rules.encoder_repetition_penalty != 1:
        yield library.EncoderRepetitionPenaltyLogitsProcessor(rules.encoder_repetition_penalty, read)
    if rules.repetition_penalty != 1:
        yield library.RepetitionPenaltyLogitsProcessor(rules.repetition_penalty)
    if rules.no_repeat_ngram_size:
        yield library.NoRepeatNGramLogitsProcessor(rules.no_repeat_ngram_size)
    if rules.encoder_no_repeat_ngram_size:
        yield library.EncoderNoRepeatNGramLogitsProcessor(rules.encoder_no_repeat_ngram_size, read)
    if rules.bad_words_ids:
        yield library.NoBadWordsLogitsProcessor([list(word) for word in rules.bad_words_ids], ends)
    if fewest > 0:
        yield library.MinLengthLogitsProcessor(start + fewest, ends, device=device)
    if rules.forced_bos_token_id is not None:
        yield library.ForcedBOSTokenLogitsProcessor(rules.forced_bos_token_id)
    if (last := rules.forced_eos_token_id) is not None:
        yield library.ForcedEOSTokenLogitsProcessor(start + most, last if isinstance(last, int) else [*last], device)
    if rules.remove_invalid_values:
        yield library.InfNanRemoveLogitsProcessor()
    if rules.exponential_decay_length_penalty:
        yield library.ExponentialDecayLengthPenalty(rules.exponential_decay_length_penalty, ends, start)
    if rules.suppress_tokens:
        yield library.SuppressTokensLogitsProcessor(rules.suppress_tokens, device=device)
    if rules.begin_suppress_tokens:
        first_free = start + (start == 1 and rules.forced_bos_token_id is not None)
        yield library.SuppressTokensAtBeginLogitsProcessor(rules.begin_suppress_tokens, first_free, device=device)
    if rules.renormalize_logits:
        yield library.LogitNormalization()
