"""Upgrade a workspace's own MLflow database to the schema of the installed MLflow."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic.util import CommandError
from mlflow import db

from seqarena.components.base.errors import InputError


def upgrade(database: Path) -> None:
    """Migrate in place, since a running server may have the file open. A backup is kept beside it."""
    with closing(sqlite3.connect(database)) as live:
        (revision,) = live.execute("SELECT version_num FROM alembic_version").fetchone()
        backup = database.with_name(f"{database.name}.{revision}")
        with closing(sqlite3.connect(backup)) as copy:
            live.backup(copy)
            try:
                db.upgrade.main([f"sqlite:///{database}"], standalone_mode=False)
            except BaseException as error:
                copy.backup(live)  # MLflow's migrations are not transactions
                backup.unlink()
                if isinstance(error, CommandError):
                    raise InputError(f"{database} was written by a newer MLflow. Upgrade mlflow.") from None
                raise
