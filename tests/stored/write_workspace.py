"""Stores the workspace of two real runs: `python -m tests.stored.write_workspace`, once for each release.

It keeps the registry, as SQL, and the files of the registered versions. What a run can make again is left out.
"""

import getpass
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import seqarena
from tests import toys

ORIGIN = "/stored-project"
"""Stands for the folder in which the run was made."""
DUMP, EXPECTED = "mlflow.sql", "expected.json"


def write(folder, scratch):
    arena = scratch / "arena"
    toys.sales().to_csv(scratch / "sales.csv", index=False)
    seqarena.run(scratch / "sales.csv", horizon=2, families=["theta"], trials=1, workspace=arena)
    toys.reviews().to_csv(scratch / "reviews.csv", index=False)
    seqarena.run(scratch / "reviews.csv", families=["tfidf"], trials=1, min_precision=0.9, workspace=arena)
    for name in ("models", "snapshots"):
        shutil.copytree(arena / name, folder / name)
    shutil.copy(arena / "workspace.json", folder)
    with closing(sqlite3.connect(arena / "mlflow.db")) as database:
        database.execute("DELETE FROM logged_model_tags WHERE tag_key LIKE 'mlflow.source.%'")
        dump = "\n".join(database.iterdump()).replace(f"'{getpass.getuser()}'", "'ci'")
    (folder / DUMP).write_text(dump + "\n")
    (folder / EXPECTED).write_text(json.dumps(seqarena.load("sales", workspace=arena).predict()) + "\n")
    rename(folder, str(scratch), ORIGIN)


def rename(folder, old, new):
    for file in folder.rglob("*"):
        if file.is_file() and old.encode() in (content := file.read_bytes()):
            file.write_bytes(content.replace(old.encode(), new.encode()))


if __name__ == "__main__" and not (folder := Path(__file__).parent / f"workspace-{version('seqarena')}").exists():
    with tempfile.TemporaryDirectory() as scratch:
        write(folder, Path(scratch).resolve())
