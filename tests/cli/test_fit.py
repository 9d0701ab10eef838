import gc
import subprocess
import sys

import pytest

import seqarena
from tests import toys

SMALL = {"width": 16, "epochs": 6, "vectors": None}


def test_a_fit_is_scored_on_both_held_out_parts_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted = seqarena.fit(toys.reviews(), family="cnn", settings=SMALL, seed=1)
    low, high = fitted.test_interval
    assert 0.5 < low <= fitted.test["accuracy"] <= high
    assert fitted.settings.items() >= SMALL.items()
    best = fitted.curve.set_index("step").loc[fitted.steps_to_best]
    assert best["validation_accuracy"] == fitted.curve["validation_accuracy"].max() == fitted.validation["accuracy"]
    assert fitted.model.predict("a superb film")[0]["label"] == "good"

    scratch = fitted.model._stored.workspace.root
    del fitted
    gc.collect()
    assert not scratch.exists()
    assert not list(tmp_path.iterdir())


def test_the_bundle_is_kept_in_output_and_no_folder_is_overwritten(tmp_path):
    options = {"family": "seasonal_naive", "horizon": 3, "test_size": 0, "output": tmp_path / "kept"}
    fitted = seqarena.fit(toys.sales(), **options)
    assert (fitted.test, fitted.epoch_seconds, len(fitted.curve)) == (None, None, 0)
    assert seqarena.load(tmp_path / "kept").predict(toys.sales()) == fitted.model.predict(toys.sales())
    with pytest.raises(seqarena.InputError, match="exists already"):
        seqarena.fit(toys.sales(), **options)


def test_test_values_change_neither_the_model_nor_its_validation():
    changed = toys.sales()
    changed.loc[changed["month"] > "2022-06", "sales"] *= 3
    options = {"family": "lstm", "settings": {"epochs": 2}, "horizon": 3, "test_size": 12}
    first, second = (seqarena.fit(frame, **options) for frame in (toys.sales(), changed))
    assert first.validation == second.validation
    assert first.test["mase"] < second.test["mase"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "lstn"}, "Did you mean 'lstm'"),
        ({"family": "lstm", "settings": {"width": [8, 16]}}, "is a search"),
        ({"family": "lstm", "settings": {"widht": 8}}, "widht"),
        ({"family": "lstm", "workers": 2}, "no 'workers'"),
        ({"family": "lstm", "device": "cuda:99"}, "no device 'cuda:99'"),
        ({"family": "hf:nobody/nothing"}, "hf:nobody/nothing could not be trained"),
    ],
)
def test_what_one_fit_cannot_do_is_refused(options, message):
    with pytest.raises(seqarena.InputError, match=message):
        seqarena.fit(toys.reviews(), **options)


def test_fit_imports_none_of_the_platform():
    script = "import sys; from seqarena import fit; print({'ray', 'dvc', 'mlflow'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_what_one_configuration_cannot_use_is_refused(tmp_path):
    with pytest.raises(seqarena.InputError, match="has no 'resources'"):
        seqarena.fit("sample:airline", family="dense", settings={"resources": {"cpus": 2}})
    with pytest.raises(seqarena.InputError, match="--trials can only be 1"):
        seqarena.train("sample:airline", family="dense", trials=5, workspace=tmp_path)
