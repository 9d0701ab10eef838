from pathlib import Path

import pytest

from tests.components.tasks.forecast.shops import sales
from tests.end_to_end.conftest import ONE_WORKER
from tests.end_to_end.product import document


@pytest.mark.slow
def test_a_run_with_a_file_of_pairs_scores_each_level_and_is_reproduced_once_the_file_is_gone(
    tmp_path, race, workspace, address
):
    frame, place = sales(), ["--workspace", workspace]
    frame[["store", "item", "date", "units"]].to_csv(data := tmp_path / "chain.csv", index=False)
    pairs = frame.assign(id=frame["store"] + "/" + frame["item"])[["store", "id"]].drop_duplicates()
    pairs.to_csv(file := tmp_path / "pairs.csv", index=False)
    flags = ["--id=store,item", "--horizon=7", "--families=gbm", "--trials=1", ONE_WORKER]
    result = race("run", data, "--hierarchy", file, *flags)

    chosen = result["hierarchy"]
    assert chosen["methods"][chosen["method"]] == min(chosen["methods"].values())
    assert [(row["level"], row["series"]) for row in chosen["test"]] == [("total", 1), ("level 1", 3), ("bottom", 9)]
    assert "Scores by level, on the test part" in Path(result["report"]).read_text()
    means = {one["id"]: one["mean"][0] for one in document("predict", "chain", *place)["predictions"]}
    assert means["total"] == pytest.approx(means["S1"] + means["S2"] + means["S3"])

    file.unlink()
    again = document("reproduce", "chain", *place, "--address", address)
    assert again["hierarchy"] == chosen
