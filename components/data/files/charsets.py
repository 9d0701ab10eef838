"""Decode bytes to text: detect the encoding and normalise the line ends."""

import codecs
import re

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import check_fields
from seqarena.components.data.tables.table import Diagnostics

# UTF-32's byte order marks come first, because one of them starts with one of UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NON_LATIN = ["gb18030", "cp950", "cp932", "cp949", "cp1251"]
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")
_SAMPLE = 2**18


def decode(data: bytes, encoding: str | None, diagnostics: Diagnostics, *, aligned: bool = False) -> str:
    """Decode `data`, with "\\n" for every line end. With `aligned`, a stray carriage return does not end a line."""
    check_fields(data)
    stated = marked_encoding(data) or encoding
    encoding = stated or guess_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise undecodable(error, data, encoding) from None
    if not stated and encoding == "cp1252":
        text = with_utf8_lines(text, data, diagnostics)
    start = text[:_SAMPLE]
    if len(_CONTROLS.findall(start)) > 2 + len(start) / 50:
        raise InputError("The file is neither text nor a known format. If it is text, name its --encoding.")
    if not stated:
        note_guess(encoding, start, diagnostics)
    # Ctrl-Z ends files from old Windows tools, and NUL pads fixed-width exports.
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
    return plain_line_ends(text, aligned=aligned and "\n" in text)


def evident_encoding(start: bytes, given: str | None) -> str | None:
    """The encoding, if it is given or the first bytes show it. None if the rest of the file must be read to tell."""
    stated = marked_encoding(start) or given
    if stated is None and b"\0" in start and (guess := guess_encoding(start)).startswith("utf-16"):
        return guess
    return stated


def marked_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def undecodable(error: UnicodeError, data: bytes, encoding: str, first_line: int = 1) -> InputError:
    line = first_line + data.count(b"\n", 0, getattr(error, "start", 0))
    return InputError(f"Line {line} is not {encoding} text. Mend it, or name the encoding with --encoding.")


def note_guess(encoding: str, start: str, diagnostics: Diagnostics) -> None:
    """Note a guessed encoding other than UTF-8, quoting a word from `start` so that the user can check it."""
    if encoding != "utf-8":
        example = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", start)
        shown = f", which gives {quoted(example[0])}" if example else ""
        diagnostics.notes.append(f"Read the text as {encoding}{shown}; --encoding changes that.")


def plain_line_ends(text: str, *, aligned: bool) -> str:
    if aligned:
        return re.sub("\r+(\n)?", lambda match: match[1] or " ", text)
    if "\r\r" in text:
        text = re.sub("(?<!\r)\r+\n", "\n", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_utf8_lines(text: str, data: bytes, diagnostics: Diagnostics) -> str:
    """Re-decode the lines that are valid UTF-8. Another program added them: Windows-1252 is rarely so by chance."""
    if not re.search(rb"[\xc2-\xef][\x80-\xbf]", data):
        return text
    lines, others = text.split("\n"), []
    for place, line in enumerate(data.split(b"\n")):
        if not line.isascii() and _decodes(line, "utf-8"):
            lines[place] = line.decode()
            others.append(place + 1)
    if others:
        diagnostics.warnings.append(
            f"Read {counted(len(others), 'line')} as UTF-8, unlike the rest: {at_lines(others)}."
        )
    return "\n".join(lines)


def guess_encoding(data: bytes) -> str:
    start = data[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    if data.isascii() or _decodes(data, "utf-8"):
        return "utf-8"
    first = max(0, data.rfind(b"\n", 0, next(re.finditer(rb"[\x80-\xff]", data)).start()))
    end = data.find(b"\n", first + _SAMPLE)
    lines = data[first : end if end > 0 else first + 4 * _SAMPLE].splitlines()
    sample = b"\n".join(line for line in lines if not line.isascii())
    lenient = sample.decode("utf-8", errors="replace")
    if len(re.findall("[^\x00-\x7f\ufffd]", lenient)) > 2 * lenient.count("\ufffd"):
        return "utf-8"  # damaged in a few places, which the error will point to
    # Often a header is all that there is to go by, and too short for statistics.
    for encoding in _NON_LATIN:
        cells = re.split('[,;\t"]', sample[:1000].partition(b"\n")[0].decode(encoding, errors="replace"))
        if any(len(cell) > 1 and headers.is_known(cell) and not headers.key(cell).isascii() for cell in cells):
            return encoding
    # Latin scripts have an accent here and there; the others have runs of high bytes.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    if sum(run for run in runs if run > 2) < sum(runs) / 4 and runs.count(1) >= runs.count(2):
        return "cp1252" if _decodes(data, "cp1252") else _detect(sample, ["cp932", "cp1250", "latin_1"])
    return _detect(sample, _NON_LATIN)


def _detect(sample: bytes, encodings: list[str]) -> str:
    from charset_normalizer import from_bytes

    # Digits and separators say nothing about the script, and would drown the few words of a header.
    words = b" ".join(word for word in re.split(rb"[\x00-\x2f;]+", sample) if not word.isascii())
    # Almost any bytes are Shift JIS if half-width kana count, which real text seldom has.
    if len(re.findall("[\uff61-\uff9f]", words.decode("cp932", errors="ignore"))) > len(words) / 4:
        encodings = [encoding for encoding in encodings if encoding != "cp932"]
    best = from_bytes(words, cp_isolation=encodings).best()
    if (best is None or best.coherence < 0.1) and "gb18030" in encodings and _decodes(words, "gb2312"):
        # Too little text for statistics. The same bytes are Korean if they make Hangul words with spaces between.
        korean = words.decode("euc_kr", errors="replace")
        is_korean = re.search(rb"[\x80-\xff] [\x80-\xff]", sample) and not re.search("[\u4e00-\u9fff\ufffd]", korean)
        return "cp949" if is_korean else "gb18030"
    return best.encoding if best else "cp1252"


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
