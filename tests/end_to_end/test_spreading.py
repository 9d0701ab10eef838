"""Work that is spread over Ray. Ray reads its token when it is imported, so the driver is a process of its own."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from seqarena.components.core.bundle import Bundle
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TrialSpec
from seqarena.pipelines.search.trial import TrialData
from tests.components.tasks.forecast.toys import fitted, prepare, seasonal
from tests.end_to_end.product import CHECKOUT

FAMILIES = ["gbm", "naive"]


def problem():
    prepared = prepare({f"s{n}": seasonal(60, seed=n) for n in range(9)}, "MS", horizon=3)
    return prepared, fitted(prepared, "mstl").bundle.model, prepared.task.cases(prepared.test, prepared.train).instances


def drive(address, folder):
    from seqarena.pipelines.stages.spreading import run_trials_in_parallel, spread
    from seqarena.runtime.cluster import connect

    connect(address)
    prepared, model, instances = problem()
    np.save(folder / "spread.npy", spread(model, instances))
    orders = [TrialSpec(family=name, kind="baseline", number=0, settings={}, seed=0) for name in FAMILIES]
    run_trials_in_parallel(
        orders, TrialData(prepared.task, "mase", prepared.train, None), {f: folder / f for f in FAMILIES}
    )


def test_forecasts_come_back_in_order_and_refits_as_bundles(address, tmp_path):
    subprocess.run([sys.executable, "-m", __name__, address, tmp_path], cwd=CHECKOUT, check=True, timeout=300)
    _, model, instances = problem()
    np.testing.assert_allclose(np.load(tmp_path / "spread.npy"), model.predict(instances))
    assert [Bundle.load(tmp_path / family / TRIAL_BUNDLE).manifest.family for family in FAMILIES] == FAMILIES


if __name__ == "__main__":
    drive(sys.argv[1], Path(sys.argv[2]))
