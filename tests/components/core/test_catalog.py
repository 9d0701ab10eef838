"""Which families meet which tasks."""

import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.families.scratch.dense import Dense


def test_a_family_races_only_in_the_modes_that_it_offers(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(Dense, "modes", frozenset({"encode"}))
    task = catalog.task_class("translate").restore({})
    assert {"copy", "dense", "bert", "transformer"} & {*catalog.family_names(task)} == {"copy", "transformer"}
    with pytest.raises(InputError, match=r"'dense' cannot write one text from another.*transformer"):
        catalog.learner(task, "dense")


def test_masked_words_are_learnt_by_bert_alone() -> None:
    task = catalog.task_class("fill").restore({})
    assert catalog.family_names(task) == ["unigram", "bert"]
    with pytest.raises(InputError, match="no family 'lstm' for the task fill"):
        catalog.learner(task, "lstm")


def test_an_imported_model_enters_no_race() -> None:
    with pytest.raises(InputError, match="hf:maker/model"):
        catalog.learner(catalog.task_class("generate").restore({}), "imported:maker/model").defaults()
