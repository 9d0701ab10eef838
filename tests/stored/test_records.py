"""What a release stored beside its Bundles. Promotions and schedules are tested with their pipelines."""

import shutil
from pathlib import Path

import pytest

from seqarena.components.core.bundle import Bundle
from seqarena.components.drift import Monitor
from seqarena.runtime.workspace import Workspace
from seqarena.serving.models.rollout_state import RolloutState, VersionRef
from tests import toys

HERE = Path(__file__).parent
NORTH = toys.sales(seed=1)["sales"][:60]


@pytest.mark.parametrize(
    ("name", "signals", "like", "unlike"),
    [
        (
            "classify-tfidf",
            ["text_length", "unknown_words", "labels"],
            list(toys.reviews(100, seed=1)["text"]),
            ["superb" + " zyzzyva" * 30] * 100,
        ),
        # The other shop sells this much, so only the range of the named series shows it.
        (
            "forecast-seasonal_naive",
            ["scale"],
            [{"id": "north", "values": list(NORTH)}] * 10,
            [{"id": "north", "values": list(10 * NORTH)}] * 10,
        ),
    ],
    ids=["text", "series"],
)
def test_a_stored_profile_still_tells_like_requests_from_unlike(name, signals, like, unlike, tmp_path):
    folder = shutil.copytree(HERE / "v1" / name, tmp_path / name)
    shutil.copy(HERE / "profiles-v1" / name / "profile.json", folder)
    bundle = Bundle.load(folder)
    for instances, drifted in [(like, False), (unlike, True)]:
        monitor, parsed = Monitor.of(folder, bundle), bundle.parse(instances)
        monitor.observe(parsed, bundle.predict(parsed))
        assert {signal.name: signal.drifted for signal in monitor.signals()} == dict.fromkeys(signals, drifted)


def test_a_servers_stored_notes_still_give_its_last_version_and_its_withdrawals(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://mlflow:5000")  # only compared, and never asked
    notes = RolloutState(Workspace(HERE / "notes-v1"), "reviews")
    assert notes.last_served("champion") == VersionRef(2, "b" * 32)
    assert notes.withdrawal(VersionRef(3, "c" * 32)) == "It failed 3 of its last 4 requests."
