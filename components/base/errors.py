"""Failures that are reported as one sentence, without a traceback."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from seqarena.components.base.phrases import NAME_LENGTH, printable, shortened, some

_LONGEST_MESSAGE = 2000
_MOST_CHOICES = 50


class InputError(ValueError):
    """The user's data, settings or request cannot be used. The message names the cause and, if known, the fix."""

    def __str__(self) -> str:
        # The message may quote a file, at any length, and be printed to a terminal. Its end is kept for the fix.
        message, half = super().__str__(), _LONGEST_MESSAGE // 2
        return printable(message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}...{message[-half:]}")


class ContextLengthError(InputError):
    """A prompt has more tokens than the model can read."""


class StageError(RuntimeError):
    """A step failed for a reason other than bad input. The message says where its log is."""


class GateError(Exception):
    """A version may not be promoted. The message says why."""


class SkippedError(Exception):
    """A family cannot take part in this race, for want of time, a network or suitable data."""


class NoTimeToScoreError(SkippedError):
    """A fit was not started, because scoring alone would use up its time. A larger budget would let the family run."""

    def __init__(self, message: str, scoring_seconds: float) -> None:
        super().__init__(message)
        self.scoring_seconds = scoring_seconds
        """The estimated time of one scoring pass over the validation part."""


class WorkerError(RuntimeError):
    """One of several workers cannot go on in the middle of a step. The launcher must end the others, which wait for it.

    The same settings would fail again. With `retry_settings` over them, if there are any, the fit may succeed.
    """

    def __init__(self, message: str, retry_settings: dict[str, int] | None = None) -> None:
        super().__init__(message)
        self.retry_settings = retry_settings


class DivergedError(Exception):
    """Training produced a loss that is not finite. The message gives the likely cause."""


@contextmanager
def failing_as_input(what: str, cure: str = "") -> Iterator[None]:
    """Raise an `OSError` of the block as an `InputError` that says `what` failed, why, and the `cure`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{what}: {error.strerror}. {cure}".strip()) from None


@contextmanager
def failing_as_damaged(file: object, cure: str = "") -> Iterator[None]:
    """Raise an `InputError` that names a stored `file`, if the block cannot parse it or finds it in another shape."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"The record {file} is damaged or missing. {cure}".strip()) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    choices = [shortened(choice, NAME_LENGTH) for choice in known]  # comparing two words takes quadratic time
    if nearest := difflib.get_close_matches(shortened(word, NAME_LENGTH), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {some(choices, _MOST_CHOICES)}." if choices else "There are none to choose from."


def offer(word: str, known: Collection[str]) -> str:
    """As `suggest`, for a short list of our own: the choices are named even if one of them is near."""
    hint = suggest(word, known)
    return f"{hint} Choose from: {some(known, _MOST_CHOICES)}." if hint.endswith("?") else hint
