"""The connection to a workspace's MLflow store."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact
from seqarena.runtime.workspace import Workspace, write_atomically

# MLflow adds missing tables by itself, but refuses any other change of schema, with no error code of its own.
_OUTDATED = "out-of-date database schema"


class StoreError(InputError):
    """The store did not answer, as opposed to answering that it has no such model."""


def open_store(workspace: Workspace) -> MlflowClient:
    """A client of the workspace's store. The lock lets only one process create or upgrade the SQLite schema."""
    workspace.create()
    with workspace.lock("store"):
        try:
            client = _connect(workspace)
            client.search_registered_models(max_results=1)  # the model registry connects only on first use
        except (MlflowException, SQLAlchemyError, sqlite3.Error, ImportError) as error:
            cause = redact(str(error)).splitlines()[0]
            raise StoreError(f"Cannot use the MLflow store at {workspace.shown_tracking_uri}: {cause}") from None
    return client


def require_database(workspace: Workspace) -> None:
    """Treat a database file that has gone as an outage, since SQLite would put an empty one in its place."""
    uri = workspace.tracking_uri
    if uri.startswith("sqlite:///") and not (file := Path(uri.removeprefix("sqlite:///").split("?")[0])).exists():
        raise StoreError(f"The registry's database {file} is missing.")


def experiment_of(client: MlflowClient, workspace: Workspace, name: str) -> str:
    """The id of the MLflow experiment that holds the runs of the model `name`, which is made if need be."""
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)
    # A server has its own artifact root; with a database, MLflow would put them in the working directory.
    artifacts = None if workspace.has_server else (workspace.artifacts / name).as_uri()
    with suppress_code("RESOURCE_ALREADY_EXISTS"):  # another workspace on the same server was quicker
        return str(client.create_experiment(name, artifacts))
    return experiment_of(client, workspace, name)


@contextmanager
def suppress_code(code: str) -> Iterator[None]:
    """Suppress the MLflow error with this code. MLflow has one class for all its errors."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def _connect(workspace: Workspace) -> MlflowClient:
    if workspace.owns_store and not workspace.database.exists():
        _create(workspace.database)
    try:
        return MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
    except MlflowException as error:
        # Other tools may share a store that the user named, so when to upgrade that one is their choice.
        if not (_OUTDATED in str(error) and workspace.owns_store):
            raise
    _upgrade(workspace.database)
    return MlflowClient(workspace.tracking_uri, workspace.tracking_uri)


def _create(database: Path) -> None:
    """Make the tables elsewhere first. MLflow's migrations are not transactions, and cannot go on once interrupted."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, database.name)
        MlflowClient(f"sqlite:///{draft}", f"sqlite:///{draft}")
        write_atomically(database, draft.read_bytes())


def _upgrade(database: Path) -> None:
    """Migrate in place, since a running server may have the file open. A backup is kept beside it."""
    from alembic.util import CommandError  # slow to import
    from mlflow import db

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
                    raise StoreError(f"{database} was written by a newer MLflow. Upgrade mlflow.") from None
                raise
