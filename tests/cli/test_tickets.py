"""A support team's job, from `fit` to the files that `predict` and `evaluate` write."""

import io
import json

import pandas as pd
import pytest

import seqarena
from seqarena.components.core.bundle import Bundle
from seqarena.components.labelling.report import PredictedLabels
from seqarena.serving.base.options import Options
from seqarena.serving.http.openapi import describe
from tests import toys

OPTIONS = {"text_column": "subject,body", "target": "queue", "id": "ticket", "group": "customer"}
NEW = toys.tickets(60, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tickets") / "model"


@pytest.fixture(scope="module")
def fitted(folder):
    rows = toys.tickets(400)
    rows.loc[0, "queue"] = "legal"
    return seqarena.fit(rows, family="tfidf", min_precision=0.95, metric="log_loss", output=folder, **OPTIONS)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_a_precision_is_fitted_on_validation_and_reported_on_test(fitted):
    found = fitted.abstention
    assert found["min_confidence"] == fitted.model.min_confidence
    assert found["validation"]["precision"] >= 0.95 > fitted.validation["accuracy"]
    assert 0.5 < found["test"]["coverage"] < 1
    assert found["reached"] == (found["test"]["precision"] >= 0.95)
    assert any("1 label has a single example" in note and "'legal'" in note for note in fitted.notes)


def test_a_request_overrides_the_models_confidence_and_drift_sees_the_likeliest_label(fitted):
    own, always, never = (fitted.model.predict(NEW, parameters={"min_confidence": one}) for one in (None, 0, 1))
    least = fitted.model.min_confidence
    assert [one["label"] for one in own] == [one["label"] if one["confidence"] >= least else None for one in always]
    assert None in {one["label"] for one in own}
    assert {one["label"] for one in never} == {None}
    assert all(one["confidence"] == one["scores"][one["label"]] == max(one["scores"].values()) for one in always)
    signal = PredictedLabels(counts={"a": 1}, predicted=True)
    assert [signal.read(None, one) for one in never] == [[one["label"]] for one in always]


def test_an_unreachable_precision_is_said_and_changes_no_prediction():
    fitted = seqarena.fit(toys.tickets(), family="majority", min_precision=0.9, **OPTIONS)
    assert (fitted.model.min_confidence, fitted.abstention["reached"]) == (None, False)
    assert any("No confidence reaches a precision of 90%" in note for note in fitted.notes)
    assert fitted.model.predict("help")[0]["label"]


def test_a_request_may_be_a_row_and_its_id_comes_back_as_it_was_sent(fitted):
    model, rows = fitted.model, NEW.drop(columns="queue")
    assert model.predict(rows.drop(columns="created").to_dict("records")) == model.predict(rows)
    asked = [{"id": 7, "subject": None, "body": "refund"}, {"id": "007", "body": "refund"}, "refund"]
    number, text, plain = model.predict(asked)
    assert (number, text) == ({"id": 7, **plain}, {"id": "007", **plain})
    assert model.predict_frame(asked[::-2])["id"].tolist() == [None, 7]
    assert model.predict_frame(rows.assign(ticket=range(60)))["id"].tolist() == list(range(60))
    assert list(model.predict_frame(rows)) == ["id", "label", "confidence"]
    assert "scores_billing" in model.predict_frame(rows, scores=True)


def test_a_server_keeps_ids_between_parsing_and_predicting(fitted, folder):
    bundle = Bundle.load(folder)
    parsed = bundle.parse([{"id": "a", "text": "refund"}], {"min_confidence": 1}) + bundle.parse(["refund"])
    assert [(one.get("id"), one["label"]) for one in bundle.predict(parsed)] == [("a", None), (None, "billing")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"id": 1.5, "text": "a"}, "An id must be a string or a whole number"),
        ({"subject": 3, "body": "a"}, "'subject' must be a string"),
        ({"text": "a", "body": "b"}, "Give either 'text' or 'body'"),
        (NEW.drop(columns="subject"), "no column 'subject'. To do without it, give --text-column body"),
    ],
)
def test_a_bad_row_is_refused(fitted, data, message):
    with pytest.raises(seqarena.InputError, match=message):
        fitted.model.predict(data)


def test_files_lead_with_the_id_as_written_the_label_and_its_confidence(fitted, folder, command, tmp_path):
    NEW.to_csv("new.csv", index=False)
    printed = table(command("predict", folder, "new.csv"))
    assert list(printed) == ["id", "label", "confidence"]
    assert list(printed["id"]) == list(NEW["ticket"])
    command("predict", folder, "new.csv", "--output", "out.parquet", "--scores")
    assert list(pd.read_parquet("out.parquet"))[:4] == ["id", "label", "confidence", "scores_billing"]
    command("predict", folder, "new.csv", "--output", "out.txt", "--min-confidence", "1")
    assert (tmp_path / "out.txt").read_text() == "\n" * 60
    (tmp_path / "new.jsonl").write_text('{"id": "007", "text": "refund"}\n{"id": 8, "text": "crash"}\n')
    found = json.loads(command("predict", folder, "new.jsonl", "--json"))["predictions"]
    assert [(one["id"], len(one["scores"]) > 2) for one in found] == [("007", True), (8, True)]


