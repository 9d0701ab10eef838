"""Whole commands, timed from outside."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

SEQARENA = (sys.executable, "-P", "-m", "seqarena")


class TimedResult(NamedTuple):
    document: dict[str, Any]
    seconds: float


def timed(*command: str | Path, cwd: Path | None = None) -> TimedResult:
    """The JSON that a command prints, and its wall time."""
    began = time.time()
    printed = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout
    return TimedResult(json.loads(printed), time.time() - began)


def seqarena(*arguments: str | Path, cwd: Path | None = None) -> TimedResult:
    return timed(*SEQARENA, *arguments, "--json", cwd=cwd)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|", flush=True)
