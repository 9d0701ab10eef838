"""Public data sets that may lie beside the checkout. Tests that need one skip without it."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SEQARENA_DATA", Path(__file__).parents[2] / "shared" / "data"))


def shared_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the public data set {name}; set SEQARENA_DATA to its folder")
    return DATA / name
