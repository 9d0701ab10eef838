"""Silence Transformers while it loads a model, and keep other threads from loading one meanwhile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# While it builds a model, Transformers patches its own classes and PyTorch's, such as to put off tying weights.
_ONE_THREAD = threading.RLock()


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the progress bar and the list of weights left out, which are the heads and layers that we drop.

    Only one thread is inside at a time.
    """
    with _ONE_THREAD:
        from transformers.utils import logging

        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()
