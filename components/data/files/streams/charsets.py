"""Find the encoding of a text file."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE, BOM_UTF32_LE
from collections.abc import Iterable

import chardet

from seqarena.components.base.errors import InputError

UNDECODED = re.compile("[\udc80-\udcff]")
"""What the error handler `surrogateescape` leaves in place of a byte that is not in the encoding."""

# UTF-32's byte order marks come first, because one of them starts with one of UTF-16's.
_MARKS = {
    BOM_UTF32_LE: "utf-32",
    BOM_UTF32_BE: "utf-32",
    BOM_UTF16_LE: "utf-16",
    BOM_UTF16_BE: "utf-16",
    BOM_UTF8: "utf-8",
}
_UNICODE = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_LEGACY = ("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
# No character of these encodings has a byte below @, but for the digits in GB18030's longest.
_WORD = re.compile(rb"(?:(?:[\x81-\xfe]\d){2,}|[@-~\x80-\xff])+")
# A few bytes of another encoding can be valid UTF-8 by chance, but they do not make words.
_WORD_IN_UTF8 = re.compile("\ufeff|[a-z]{2}[ß-ÿ’]|[À-ÿ][a-z]{2}|[^\0-\x7f]{6}")


def marked_encoding(start: bytes) -> str | None:
    """The encoding that a byte order mark at the `start` of a file states."""
    return next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)


def detect_encoding(sample: bytes) -> str:
    """The encoding of a file, from what `sample_words` took of it."""
    # Every script but Latin has runs of non-ASCII bytes. Left to choose, chardet takes a lone £ or é for Cyrillic.
    legacy = _LEGACY if re.search(rb"[\x80-\xff]{2}", sample) else ("cp1252",)
    found = chardet.detect(sample, include_encodings=_UNICODE + legacy, compat_names=False)["encoding"]
    if found is None:
        raise InputError("The file is neither text nor a known format. If it is text, name its --encoding.")
    return found


def sample_words(blocks: Iterable[str]) -> bytes:
    """The distinct words of the lines that are not UTF-8, wherever they lie, and of the header. Empty for UTF-8.

    Numbers and delimiters say nothing about an encoding, and would drown the few words of a header.

    Args:
        blocks: The file's text, decoded as UTF-8 with `surrogateescape`.
    """
    header, words = "", dict[bytes, None]()
    for block in blocks:
        if not header and block[:4096].count("\0") > len(block[:4096]) / 8:
            return block.encode(errors="surrogateescape")  # words cannot be cut out of UTF-16 or UTF-32
        header = header or re.split("[^ -~\t]", block[:1000])[0] + "\n"
        if not block.isascii() and UNDECODED.search(block):
            lines = header + "\n".join(filter(UNDECODED.search, re.split("[\r\n]", block)))
            words |= dict.fromkeys(_WORD.findall(lines.encode(errors="surrogateescape")))
        if sum(map(len, words)) > chardet.DEFAULT_MAX_BYTES:
            break
    return b"".join(word + b"\n" for word in words)


def refuse_mixed_encodings(blocks: Iterable[str], encoding: str) -> None:
    """Refuse a file in a legacy `encoding` that has lines in UTF-8 too. `blocks` are as for `sample_words`."""
    in_utf8 = foreign = 0
    lines = (line for block in blocks for line in block.removesuffix("\n").split("\n"))
    for number, line in enumerate(lines, 1) if encoding in _LEGACY else ():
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
