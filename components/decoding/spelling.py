"""Detokenize generated tokens incrementally, for streaming."""

from collections.abc import Generator, Iterable, Sequence

from seqarena.components.decoding.writer import Writer

_JOINT = 8  # how many of the prompt's last tokens are decoded as context for the first new one
_PART_OF_A_CHARACTER = "\ufffd"


def spell(writer: Writer, prompt: Sequence[int], tokens: Iterable[int]) -> Generator[str, None, None]:
    """The text of `tokens` after `prompt`. A piece comes as soon as it ends on a whole character."""
    before, pending = list(prompt[-_JOINT:]), []
    for token in tokens:
        pending.append(token)
        if (piece := _following(writer, before, pending)) and not piece.endswith(_PART_OF_A_CHARACTER):
            yield piece
            before, pending = pending, []
    if pending and (piece := _following(writer, before, pending)):
        yield piece


def _following(writer: Writer, before: list[int], new: list[int]) -> str:
    # Alone, the new tokens might lose their leading space, as the start of a text does.
    head, whole = writer.text(before), writer.text([*before, *new])
    return whole.removeprefix(head) if whole.startswith(head) else writer.text(new)
