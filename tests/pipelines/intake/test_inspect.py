import numpy as np
import pytest

import seqarena
from tests import toys


def test_prices_become_log_returns_and_the_statistics_are_shown():
    (series,) = seqarena.inspect("sample:sp500")["series"]
    assert series["transform"] == "log_return"
    assert series["adf_p"] > 0.05 > series["adf_p_after"]
    assert seqarena.inspect("sample:sp500", transform="none")["series"][0]["transform"] == "none"


def test_a_dataframe_with_its_times_in_the_index_is_read():
    outline = seqarena.inspect(toys.sales().query("shop == 'north'").set_index("month")["sales"])
    assert (outline["task"], outline["rows"], outline["series"][0]["season"]) == ("forecast", 96, 12)


def test_an_infinite_value_fails_validation_with_column_rule_and_line(tmp_path):
    frame = toys.sales()
    frame.loc[5, "sales"] = np.inf
    frame.to_csv(tmp_path / "sales.csv", index=False)
    with pytest.raises(seqarena.InputError, match=r"column 'sales' must hold finite numbers .* line 7 \('inf'\)"):
        seqarena.inspect(tmp_path / "sales.csv")


@pytest.mark.parametrize(("labels", "rule"), [(["a"] * 300, "at least two labels"), (range(300), "two rows for each")])
def test_labels_that_nothing_could_be_learnt_from_fail_validation(labels, rule):
    frame = toys.reviews().assign(label=[f"l{label}" for label in labels])
    with pytest.raises(seqarena.InputError, match=rule):
        seqarena.inspect(frame, target="label")


def test_a_file_with_no_entity_fails_validation(tmp_path):
    (tmp_path / "plain.conll").write_text("just\tO\nwords\tO\n\n" * 20)
    with pytest.raises(seqarena.InputError, match="two different tags"):
        seqarena.inspect(tmp_path / "plain.conll")


def test_imbalance_and_unseen_labels_are_warned_of_and_dropped_duplicates_noted():
    train = toys.reviews(600).query("label == 'good' or index < 30")
    outline = seqarena.inspect(train, test=train.head(10).assign(label="new"))
    assert all(word in " ".join(outline["warnings"]) for word in ("balance", "'new'"))
    assert "duplicate or near copy in the test file" in outline["notes"][-1]


def test_parallel_text_is_checked_and_split_and_a_mostly_blank_side_fails(tmp_path):
    for name, line in [("a.de", "Satz {}\n"), ("a.en", "sentence {}\n"), ("a.fr", "\n")]:
        (tmp_path / name).write_text("".join(map(line.format, range(99))) + "end\n")
    outline = seqarena.inspect(f"{tmp_path}/a.de,{tmp_path}/a.en")
    assert (outline["task"], sum(outline["split"].values()), len(outline["checks"])) == ("translate", 100, 4)
    with pytest.raises(seqarena.InputError, match=r"a\.de,a\.fr failed validation: column 'target' must be filled"):
        seqarena.inspect(f"{tmp_path}/a.de,{tmp_path}/a.fr")


def test_questions_that_all_lack_an_answer_fail_validation():
    frame = toys.reviews().assign(question="Why?", answers="").rename(columns={"text": "context"})
    with pytest.raises(seqarena.InputError, match="must have an answer in some row"):
        seqarena.inspect(frame, task="answer", text_pair_column=frame.columns[0])


def test_running_prose_is_a_corpus_though_the_split_has_options(tmp_path):
    sentences = toys.reviews(rows=400)["text"]
    (tmp_path / "story.txt").write_text("".join(f"{text.capitalize()}.\n" for text in sentences))
    assert seqarena.inspect(tmp_path / "story.txt", test_size=0.1)["task"] == "generate"