def test_evaluate_says_where_it_goes_wrong_and_writes_those_rows_safely(fitted, folder, command, tmp_path):
    rows = NEW.copy()
    rows.loc[1, ["subject", "body", "queue"]] = ["=1+1", "refund of my invoice", "fault"]
    rows.to_csv("new.csv", index=False)
    found = json.loads(command("evaluate", folder, "new.csv", "--errors", "wrong.csv", "--json"))
    always = fitted.model.predict_frame(rows, parameters={"min_confidence": 0})
    wrong, errors = always[always["label"] != rows["queue"]], table((tmp_path / "wrong.csv").read_text())
    assert found["metrics"]["accuracy"] == pytest.approx(1 - len(wrong) / 60)
    assert list(errors) == ["id", "text", "truth", "prediction", "confidence", "line"]
    assert list(errors["id"]) == list(wrong.sort_values("confidence", ascending=False)["id"])
    assert errors.set_index("id").loc["0001"].tolist()[:3] == ["'=1+1\nrefund of my invoice", "fault", "billing"]
    assert sum(pair["count"] for pair in found["confusion"]) == len(wrong)
    assert found["per_class"]["fault"]["support"] == (rows["queue"] == "fault").sum()
    assert found["risk_coverage"][-1]["risk"] == pytest.approx(len(wrong) / 60)
    assert found["abstention"]["coverage"] == fitted.model.predict_frame(rows)["label"].notna().mean()
    assert "Most confused" in command("evaluate", folder, "new.csv")
    assert "--errors would overwrite the data" in command(
        "evaluate", folder, "new.csv", "--errors", "new.csv", status=2
    )


def test_a_tagger_carries_ids_and_lists_its_errors():
    rows = pd.DataFrame(
        {"key": range(40), "tokens": [["Ada", f"w{n}"] for n in range(40)], "tags": [["B-PER", "O"]] * 40}
    )
    model = seqarena.fit(rows, family="lookup", id="key").model
    assert model.predict({"id": "x", "tokens": ["Ada"]})[0]["id"] == "x"
    errors = model.evaluate(pd.DataFrame({"key": [77], "tokens": [["Bo", "ran"]], "tags": [["B-PER", "O"]]})).errors
    assert errors.values.tolist() == [["77", "Bo ran", "PER: Bo", "", 1]]


def test_several_labels_and_scores_get_ids_and_groups_too():
    beside = {"key": [f"0{n}" for n in range(200)], "day": range(200), "shop": [f"s{n // 4}" for n in range(200)]}
    options = {"id": "key", "time": "day", "group": "shop"}
    scored = seqarena.fit(toys.scored().assign(**beside), family="mean", **options).model
    assert list(scored.predict_frame(toys.scored().assign(**beside))) == ["id", "value"]
    tagged = seqarena.fit(toys.tagged().assign(**beside), family="majority", **options).model
    found = tagged.evaluate(pd.DataFrame({"key": ["09"], "text": ["nothing like it"], "labels": [["new", "fault"]]}))
    assert found.errors.iloc[0].tolist()[:3] == ["09", "nothing like it", "fault|new"]
    assert found.per_class["new"] == {"precision": 0, "recall": 0, "f1": 0, "support": 1}


def test_responses_are_split_by_group_and_printed_with_their_ids(command):
    rows = toys.tickets(60).assign(response=lambda rows: "We are on it: " + rows["body"])
    options = {"text_column": "subject,body", "target": "response", "id": "ticket", "group": "customer"}
    seqarena.fit(rows, family="nearest", task="respond", output="model", **options)
    rows[:2].to_csv("new.csv", index=False)
    printed = table(command("predict", "./model", "new.csv"))
    assert (list(printed), list(printed["id"])) == (["id", "text"], ["0000", "0001"])


def test_openapi_declares_the_id_and_the_confidence(fitted, folder):
    document = describe([], {"tickets": Bundle.load(folder).task}, Options(models=["tickets"]), keyed=False)
    fields = {name: set(schema.get("properties", ())) for name, schema in document["components"]["schemas"].items()}
    assert fields["DocumentRequest"] == {"id", "text", "text_pair"}
    assert fields["Classification"] == {"id", "label", "confidence", "scores"}
    assert fields["LabelParameters"] == {"min_confidence"}


def test_other_tasks_refuse_errors_scores_and_a_precision(tmp_path):
    model = seqarena.fit(toys.sales(), family="naive").model
    with pytest.raises(seqarena.InputError, match="--errors is for"):
        model.evaluate(toys.sales(), errors=tmp_path / "wrong.csv")
    with pytest.raises(seqarena.InputError, match="--scores is for"):
        model.predict_frame(scores=True)
    with pytest.raises(seqarena.InputError, match="--min-precision is for"):
        seqarena.inspect(toys.sales(), min_precision=0.9)
