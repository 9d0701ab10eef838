"""Each task's request and response models, as a user meets them."""

import json
from decimal import Decimal
from fractions import Fraction
from functools import cache, reduce
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import seqarena
from seqarena.components.base.errors import suggest
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.tasks.tag.schema import TagRequest
from tests.stored.test_stored import with_confidence

STORED = Path(__file__).parents[2] / "stored" / "v1"
SERIES, LABELS, TAGS, PROMPTS = "forecast-seasonal_naive", "classify-majority", "tag-lookup", "generate-ngram"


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
    for prediction in map(with_confidence, json.loads((folder / "expected.json").read_text())["predictions"]):
        assert task.Response.model_validate(prediction, strict=True).model_dump(exclude_unset=True) == prediction
        assert task.Response.agree(prediction, prediction)


LONG = "many words " * 10_000
DEEP = reduce(lambda inner, _: [inner], range(5000), [])


@pytest.mark.parametrize(
    ("name", "instance", "parameters", "message"),
    [
        (LABELS, {LONG: 1}, {}, r"Unknown key 'many words .*\.\.\.' in an instance\. Choose from: text, text_pair\."),
        (LABELS, "fine", {LONG: 1}, r"Unknown key 'parameters\.many words"),
        (LABELS, {**dict.fromkeys(map(str, range(5000))), "text": "fine"}, {}, "Unknown key '0'"),
        (PROMPTS, "a", {"top_k": LONG}, "Bad value 'many words .* for 'parameters.top_k'"),
        (PROMPTS, "a", {"top_k": [1] * 10_000}, r"Bad value \[1, 1, "),
        (PROMPTS, "a", {"top_k": DEEP}, "for 'parameters.top_k'"),
        (PROMPTS, "a", {"seed": 10**5000}, "for 'parameters.seed'"),
        (SERIES, {"values": [DEEP]}, {}, "not a number"),
        (SERIES, {"values": [], "id": LONG}, {}, "^The series 'many words "),
        (SERIES, {"values": [1], "id": "\ud800"}, {}, "not valid Unicode"),
        (SERIES, {"values": [1], "id": 10**5000}, {}, "Bad value for 'id'"),
        (SERIES, {"values": [1], "time": [[LONG]]}, {}, "is not a string"),
        (SERIES, {"values": [1], "time": ["9999-01-01" + " " * 10_000]}, {}, "outside the years"),
        (SERIES, {"values": [1, 2], "time": ["2024-01-01" + " " * 10_000] * 2}, {}, "must increase"),
        (SERIES, {"values": [1] * 3, "time": [f"2024-01-01T0{hour}" for hour in "123"], "id": LONG}, {}, "1 hour"),
        ("forecast-chronos-2-covariates", {"values": [1], "covariates": {LONG: 1}}, {}, "Unknown covariate 'many"),
    ],
    ids=lambda _: "",
)
def test_a_message_quotes_only_the_start_of_what_was_sent(name, instance, parameters, message):
    manifest = Manifest.read(STORED / name)
    bundle = Bundle(manifest, catalog.task_class(manifest.task).restore(manifest.spec), model=None)
    with pytest.raises(seqarena.InputError, match=message) as refusal:
        bundle.parse([instance], parameters)
    assert len(str(refusal.value).encode()) < 400


def test_any_message_keeps_its_cause_and_its_fix_and_lists_only_some_choices():
    message = str(seqarena.InputError(f"The column '{LONG}' is bad. {suggest(LONG, map(str, range(1000)))}"))
    assert message.startswith("The column 'many words")
    assert message.endswith("48, 49 and 950 more.")
    assert len(message) < 2100


@pytest.mark.parametrize("instance", [{"tokens": [1] * 5000}, dict.fromkeys(map(str, range(100_000)))], ids=len)
def test_no_error_is_made_for_each_of_many_bad_items(instance):
    with pytest.raises(seqarena.InputError) as refusal:
        TagRequest.check(instance, None)
    assert refusal.value.__context__.error_count() <= 1000


def test_empty_tokens_count_towards_the_limit_on_characters():
    assert TagRequest.characters({"tokens": ["Ada", "", ""]}) == 5
