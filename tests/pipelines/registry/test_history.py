import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from seqarena.components.base.errors import GateError
from seqarena.pipelines.registry import gate
from seqarena.pipelines.registry.history import FIRST_VERSION, MOVE, Move, move_champion, moves_of, rollback_targets
from tests import toys

STORED = Path(__file__).parents[2] / "stored" / "promotions-v1" / "registered_model.json"


@pytest.fixture
def three(model):
    for _ in range(3):
        model.add(toys.reviews(), "majority", metric="accuracy")
    return model


def test_rollbacks_walk_back_and_a_withdrawn_version_is_no_challenger(three, client):
    three.run("promote", version="/2")
    assert three.aliases() == {"champion": 2, "challenger": 3}
    three.run("promote")
    assert three.run("models")["models"][0]["earlier_champions"] == [2, 1]
    assert "no challenger" in three.run("promote", status=3)["reason"]
    assert not three.run("promote", version="/3")["promoted"]
    assert "no version 9" in three.run("promote", version="/9", status=2)
    client.set_registered_model_alias(three.name, "challenger", "3")
    assert [three.run("rollback")["champion"] for _ in range(2)] == [2, 1]
    assert (three.run("rollback", status=3)["rolled_back"], three.aliases()) == (False, {"champion": 1})


@pytest.mark.parametrize(
    ("moves", "champion", "expected"),
    [
        ([], 3, [1]),
        ([("promote", 1, 2)], 4, [2, 1]),
        ([("promote", 1, 2), ("promote", 2, 3)], 2, [1]),
        ([("promote", 1, 2), ("promote", 3, 4)], 4, [3, 2, 1]),
        ([("promote", 1, 2), ("rollback", 2, 1), ("promote", 1, 3)], 3, [1]),
        ([("promote", 1, 2), ("promote", 2, 1)], 1, [2]),
        ([("promote", 1, 2)], None, [2, 1]),
        ([("promote", 1, 5), ("promote", 5, 2)], 2, [1]),
    ],
    ids=["only by hand", "on by hand", "back by hand", "between", "withdrawn", "again", "alias gone", "version gone"],
)
def test_the_way_back_follows_moves_by_hand_too(moves, champion, expected):
    made = [Move(action=how, previous=old, version=new, by="", at="", reason="") for how, old, new in moves]
    assert rollback_targets(made, champion, [1, 2, 3, 4]) == expected


def test_a_history_that_a_release_stored_is_still_listed_and_continued(three, client):
    stored = json.loads(STORED.read_text())
    for key, value in stored["tags"].items():
        client.set_registered_model_tag(three.name, key, value)
    for alias, number in stored["aliases"].items():
        client.set_registered_model_alias(three.name, alias, str(number))
    assert three.run("rollback")["champion"] == 1
    (listed,) = three.run("models")["models"]
    assert [
        [move[key] for key in ("action", "previous", "version", "forced", "score")] for move in listed["history"]
    ] == [
        ["promote", 1, 2, False, 0.9],
        ["promote", 2, 3, True, None],
        ["rollback", 3, 2, False, None],
        ["rollback", 2, 1, False, None],
    ]


def test_a_rollback_never_installs_a_bundle_that_cannot_load(three):
    three.run("promote")
    (three.folder(1) / "bundle" / "manifest.json").write_text("{")
    assert "cannot be loaded" in three.run("rollback", status=3)["reason"]
    assert three.aliases() == {"champion": 3}


def test_a_champion_that_changes_during_the_comparison_stays(three, client, monkeypatch):
    monkeypatch.setattr(gate, "latency_ms", lambda *_: client.set_registered_model_alias(three.name, "champion", "2"))
    refused = three.run("promote", "--force", status=3)
    assert (refused["champion"], three.aliases()) == (2, {"champion": 2, "challenger": 3})


def test_of_moves_made_at_once_exactly_one_happens(three, client):
    def moved(version):
        try:
            return move_champion(three.registry, action="promote", version=version, previous=1, reason="")
        except GateError:
            return None

    client.set_registered_model_tag(three.name, "seqarena.moving.of-a-dead-process", "0")
    with ThreadPoolExecutor(4) as threads:
        (move,) = filter(None, threads.map(moved, [2, 3, 2, 3]))
    registered = client.get_registered_model(three.name)
    assert (moves_of(three.registry), {*registered.tags}) == ({1: move}, {FIRST_VERSION, f"{MOVE}1"})
    assert three.aliases()["champion"] == move.version


def test_models_shows_scores_and_moves_without_fetching_a_bundle(three, client, command, workspace):
    promoted = three.run("promote")
    shutil.rmtree(three.folder(1).parent)
    (listed,) = three.run("models")["models"]
    assert [(one["aliases"], one["family"], one["test"], one["data_version"]) for one in listed["versions"]] == [
        (aliases, "majority", {"accuracy": 0.25}, "abc123") for aliases in ([], [], ["champion"])
    ]
    (move,) = listed["history"]
    assert (move["version"], move["previous"], move["score"]) == (3, 1, promoted["score"])
    assert not three.folder(1).parent.exists()

    client.create_registered_model("another tool's")
    printed = command("models", "--workspace", workspace.root)
    assert f"{three.name}/3" in printed
    assert move["by"] in printed
    assert "another tool" not in printed
    assert json.loads(command("models", "--json")) == {"models": []}

    client.set_registered_model_tag(three.name, f"{MOVE}2", '{"format_version": 2}')
    assert "Upgrade seqarena" in three.run("rollback", status=2)
    client.delete_registered_model(three.name)
