import json
from pathlib import Path

import pytest

import seqarena
from tests.end_to_end.product import approximately

FOLDERS = sorted(Path(__file__).parent.glob("v*/*"))


def with_confidence(prediction):
    """A classifier's prediction from before 0.7.0, with the key that it has gained."""
    return prediction | ({"confidence": max(prediction["scores"].values())} if "label" in prediction else {})


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_bundle_that_a_release_stored_still_predicts_the_same(folder):
    expected = json.loads((folder / "expected.json").read_text())
    families = {json.loads(file.read_text())["family"] for file in folder.rglob("manifest.json")}
    # These fit as they predict, and their optimiser stops a little elsewhere with another processor's BLAS kernels.
    rel = 2e-3 if families & {"ets", "mstl", "arima"} else 1e-4
    predictions = seqarena.load(folder).predict(expected["instances"])
    assert predictions == approximately([*map(with_confidence, expected["predictions"])], rel)


def test_a_forecaster_from_before_means_and_totals_says_what_it_cannot_give():
    model, request = seqarena.load(Path(__file__).parent / "v1" / "forecast-theta"), [{"values": [1, 2, 3]}]
    assert list(model.predict(request, parameters={"quantiles": [0.1, 0.9]})[0]["quantiles"]) == ["0.1", "0.9"]
    for parameters in ({"quantiles": [0.95]}, {"total": True}):
        with pytest.raises(seqarena.InputError, match="no other level, no mean and no total"):
            model.predict(request, parameters=parameters)
