"""A copy of the package with one more task, beside another package's families, through a whole run."""

import os
import shutil
from pathlib import Path

import pytest

from tests.end_to_end.product import CHECKOUT, document
from tests.extending.additions import EXAMPLES, TASK_LINE, install, prices


@pytest.mark.slow
def test_a_new_task_and_a_packages_family_go_through_a_whole_run(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(CHECKOUT / "seqarena", site / "seqarena", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(EXAMPLES / "regress.py", site / "seqarena" / "components" / "tasks")
    table, opening = site / "seqarena" / "components" / "core" / "catalog.py", "\nTASKS = {\n"
    table.write_text(table.read_text().replace(opening, opening + '    "{}": "{}",\n'.format(*TASK_LINE)))
    install(site, "my_families", {"bag": "my_families.bag:Bag", "unready": "my_families.absent:Unready"})
    prices().to_csv(tmp_path / "prices.csv", index=False)
    # Its own Ray, whose workers must find the copy too.
    place = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}

    result = document("run", "prices.csv", "--task=regress", "--target=price", "--trials=1", **place)
    assert (result["task"], result["metric"], result["verdict"]) == ("regress", "rmse", "beats_baseline")
    assert {"mean", "lstm", "bag"} <= {row["family"] for row in result["leaderboard"]}
    assert "my_families.absent" in {absent["family"]: absent["reason"] for absent in result["skipped"]}["unready"]
    assert "Test rmse by input length" in Path(result["report"]).read_text()

    texts = ["--text", "the plot was awful", "--text", "a fine story"]
    cheap, dear = document("predict", "prices", *texts, **place)["predictions"]
    assert cheap["value"] < 120 < 150 < dear["value"]
