"""The real daemon on the real clock, with real runs."""

import pytest

from seqarena.runtime.registry import RegisteredModel
from tests import toys
from tests.end_to_end.product import document, eventually
from tests.pipelines.schedules.test_daemon import real_daemon

pytestmark = pytest.mark.slow


def test_changing_data_registers_two_versions_and_unchanged_data_trains_nothing(store, tmp_path):
    def deliver(months):
        toys.sales(120).groupby("shop").head(months).to_csv(tmp_path / "draft", index=False)
        (tmp_path / "draft").replace(tmp_path / "sales.csv")

    def ended(count):
        def firings():
            return [one for one in store.history("sales") if one.outcome not in ("running", "skipped")]

        eventually(lambda: len(firings()) >= count, seconds=900)
        return [(one.outcome, one.version) for one in firings()[:count]]

    deliver(96)
    add = ["schedule", "add", "sales.csv", "--horizon=2", "--families=naive", "--trials=1", "--cron=* * * * *"]
    document(*add, cwd=tmp_path)
    with real_daemon(store) as daemon:
        assert ended(1) == [("trained", 1)]
        deliver(108)
        assert ended(3) == [("trained", 1), ("trained", 2), ("unchanged", 2)]
    assert daemon.returncode == 0
    client = (model := RegisteredModel.open(store.workspace, "sales")).client
    assert list(model.versions()) == [1, 2]

    # The same family wins again, and a challenger that ties with the champion is not worse.
    deliver(120)
    document(*add, "--promote", "--replace", cwd=tmp_path)
    firing = document("schedule", "trigger", "sales", cwd=tmp_path)
    assert (firing["outcome"], firing["version"]) == ("promoted", 3), firing["message"]
    assert int(client.get_registered_model("sales").aliases["champion"]) == 3
