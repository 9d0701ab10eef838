"""An option that can do nothing is refused, and one that some file uses is not."""

import pytest
import yaml

import seqarena
from seqarena.cli import main
from tests import toys
from tests.components.data.tables import lines

REVIEWS = toys.reviews(60, labels=(0, 1)).assign(id=range(60), date=toys.sales()["month"][:60])
FILES = {
    "reviews.csv": REVIEWS.to_csv(index=False),
    "reviews.jsonl": REVIEWS[["text", "label"]].to_json(orient="records", lines=True),
    "reviews.parquet": REVIEWS.to_parquet(),
    "reviews.txt": lines(*(f"__label__{row.label} {row.text}" for row in REVIEWS.itertuples())),
    "sales.csv": toys.sales().to_csv(index=False),
    "corpus.txt": toys.corpus(),
    "names.conll": toys.conll(40),
    "pairs.csv": lines("de,en", *map(",".join, toys.reversals(40))),
}
OF_SERIES = {
    "horizon": "3",
    "season": "7",
    "transform": "log",
    "frequency": "D",
    "fill": "zero",
    "fiscal-start": "4",
    "confirm-known": "id",
    "holidays": "US",
    "weight": "id",
    "known-covariates": "id",
    "timezone": "Europe/Berlin",
    "date-format": "ymd",
    "decimal": ".",
}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *(("reviews.csv", f"--{flag} {value}") for flag, value in OF_SERIES.items()),
        ("reviews.csv", "--aggregate sum --task classify"),
        ("reviews.csv", "--sheet 1"),
        ("reviews.jsonl", "--delimiter ;"),
        ("sales.csv", "--group shop"),
        ("names.conll", "--group document"),
        ("reviews.parquet", "--delimiter ;"),
        ("reviews.parquet", "--encoding gbk"),
        ("reviews.txt", "--target stars"),
        ("sales.csv", "--text-column shop"),
        ("sales.csv", "--text-pair-column shop"),
        ("corpus.txt", "--target text --task generate"),
        ("corpus.txt", "--text-column body --task generate"),
        ("corpus.txt", "--horizon 3"),
        ("corpus.txt", "--id name"),
        ("names.conll", "--text-pair-column 2"),
        ("names.conll", "--target ner"),
        ("names.conll", "--missing O"),
        ("names.conll", "--time date"),
        ("pairs.csv", "--text-pair-column en --task translate"),
        ("pairs.csv", "--min-precision 0.9 --task translate"),
    ],
)
def test_a_flag_that_does_nothing_is_refused(save, capsys, name, flags):
    assert main(["inspect", str(save(FILES[name], name)), *flags.split()]) == 2
    assert f"{flags.split()[0]} is for " in capsys.readouterr().err


def test_a_flag_that_one_file_uses_is_kept(save):
    test = save(toys.reviews(20, labels=(0, 1), seed=1).to_csv(index=False, sep=";"), "test.csv")
    outline = seqarena.inspect(save(FILES["reviews.parquet"], "a.parquet"), test=test, delimiter=";")
    assert outline["split"]["test"] == 20


def test_series_with_remarks_are_still_series(read):
    rows = toys.sales().assign(note=toys.reviews(192)["text"])
    assert read(rows.to_csv(index=False), time="month", id="shop").task == "forecast"


def test_defaults_that_a_stored_experiment_spells_out_are_not_given(save):
    data = {"path": str(save(FILES["reviews.csv"])), "transform": "auto", "horizon": None, "sheet": None}
    assert seqarena.inspect(save(yaml.safe_dump({"data": data}), "experiment.yaml"))["task"] == "classify"


def test_options_of_an_earlier_run_are_dropped_where_they_do_nothing(save):
    """As `train --from` and `reproduce` drop them."""
    from seqarena.pipelines.experiment.config import Data
    from seqarena.pipelines.intake.datasets import usable_options

    stored = {"target": "label", "horizon": 3, "transform": "log", "sheet": "1"}
    table, lined = (str(save(FILES[name], name)) for name in ("reviews.csv", "reviews.txt"))
    assert usable_options(Data(path=table, **stored), "classify") == Data(path=table, target="label")
    assert usable_options(Data(path=lined, **stored), "classify") == Data(path=lined)
    assert usable_options(Data(path=f"{lined}*", **stored), "classify") == Data(path=f"{lined}*")


def test_fit_predict_and_evaluate_refuse_them_too(save):
    path = save(FILES["reviews.csv"])
    with pytest.raises(seqarena.InputError, match="--horizon is for forecasting"):
        seqarena.fit(path, family="majority", horizon=3)
    model = seqarena.fit(path, family="majority").model
    for ask in (model.predict, model.evaluate, lambda data, **options: list(model.predict_file(data, **options))):
        for option in ("sheet", "time"):
            with pytest.raises(seqarena.InputError, match=f"--{option} is for"):
                ask(path, **{option: "1"})
    with pytest.raises(seqarena.InputError, match="--delimiter is for delimited text, and the data is a DataFrame"):
        model.predict(REVIEWS, delimiter=";")
    with pytest.raises(seqarena.InputError, match="--missing is for labels"):
        model.predict(path, missing="-1")
