"""Tagging schemes. IOB1, IOB2, IOE, BIOES, BMES and BILOU all become IOB2."""

from collections.abc import Sequence

OUTSIDE = "O"

_OPENING = frozenset("BSU")
_CLOSING = frozenset("ELSU")
_PREFIXES = frozenset("BIMELSU")
_UNTYPED = "ENTITY"


def has_prefix(tag: str) -> bool:
    """Whether `tag` says where in an entity its token stands, as B-PER does and NN does not."""
    return len(tag) > 2 and tag[0] in _PREFIXES and tag[1] in "-_"


def entities(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each entity's type, first token and one past its last, as conlleval finds them: a stray I- opens an entity.

    A tag with no prefix, such as PER, is read as I-PER. A bare B or I belongs to the type ENTITY.
    """
    found: list[tuple[str, int, int]] = []
    open_type: str | None = None
    for position, tag in enumerate(tags):
        if tag == OUTSIDE:
            open_type = None
            continue
        prefix, kind = (tag[0], tag[2:]) if has_prefix(tag) else (tag, _UNTYPED) if tag in ("B", "I") else ("I", tag)
        if kind == open_type and prefix not in _OPENING:
            found[-1] = (kind, found[-1][1], position + 1)
        else:
            found.append((kind, position, position + 1))
        open_type = None if prefix in _CLOSING else kind
    return found


def to_iob2(tags: Sequence[str]) -> list[str]:
    """The same entities, each starting with B- and going on with I-."""
    converted = [OUTSIDE] * len(tags)
    for kind, start, end in entities(tags):
        converted[start:end] = [f"B-{kind}", *[f"I-{kind}"] * (end - start - 1)]
    return converted
