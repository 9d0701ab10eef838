"""Stores drift profiles, a model's promotions and a server's notes: `python -m tests.stored.write_records`.

As with the Bundles, it is run once for each new format version, and what it wrote is never changed.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from seqarena.components import drift
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.drift import write_profile
from seqarena.components.reading.reader import read_frame
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace
from seqarena.serving.models import rollout_state
from tests import toys

HERE = Path(__file__).parent


def profiles(folder, scratch):
    """Between them, these two have every kind of signal. Each belongs to the stored Bundle of its name."""
    for name, frame in [("classify-tfidf", toys.reviews(100)), ("forecast-seasonal_naive", toys.sales())]:
        bundle = shutil.copytree(HERE / "v1" / name, scratch / name)
        write_profile(bundle, read_frame(frame, ReadOptions()).frame)
        (folder / name).mkdir()
        shutil.copy(bundle / drift.PROFILE, folder / name)


def history(folder, scratch):
    from seqarena.pipelines.registry import history as moves
    from seqarena.runtime.registry import RegisteredModel
    from seqarena.runtime.store import open_store

    client = open_store(workspace := Workspace.at(scratch / "registry"))
    model = RegisteredModel(workspace, client, "reviews")
    client.create_registered_model("reviews")
    for _ in range(3):
        client.create_model_version("reviews", "none")
    client.set_registered_model_alias("reviews", "champion", "1")
    scores = {"metric": "accuracy", "score": 0.9, "previous_score": 0.8}
    with patch.object(moves, "_user", lambda: "ci@runner"):
        for facts in [
            {"action": "promote", "version": 2, "previous": 1, "reason": "It is not worse.", **scores},
            {"action": "promote", "version": 3, "previous": 2, "reason": "It is too slow.", "forced": True},
            {"action": "rollback", "version": 2, "previous": 3, "reason": "It was the champion before."},
        ]:
            moves.move_champion(model, **facts)
    stored = {"tags": model.entry().tags, "aliases": model.aliases()}
    (folder / "registered_model.json").write_text(json.dumps(stored, indent=1) + "\n")


def server_notes(folder, _):
    with patch.dict(os.environ, MLFLOW_TRACKING_URI="http://mlflow:5000"):
        kept = rollout_state.RolloutState(Workspace(folder), "reviews")
        kept.record_served("champion", rollout_state.VersionRef(2, "b" * 32))
        kept.record_withdrawal(rollout_state.VersionRef(3, "c" * 32), "It failed 3 of its last 4 requests.")


if __name__ == "__main__":
    apply_defaults()  # before MLflow is imported
    from seqarena.pipelines.registry import history as promotions

    for kind, module, write in [
        ("profiles", drift, profiles),
        ("promotions", promotions, history),
        ("notes", rollout_state, server_notes),
    ]:
        if not (folder := HERE / f"{kind}-v{module.FORMAT_VERSION}").exists():
            folder.mkdir()
            with tempfile.TemporaryDirectory() as scratch:
                write(folder, Path(scratch))
