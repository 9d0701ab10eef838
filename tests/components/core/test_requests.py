"""Each task's request and response models, as a user meets them."""

import json
from decimal import Decimal
from fractions import Fraction
from functools import cache
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import seqarena
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Manifest

STORED = Path(__file__).parents[2] / "stored" / "v1"
SERIES, LABELS, TAGS = "forecast-seasonal_naive", "classify-majority", "tag-lookup"


@cache
def model(name):
    return seqarena.load(STORED / name)


@pytest.mark.parametrize(
    ("name", "given", "plain"),
    [
        (
            SERIES,
            {"values": (np.float32(1), Fraction(2), np.nan), "id": np.int64(7)},
            {"values": [1, 2, None], "id": "7"},
        ),
        (SERIES, {"values": np.array([1, 2]), "time": np.array([4, 5])}, {"values": [1, 2], "time": [4, 5]}),
        (LABELS, MappingProxyType({"text": np.str_("fine"), "text_pair": None}), "fine"),
        (TAGS, {"tokens": ("Ada", "left")}, {"tokens": ["Ada", "left"]}),
    ],
)
def test_python_and_numpy_values_predict_as_their_json_does(name, given, plain):
    assert model(name).predict([given]) == model(name).predict([plain])


@pytest.mark.parametrize(
    ("name", "instance", "message"),
    [
        (SERIES, {"values": [1, np.True_]}, r"values\[1\] is .*True.*, not a number"),
        (SERIES, {"values": [Decimal(1)]}, "not a number"),
        (SERIES, {"values": [1], "id": True}, "'id' must be"),
        (LABELS, {"text": b"fine"}, "'text' must be a string"),
        (LABELS, {"txet": "fine"}, "Unknown key 'txet' in an instance. Did you mean 'text'"),
        (LABELS, {"text": "fine", 1: 2}, "Unknown key"),
        (TAGS, {"tokens": {"Ada"}}, "'tokens' must be a list"),
        (TAGS, {"tokens": ["Ada", "\ud800"]}, r"tokens\[1\]: it is not valid Unicode"),
        (TAGS, {"text": "Ada", "tokens": None}, "not null"),
    ],
)
def test_no_value_is_coerced_and_the_message_names_the_instance_and_the_key(name, instance, message):
    with pytest.raises(seqarena.InputError, match=rf"^instances\[0\]: .*{message}"):
        model(name).predict([instance])


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_examples_fit_the_request_model_and_stored_predictions_the_response_model(folder):
    manifest = Manifest.read(folder)
    task = catalog.task_class(manifest.task).restore(manifest.spec)
    task.parse(task.Request.example(task.spec))
    task.parse(task.Request.warm_up(task.spec))
    for prediction in json.loads((folder / "expected.json").read_text())["predictions"]:
        assert task.Response.model_validate(prediction, strict=True).model_dump(exclude_unset=True) == prediction
        assert task.Response.agree(prediction, prediction)
