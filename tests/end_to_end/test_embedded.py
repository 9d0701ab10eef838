"""Starting the embedded Ray, when it does not come up at once."""

import socket
import sys

import pytest

from seqarena.components.base.errors import StageError
from seqarena.runtime.embedded import EmbeddedRay


@pytest.fixture
def failing(tmp_path, monkeypatch):
    """Has the first so many starts of Python fail."""

    def arrange(times):
        (python := tmp_path / "python").write_text(f"""#!/bin/sh
echo >> "$0.starts"
[ "$(wc -l < "$0.starts")" -le {times} ] && echo "no node came up" >&2 && exit 1
exec "{sys.executable}" "$@"
""")
        python.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(python))

    return arrange


@pytest.mark.slow
def test_a_start_that_fails_is_tried_again(failing):
    failing(1)
    with EmbeddedRay() as ray:
        host, port = ray.address().split(":")
        assert host == "127.0.0.1"
        socket.create_connection((host, int(port)), timeout=10).close()


def test_a_second_failure_is_reported_and_the_log_holds_both(failing, tmp_path):
    failing(2)
    with (tmp_path / "run.log").open("a") as log, pytest.raises(StageError, match="in 2 attempts"):
        EmbeddedRay(log).address()
    assert (tmp_path / "run.log").read_text().count("no node came up") == 2
