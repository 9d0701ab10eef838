import pytest

import seqarena
from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.running.pretraining import backbone_of, pretraining_experiment


def test_pretraining_is_bert_with_the_users_settings():
    experiment = pretraining_experiment(Experiment.build("corpus.txt", {}, {"families.bert.width": 64}), None)
    assert (experiment.task, experiment.families) == ("fill", {"bert": {"width": 64}})


def test_a_backbone_can_be_continued_by_a_relative_name(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path)
    experiment = pretraining_experiment(Experiment.build("corpus.txt", {}), "hf:model")
    assert [*experiment.families] == [backbone_of({"winner": {"bundle": str(tmp_path)}})]


@pytest.mark.parametrize(
    ("start", "assignments", "message"),
    [
        ("distilbert", {}, "hf:NAME"),
        (None, {"task": "tag"}, "not tag"),
        (None, {"families.lstm.width": 8}, "not 'lstm'"),
        ("hf:some/model", {"families.bert.width": 8}, "settings for 'bert'"),
        (None, {"families.bert.width": [64, 128]}, "is a search"),
    ],
)
def test_what_is_not_one_pretraining_is_refused(start, assignments, message):
    with pytest.raises(InputError, match=message):
        seqarena.pretrain("corpus.txt", from_model=start, set=assignments)
