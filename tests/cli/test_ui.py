import subprocess
from pathlib import Path
from unittest.mock import MagicMock

from tests.end_to_end.product import free_port


def test_mlflow_gets_a_database_elsewhere_from_a_new_workspace_and_no_password_as_a_flag(command, monkeypatch):
    from mlflow.cli import server

    monkeypatch.setenv("MLFLOW_TRACKING_URI", database := "postgresql://ann:SECRET@127.0.0.1/runs")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", popen := MagicMock())
        popen.return_value.__exit__.return_value, popen.return_value.wait.return_value = False, 7
        assert "MLflow stopped with status 7" in command("ui", "--port", free_port(), status=1)
    (words,), options = popen.call_args
    assert Path(options["cwd"]).is_dir()
    assert "SECRET" not in str(words)

    monkeypatch.setenv("MLFLOW_BACKEND_STORE_URI", options["env"]["MLFLOW_BACKEND_STORE_URI"])
    flags = server.make_context("server", words[words.index("server") + 1 :]).params
    assert (flags["backend_store_uri"], flags["host"]) == (database, "127.0.0.1")
