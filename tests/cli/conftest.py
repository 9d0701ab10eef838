import logging
import signal
import warnings

import pytest

from seqarena.cli import main


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    monkeypatch.setattr(logging.getLogger("seqarena.reader"), "handlers", [])  # its handler would outlive its stream

    def command(*arguments, status=0):
        capsys.readouterr()
        ended = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed.err if status else printed.out

    return command
