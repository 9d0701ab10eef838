"""An output stream that keeps user data from sending escape sequences to the terminal."""

import io
from typing import TextIO

from seqarena.components.base.phrases import printable


class PrintableStream(io.TextIOBase):
    """Writes to `stream` with control characters escaped. A pipe gets the same, since it may end in a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """Leave the stream open, since it is not ours."""

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()
