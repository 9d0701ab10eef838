"""From pairs of texts to the examples that a writer learns from, when some are longer than it reads or writes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seqarena.components.base.phrases import counted
from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.rewrite import pieces
from seqarena.components.writing.teacher_forcing import Example


class Tokenised(NamedTuple):
    """The training examples made from one pair of texts."""

    examples: list[Example]
    fits: bool
    """Whether both texts fit whole in one example."""


def tokenise(writer: Writer, pairs: Sequence[tuple[str, str]], *, translates: bool) -> list[Tokenised]:
    """The examples of each pair of a source and a target."""
    sources, targets = pieces.whole(writer, [source for source, _ in pairs]), [target for _, target in pairs]
    tokenised = []
    for source, target, tokens in zip(sources, targets, writer.tokens(targets), strict=True):
        if _fits(writer, example := Example([*tokens, writer.end], source.tokens)):
            tokenised.append(Tokenised([example], fits=True))
        else:
            examples = _sentence_pairs(writer, source, target) if translates else [_excerpt(writer, source, example)]
            tokenised.append(Tokenised(examples, fits=False))
    return tokenised


def examples_of(tokenised: Sequence[Tokenised]) -> list[Example]:
    return [example for pair in tokenised for example in pair.examples]


def limits(writer: Writer) -> str:
    return f"{writer.max_source_length:,} tokens of source and {writer.max_length:,} of target"


def notes_on_length(writer: Writer, tokenised: Sequence[Tokenised], *, translates: bool) -> Iterator[str]:
    """Yield a note on how the training pairs that did not fit were handled."""
    if not (long := [pair for pair in tokenised if not pair.fits]):
        return
    if translates:
        split = sum(bool(pair.examples) for pair in long)
        fate = f"{split:,} could be split into matching sentences, and {len(long) - split:,} had to be left out"
    else:
        fate = "as much of each summary as fits was learnt, from the piece of its source that is most like it"
    yield f"{counted(len(long), 'training pair')} did not fit in {limits(writer)}: {fate}."


def _fits(writer: Writer, example: Example) -> bool:
    return len(example.source) <= writer.max_source_length and len(example.output) <= writer.max_length


def _sentence_pairs(writer: Writer, source: pieces.Piece, target: str) -> list[Example]:
    """Split a pair into sentence pairs, if they match one to one. Mismatched sides teach a model to invent or omit."""
    read = pieces.divided(writer, source, by_sentence=True) if len(pieces.sentences(source.text.strip())) > 1 else []
    wanted = writer.tokens([sentence.strip() for sentence in pieces.sentences(target.strip())])
    if len(read) != len(wanted):
        return []
    examples = (Example([*tokens, writer.end], piece.tokens) for tokens, piece in zip(wanted, read, strict=True))
    return [example for example in examples if _fits(writer, example)]


def _excerpt(writer: Writer, source: pieces.Piece, example: Example) -> Example:
    """Pair the summary with the most similar piece of its source. A truncated summary loses its end token too."""
    wanted = set(example.output)
    read = pieces.fitted(writer, source, by_sentence=False)
    best = max(read, key=lambda piece: len(wanted.intersection(piece.tokens)))
    return Example(example.output[: writer.max_length], best.tokens)
