"""Find the encoding of a text file."""

import re
from collections.abc import Iterable, Iterator

import chardet

from seqarena.components.base.errors import InputError

UNDECODED = re.compile("[\udc80-\udcff]")
"""What the error handler `surrogateescape` leaves in place of a byte that is not in the encoding."""

_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_LEGACY = ("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
# A few bytes of another encoding can be valid UTF-8 by chance, but they do not make words.
_WORD_IN_UTF8 = re.compile("\ufeff|[a-z]{2}[ß-ÿ’]|[À-ÿ][a-z]{2}|[^\0-\x7f]{6}")


def detect_encoding(sample: bytes) -> str:
    """The encoding of a file, from what `telling_bytes` took of it."""
    found = chardet.detect(sample, include_encodings=_UNICODE + _LEGACY, compat_names=False)["encoding"]
    if found is None:
        raise InputError("The file is neither text nor a known format. If it is text, name its --encoding.")
    return found


def telling_bytes(blocks: Iterable[str]) -> bytes:
    """The bytes that UTF-8 does not explain, wherever in the file they lie. There are none if it is UTF-8.

    Args:
        blocks: The file's text, decoded as UTF-8 with `surrogateescape`.
    """
    sample = b""
    for place, block in enumerate(blocks):
        if place == 0 and block.count("\0") > len(block) / 8:  # as in UTF-16 and UTF-32, which must stay in step
            return block.encode(errors="surrogateescape")
        if not block.isascii() and UNDECODED.search(block):
            sample += "".join(filter(UNDECODED.search, block.splitlines(True))).encode(errors="surrogateescape")
        if len(sample) > chardet.DEFAULT_MAX_BYTES:
            break
    return sample


def refuse_mixed_encodings(blocks: Iterable[str], encoding: str) -> None:
    """Refuse a file in a legacy `encoding` that has lines in UTF-8 too. `blocks` are as for `telling_bytes`."""
    in_utf8 = foreign = 0
    for number, line in enumerate(_lines(blocks), 1) if encoding in _LEGACY else ():
        if line.isascii():
            continue
        if UNDECODED.search(line):
            foreign = foreign or number
        elif encoding == "cp1252" or _WORD_IN_UTF8.search(line):
            in_utf8 = in_utf8 or number
        if foreign and in_utf8:
            raise InputError(
                f"Line {foreign} is not utf-8 text, although line {in_utf8} is: the file is damaged or mixes "
                "encodings. Save it in one encoding, or name the encoding with --encoding."
            )


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    return (line for block in blocks for line in block.removesuffix("\n").split("\n"))
