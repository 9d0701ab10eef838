"""Making a workspace's MLflow database."""

from itertools import count

import pytest
from sqlalchemy import Engine, event

from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace


def test_ctrl_c_while_the_database_is_made_leaves_a_workspace_that_opens(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    workspace, tables = Workspace.at(tmp_path / "arena"), count(1)

    def interrupt(connection, cursor, statement, *_):
        if "CREATE TABLE" in statement and next(tables) == 20:
            raise KeyboardInterrupt

    event.listen(Engine, "after_cursor_execute", interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            open_store(workspace)
    finally:
        event.remove(Engine, "after_cursor_execute", interrupt)

    assert not workspace.has_store
    open_store(workspace).create_registered_model("sales")
    assert [model.name for model in open_store(workspace).search_registered_models()] == ["sales"]
