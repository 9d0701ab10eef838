"""Which pretrained forecasters are made ready for a race."""

from types import SimpleNamespace

import pytest

from seqarena.components.hub import snapshots
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.pretrained import ready_families
from seqarena.pipelines.search.trial import TrialData
from seqarena.runtime.storage import Storage
from tests.components.tasks.forecast.toys import prepare, seasonal


@pytest.mark.parametrize("named", [None, {"ensemble": {}}, {"chronos": {}, "timesfm": {}}])
def test_timesfm_is_downloaded_for_a_short_race_only_if_it_is_named(named, tmp_path, monkeypatch):
    downloaded = []
    monkeypatch.setattr(snapshots, "pin", lambda name, **_: downloaded.append(name) or name)
    prepared = prepare(seasonal(70), horizon=6)
    data = TrialData(prepared.task, "mase", prepared.train, prepared.validation)
    project = SimpleNamespace(experiment=SimpleNamespace(search=Search(), families=named), extend_deadline=float)
    budget = SimpleNamespace(left=lambda _: 120.0, test_to_validation=1.0)
    families = {"chronos": {}, "timesfm": {}}
    ready, skipped, _ = ready_families(
        families, data, project, Storage(str(tmp_path)), budget, gpu_memory=0, echo=print
    )
    joins = "timesfm" in (named or {})
    assert [family.name for family in ready] == ["chronos", "timesfm"][: 1 + joins]
    assert [absent.family for absent in skipped] == ["timesfm"] * (not joins)
    assert any("timesfm" in name for name in downloaded) == joins
