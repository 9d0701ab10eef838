"""These tasks' sections of the report."""

from collections.abc import Iterator

from seqarena.components.evaluation.report import Section
from seqarena.components.writing.evaluation import BleuReport


class RewriteReport(BleuReport):
    def sections(self) -> Iterator[Section]:
        yield from super().sections()
        # A held-out text of median length, from the samples if there are any. A long sample is cut.
        texts = list(self.held_out()["text"])
        starts = tuple(sample["source"].removesuffix("…") for sample in self.winner_details.get("samples", ()))
        texts = sorted([text for text in texts if text.startswith(starts)] or texts, key=len)
        yield Section("Attention", attention_on=texts[len(texts) // 2])
