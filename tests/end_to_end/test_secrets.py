"""A run on data whose address has secrets. The cases that need no run are in tests/cli/test_secrets.py."""

import pytest
import yaml

from tests import toys
from tests.end_to_end.conftest import SECRET
from tests.end_to_end.product import document
from tests.file_server import files_holding, serving_files


def test_no_file_of_the_workspace_holds_a_secret_of_the_address(places, places_server, workspace):
    login, query = places_server.requests[0]
    assert (login, query["sig"], query["token"]) == (f"ann:{SECRET}/1", f"{SECRET}2", f"{SECRET}&3")
    assert files_holding(SECRET, workspace) == []
    stored = yaml.safe_load((workspace / "experiments" / "places" / "experiment.yaml").read_text())
    assert stored["data"]["path"] == f"http://ann@{places_server.host}/places.conll?id=7&token=${{PLACES_TOKEN}}"


@pytest.mark.slow
def test_a_new_signature_changes_nothing_and_the_run_is_reproduced_without_it(address, tmp_path):
    (served := tmp_path / "served").mkdir()
    toys.reviews()[:-40].to_csv(served / "signed.csv", index=False)
    toys.reviews()[-40:].to_csv(served / "test.csv", index=False)
    places = ["--workspace", tmp_path / "arena", "--address", address]
    flags = ["--families=tfidf", "--trials=1", "--storage", tmp_path / "storage", *places]

    with serving_files(served) as server:
        results = []
        for day in (1, 2):
            query = f"X-Amz-Date={day}&X-Amz-Signature={SECRET}{day}"
            data, test = (f"http://{server.host}/{name}.csv?{query}" for name in ("signed", "test"))
            results.append(document("run", data, "--test", test, *flags))

    assert [stage for stage, state in results[1]["stages"].items() if state == "ran"] == ["ingest"]
    assert results[1]["winner"] == results[0]["winner"]
    assert document("reproduce", "signed", *places)["reproduces"]["same"]
    assert files_holding(SECRET, tmp_path) == []
