import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from seqarena.components.core import catalog
from seqarena.components.splitting.corpus.cutting import text_of
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.overlap import unseen_rows
from seqarena.pipelines.experiment import lineage
from tests import toys
from tests.written import LINES

GROWN = toys.reviews(400)
OLD = GROWN[:300]
PROSE = [f"Entry {n} tells of {' and '.join(toys.reviews(2, seed=n)['text'])}.\n" for n in range(260)]


def corpus(lines):
    return pd.DataFrame({"text": lines})


def test_a_better_challenger_is_promoted_on_its_test_part_and_a_worse_one_only_by_force(model):
    model.add(OLD, "majority")
    parts = model.add(GROWN, "tfidf", metric="macro_f1")
    done = model.run("promote")
    assert (done["promoted"], done["champion"], done["metric"], model.aliases()) == (
        True,
        2,
        "macro_f1",
        {"champion": 2},
    )
    assert done["score"] > 0.9 > done["previous_score"]
    assert (done["held_out"]["used"], done["held_out"]["dropped"]) == (len(parts.test), 0)

    model.add(GROWN, "majority")
    refused = model.run("promote", status=3)
    assert (refused["promoted"], model.aliases()) == (False, {"champion": 2, "challenger": 3})
    assert "is worse than" in refused["reason"]
    forced = model.run("promote", "--force")
    assert (forced["forced"], forced["score"], model.aliases()) == (True, refused["score"], {"champion": 3})


def test_rows_that_the_champion_saw_under_another_split_are_dropped(model):
    champion, challenger = model.add(OLD, "tfidf", test_size=0), model.add(GROWN, "tfidf", test_size=0.4)
    seen = challenger.test["text"].isin([*champion.train["text"], *champion.validation["text"]])
    used = model.run("promote")["held_out"]
    assert (used["used"], used["dropped"]) == ((~seen).sum(), seen.sum())
    assert seen.sum() > 100


def test_without_unseen_rows_the_gate_needs_data_and_drops_what_is_not_new_in_it(model):
    model.add(OLD, "majority", test_size=0)
    model.add(OLD, "tfidf")
    assert "too little data" in model.run("promote", status=3)["reason"]
    OLD.assign(text=OLD["text"].str.upper()).to_csv("old.csv", index=False)
    assert model.run("promote", "--data=old.csv", status=3)["held_out"] is None
    assert "does not exist" in model.run("promote", "--data=none.csv", "--force", status=2)
    copies, new = OLD[:40].assign(text=OLD["text"] + " indeed!"), OLD[:50].assign(text=PROSE[:50])
    pd.concat([OLD, copies, new]).to_csv("new.csv", index=False)
    used = model.run("promote", "--data=new.csv")["held_out"]
    assert (used["used"], used["dropped"]) == (50, 340)


def test_near_copies_of_the_rows_that_a_version_streamed_are_dropped(model, monkeypatch, tmp_path):
    model.add(OLD, "majority")
    model.add(OLD, "tfidf")
    new, restore = OLD[:80].assign(text=PROSE[:80]), lineage.restore
    (shards := tmp_path / "shards").mkdir()
    new[:30].assign(text=new["text"] + " Indeed!").to_parquet(shards / "0.parquet")
    lock, result = model.folder(1) / "dvc.lock", model.folder(1) / "result.json"
    stages = yaml.safe_load(lock.read_text())["stages"] | {"validate": {"outs": [{"path": "shards"}]}}
    lock.write_text(yaml.safe_dump({"stages": stages}))
    result.write_text(json.dumps(json.loads(result.read_text()) | {"streamed": {"cutoff": 0.9}}))
    monkeypatch.setattr(lineage, "restore", lambda *place: shards if place[2] == "shards" else restore(*place))
    new.to_csv("new.csv", index=False)
    used = model.run("promote", "--data=new.csv", "--force")["held_out"]
    assert (used["used"], used["dropped"]) == (50, 30)


