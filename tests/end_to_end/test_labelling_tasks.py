"""The tasks of labels, scores and responses, each from a file through the gate to a server."""

import json
from pathlib import Path

import pandas as pd
import pytest

import seqarena
from tests import toys
from tests.components.sequences import toys as sequences
from tests.components.tasks.respond.toys import PAIRS
from tests.end_to_end.conftest import ONE_WORKER
from tests.end_to_end.product import approximately, document, http, started

pytestmark = pytest.mark.slow

WAVES, TEXT = sequences.waves(300), "the invoice was superb"
TASKS = {
    "multilabel": (toys.tagged(300).assign(labels=lambda frame: frame["labels"].str.join("|")), "tfidf", TEXT),
    "regress": (toys.scored(300), "tfidf", TEXT),
    "classify_series": (sequences.long(WAVES), "minirocket", {"id": "new", "values": [0.1, 0.9, 0.2, -0.8] * 6}),
    "regress_series": (sequences.long(WAVES, "score"), "minirocket", {"values": [0.3] * 24}),
}


@pytest.fixture(scope="module")
def winners(folder, race, workspace):
    """For each task, the result of a race that challenges a naive champion, and what the gate made of it."""
    found = {}
    for task, (frame, family, _) in TASKS.items():
        frame.to_csv(path := folder / f"{task}.csv", index=False)
        race("run", path, "--trials=1", f"--families={'mean' if 'regress' in task else 'majority'}", ONE_WORKER)
        result = race("run", path, "--trials=1", f"--families={family}", ONE_WORKER)
        found[task] = result, document("promote", task, "--workspace", workspace)
    return found


@pytest.mark.parametrize("task", TASKS)
def test_the_task_is_recognised_and_its_winner_passes_the_gate_with_the_score_of_its_test(winners, task):
    result, gate = winners[task]
    assert (result["task"], result["verdict"], result["winner"]["family"]) == (task, "beats_baseline", TASKS[task][1])
    assert (gate["promoted"], gate["champion"]) == (True, 2)
    assert gate["score"] == pytest.approx(result["winner"]["test"][result["metric"]])
    assert result["metric"] in Path(result["report"]).read_text()


def test_the_server_answers_as_predict_does(winners, folder, race, workspace):
    pd.DataFrame(PAIRS, columns=["prompt", "response"]).to_csv(path := folder / "respond.csv", index=False)
    assert race("run", path, "--trials=1", "--families=nearest")["task"] == "respond"
    instances = {task: instance for task, (*_, instance) in TASKS.items()} | {"respond": PAIRS[0][0]}
    with started("serve", *instances, "--workspace", workspace) as server:
        for name, instance in instances.items():
            status, text = http(f"{server['url']}/v1/models/{name}:predict", {"instances": [instance]})
            expected = seqarena.load(name, workspace=workspace).predict([instance])
            assert (status, json.loads(text)["predictions"]) == (200, approximately(expected))
