"""A schedule's update of a real run's champion, whose parts come from DVC's cache even after `gc`."""

import pytest

from tests import toys
from tests.end_to_end.conftest import ONE_WORKER
from tests.end_to_end.product import document


@pytest.mark.slow
def test_scheduled_updates_are_promoted_and_outlive_the_version_of_their_race(address, tmp_path):
    sales, file, here = toys.sales(98), tmp_path / "sales.csv", ["--workspace", tmp_path / "arena"]
    race = [file, "--trials=1", "--families=naive", "--horizon=2", "--test-size=4", "--gpus-per-worker=0", ONE_WORKER]
    sales[sales["month"] < "2023"].to_csv(file, index=False)
    document("run", *race, "--address", address, *here)
    document("schedule", "add", *race, "--cron=@monthly", "--update-cron=@daily", "--promote", *here)
    for version, month in [(2, "2023-01-01"), (3, "2023-02-01")]:
        sales[sales["month"] == month].to_csv(file, index=False)
        firing = document("schedule", "trigger", "sales", "--update", *here)
        assert (firing["action"], firing["outcome"], firing["version"]) == ("update", "promoted", version)

    assert document("gc", "--versions", *here)["versions"] == ["sales/1"]
    assert document("backtest", "sales", *here)["rows"] == 2 * (4 + 2)
