"""The experiment that `reproduce` makes of a version's records. The run itself is tested end to end."""

import json
from types import SimpleNamespace

from seqarena.pipelines.running import reproducing
from seqarena.runtime.workspace import Workspace


def test_a_run_whose_suite_is_gone_is_reproduced_without_it(tmp_path, monkeypatch):
    (data := tmp_path / "reviews.csv").write_text("text,label\ngood,1\n")
    winner = {"version": 1, "family": "tfidf", "test": {"accuracy": 1.0}}
    result = {"name": "reviews", "task": "classify", "metric": "accuracy", "data_version": "a", "winner": winner}
    records = {
        "dvc.lock": {"stages": {"search": {"deps": []}}},
        "params.yaml": {"search": {"command": "run"}},
        "result.json": result | {"mlflow": {"run_id": "a"}},
        "experiment.yaml": {"data": {"path": "gone.csv", "expectations": str(tmp_path / "gone.json")}, "resources": {}},
    }
    for name, record in records.items():
        (tmp_path / name).write_text(json.dumps(record))
    monkeypatch.setattr(reproducing, "locate", lambda *_: SimpleNamespace(folder=tmp_path / "bundle"))
    monkeypatch.setattr(reproducing, "_restored_data", lambda *_: {"path": str(data)})
    monkeypatch.setattr(reproducing, "run_experiment", lambda experiment, *_: result | {"data": experiment.data})
    ran = reproducing.reproduce("reviews/1", Workspace(tmp_path / "arena"), {}, {}, print)["data"]
    assert (ran.path, ran.expectations) == (str(data), None)