def test_a_version_whose_data_is_unknown_is_compared_only_on_given_data_and_with_a_note(model):
    model.add(OLD, "majority")
    model.add(OLD, "tfidf")
    (model.folder(1) / "dvc.lock").unlink()
    assert "not on record" in model.run("promote", status=3)["reason"]
    toys.reviews(60, seed=5).to_csv("new.csv", index=False)
    assert "taken to be new" in model.run("promote", "--data=new.csv")["notes"][0]


def test_the_latency_limit_is_the_flag_or_else_the_experiments(model):
    model.add(OLD, "majority")
    model.add(OLD, "tfidf", search={"max_latency": "0.0001ms"})
    refused = model.run("promote", status=3)
    assert refused["latency_ms"] > refused["max_latency_ms"] == pytest.approx(0.0001)
    assert "duration" in model.run("promote", "--max-latency=fast", status=2)
    assert model.run("promote", "--max-latency=10s")["promoted"]


def test_another_task_or_other_labels_are_refused_and_a_damaged_bundle_even_by_force(model):
    model.add(OLD, "majority")
    model.add(pd.DataFrame({"text": LINES, "target": LINES}), "copy", task="translate")
    assert "the task translate" in model.run("promote", status=3)["reason"]
    model.add(toys.reviews(labels=("x", "y")), "majority")
    assert "no label in common" in model.run("promote", status=3)["reason"]
    shutil.rmtree(model.folder(3) / "bundle" / "model")
    assert "cannot be loaded" in model.run("promote", "--force", status=3)["reason"]
    assert model.aliases() == {"champion": 1, "challenger": 3}


@pytest.mark.parametrize(
    ("task", "family", "frame"),
    [
        ("translate", "copy", pd.DataFrame({"text": PROSE, "target": [f"So: {line}" for line in PROSE]})),
        (
            "answer",
            "overlap",
            pd.DataFrame({"question": "Who?", "context": PROSE, "answer": [line[:-2] for line in PROSE]}),
        ),
        ("tag", "lookup", pd.DataFrame({"tokens": [["a", str(n)] for n in range(200)], "tags": [["B-X", "O"]] * 200})),
        ("generate", "ngram", corpus(PROSE)),
        ("fill", "unigram", corpus(PROSE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_in_every_task_a_version_ties_with_its_like_and_is_not_judged_on_what_the_champion_learnt(
    model, task, family, frame
):
    model.add(frame, family, task=task)
    model.add(frame, family, task=task)
    done = model.run("promote")
    assert (done["score"], done["held_out"]["dropped"]) == (done["previous_score"], 0)
    model.add(frame[::-1], family, task=task, test_size=0)
    assert "too little data" in model.run("promote", status=3)["reason"]


def test_a_corpus_is_known_again_when_shuffled_or_wrapped_but_not_by_its_stock_lines():
    seen = [corpus([*PROSE[:100], *["ROMEO:\n"] * 5, "\n"])]
    new = [*PROSE[100:110], "ROMEO:\n", "\n", *PROSE[110:120]]
    assert text_of(unseen_text(corpus([*PROSE[50:40:-1], *new]), seen)) == "".join(new)
    kept = text_of(unseen_text(corpus(["".join(PROSE[60:140]).replace("\n", "  ")]), seen))
    assert [n for n in (*range(60, 100), *range(110, 140)) if f"Entry {n} " in kept] == list(range(110, 140))


def test_a_pair_is_seen_by_a_model_that_learnt_its_first_text():
    pairs = pd.DataFrame({"text": ["a", "b"], "text_pair": ["c", "d"]})
    assert list(unseen_rows(catalog.layout("classify"), pairs, [corpus([" A "])])["text"]) == ["b"]
    assert len(unseen_rows(catalog.layout("classify"), pairs, [pairs.assign(text_pair="e")])) == 2


def test_rows_without_text_are_seen_if_their_inputs_are_whatever_their_labels():
    rows = pd.DataFrame({"values": [[1.0, 2.0], [1.0, 3.0]], "label": ["a", "b"], "line": [1, 2]})
    seen = pd.DataFrame({"values": [np.array([1.0, 2.0])], "label": ["c"], "line": [9]})
    assert list(unseen_rows(catalog.layout("classify"), rows, [seen])["label"]) == ["b"]
