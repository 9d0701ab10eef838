"""The generations of a `Writer`, and the batch in which they share its passes and its cache."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from seqarena.components.decoding.continuous import ContinuousBatch
from seqarena.components.decoding.generation import Generation, GenerationBatch
from seqarena.components.decoding.group import Draft
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.search import Detokenizer, decode_rows, new_row
from seqarena.components.decoding.writer import Writer


class WriterGeneration(Generation):
    """The text of what `decode` gives for one `prompt` and `source`. The token that ends it is counted too."""

    def __init__(
        self,
        writer: Writer,
        prompt: Sequence[int],
        source: Sequence[int] | None,
        options: Decoding,
        *,
        strip: bool = False,
    ) -> None:
        if source is None:
            super().__init__(len(prompt) + writer.reads_start, strip=strip)
            self.most_prompt_tokens = writer.max_length - 1 + writer.reads_start
        else:
            super().__init__(len(source) + len(prompt), strip=strip)
            self.most_prompt_tokens = writer.max_source_length
        row = new_row(writer, prompt, source, options.max_new_tokens, options)
        self.positions = (min(len(row.prompt) + row.limit, writer.max_length) + len(source or ())) * options.beam_size
        self.draft, self._detokenizer = Draft(writer, row, options), Detokenizer(writer, prompt)

    def use_stable_sampling(self) -> None:
        self.draft.noise = np.random.default_rng(self.draft.options.seed)

    def advance(self) -> str:
        draft, sent = self.draft, len(self.text)
        if draft.error:
            raise draft.error
        for token in draft.tokens[self.completion_tokens :]:
            self.completion_tokens += 1
            self._release(self._detokenizer.add(token), None)
            if self.finish_reason:
                return self.text[sent:]
        if draft.finish_reason:
            self.completion_tokens += draft.finish_reason == "stop" and not draft.options.rules  # or it is in `tokens`
            self._release(self._detokenizer.flush(), draft.finish_reason)
        return self.text[sent:]


class WriterBatch(GenerationBatch):
    """Advances the generations of a `writer` that is in evaluation mode."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._batch = writer, ContinuousBatch(writer)

    def step(self, generations: Sequence[Generation]) -> list[str | Exception]:
        drafts = [one.draft for one in generations if isinstance(one, WriterGeneration) and not one.draft.finish_reason]
        self._batch.step([draft for draft in drafts if draft.options.beam_size == 1])
        self._search([draft for draft in drafts if draft.options.beam_size > 1])
        return super().step(generations)

    def _search(self, drafts: Sequence[Draft]) -> None:
        """No token of a beam search is certain until it is over, so the whole of it is one step."""
        alike: dict[Decoding, list[Draft]] = defaultdict(list)
        for draft in drafts:
            # Each row has its own limit, which need not keep it from sharing a batch.
            alike[draft.options.model_copy(update={"max_new_tokens": 1})].append(draft)
        for options, own in alike.items():
            for draft, tokens in zip(own, decode_rows(self._writer, [one.row for one in own], options), strict=True):
                draft.complete(tokens)
