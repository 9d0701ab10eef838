"""The `seqarena` command. It exits with 0 on success, 2 for bad input or usage, 3 when a gate refuses, and else 1."""

import errno
import gc
import io
import json
import logging
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TextIO

from seqarena.cli.commands.flags import with_signed_values
from seqarena.cli.parser import build_parser
from seqarena.components.base.errors import GateError, InputError, StageError
from seqarena.components.base.phrases import printable
from seqarena.components.base.redaction import redact
from seqarena.runtime.environment import apply_defaults

# Most of their time goes to importing libraries, whose objects the collector would otherwise walk again and again.
_BRIEF_COMMANDS, _ALLOCATIONS_BETWEEN_COLLECTIONS = ("update", "promote"), 100_000


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(with_signed_values(sys.argv[1:] if argv is None else argv))
    apply_defaults()
    if argv is None and arguments.command in _BRIEF_COMMANDS:  # without `argv` the process is ours
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # SIGTERM cleans up as Ctrl-C does. A shell starts background jobs with SIGINT ignored, so that is set too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # Libraries keep the real standard error, on which they draw progress bars.
    stdout, stderr = sys.stdout, _PrintableStream(sys.stderr)
    warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=stderr)
    sys.excepthook = lambda _, error, __: _print_traceback(error)
    guesses = logging.getLogger("seqarena.reader")
    guesses.handlers = [logging.StreamHandler(stderr)]
    guesses.setLevel(logging.INFO)

    def emit(document: object) -> None:
        if arguments.json:
            print(json.dumps(document), file=stdout, flush=True)

    try:
        with redirect_stdout(stderr if arguments.json else _PrintableStream(stdout)):
            arguments.handler(arguments, emit)
    except (InputError, StageError) as error:
        print(f"seqarena: error: {error}", file=stderr)
        return 2 if isinstance(error, InputError) else 1
    except GateError as error:
        print(f"seqarena: {error}", file=stderr)
        return 3
    except KeyboardInterrupt:
        resumes = arguments.command == "run"
        print(f"Interrupted.{' The same command goes on from the finished trials.' * resumes}", file=stderr)
        return 1
    except BrokenPipeError:  # as when piped into `head`
        return 1
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(f"seqarena: error: {error.strerror}. Free some, as 'seqarena gc' does, and try again.", file=stderr)
        return 1
    return 0


class _PrintableStream(io.TextIOBase):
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


def _print_traceback(error: BaseException) -> None:
    """Print the traceback with secrets redacted, since a library's error may quote an address with its password."""
    sys.stderr.write(printable(redact("".join(traceback.format_exception(error)))))
