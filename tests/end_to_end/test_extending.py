"""What a developer or a user adds goes through whole runs: a task, a metric, a suite and a package's forecaster."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seqarena.components import tasks
from seqarena.components.core import catalog
from tests import toys
from tests.end_to_end.conftest import ONE_WORKER
from tests.end_to_end.product import CHECKOUT, document
from tests.extending.additions import EXAMPLES, installed
from tests.serving.harness import serving

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

TASK_LINE = ("sensors", "tasks.sensors.task:Sensors")
METRIC = """
def closeness(targets, predictions):
    return -{} * sum(abs(true - one["value"]) for true, one in zip(targets, predictions)) / len(targets)
"""
IN_PLANT = {"type": "expect_column_values_to_be_in_set", "kwargs": {"column": "plant", "value_set": ["Oslo"]}}


@pytest.fixture
def product(tmp_path, address):
    """Runs commands in `tmp_path`. They, and their workers on the shared Ray, find its folder `site` first."""
    path = {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))}
    # This variable is how Ray gives a submitted job its environment.
    job = {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": {"env_vars": path}})}
    shared = ["--address", address, "--gpus-per-worker=0", "--trials=1", ONE_WORKER]

    def product(command, *arguments):
        return document(command, *arguments, *shared * (command == "run"), cwd=tmp_path, env=os.environ | path | job)

    return product


async def test_a_task_with_a_new_table_shape_is_one_folder_and_one_line(tmp_path, product, monkeypatch):
    copy = shutil.copytree(CHECKOUT / "seqarena", tmp_path / "site" / "seqarena") / "components"
    shutil.copytree(EXAMPLES / "sensors", copy / "tasks" / "sensors")
    table, opening = copy / "core" / "catalog.py", "\nTASKS = {\n"
    table.write_text(table.read_text().replace(opening, opening + '    "{}": "{}",\n'.format(*TASK_LINE)))
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 2)), columns=["sensor_1", "sensor_2"]).assign(plant="Oslo")
    rows.assign(output=3 * rows["sensor_1"] - rows["sensor_2"] + rng.normal(0, 0.1, 300)).to_csv(
        tmp_path / "furnace.csv", index=False
    )
    (tmp_path / "costs.py").write_text(METRIC.format(1))
    (tmp_path / "suite.json").write_text(json.dumps({"name": "plants", "expectations": [IN_PLANT]}))
    run = ["run", "furnace.csv", "--metric=costs:closeness", "--mode=max", "--expectations=suite.json"]

    outline = product("inspect", "furnace.csv")
    assert (outline["task"], outline["checks"][0]["rule"]) == ("sensors", "must be a number")

    result = product(*run)
    winner = result["winner"]
    assert (result["metric"], winner["family"], result["verdict"]) == ("closeness", "linear", "beats_baseline")
    assert winner["test"]["closeness"] == pytest.approx(-winner["test"]["mae"])
    low, high = result["leaderboard"][0]["test_interval"]
    assert low < winner["test"]["closeness"] < high
    report = Path(result["report"]).read_text()
    assert all(part in report for part in ("Leaderboard by closeness", "The largest errors", IN_PLANT["type"]))
    assert "plants" in Path(result["data_docs"]).read_text()

    (tmp_path / "costs.py").write_text(METRIC.format(100))
    again = product(*run)
    assert (again["stages"]["validate"], again["stages"]["search"]) == ("skipped", "ran")
    assert again["winner"]["validation"]["closeness"] == pytest.approx(100 * winner["validation"]["closeness"])

    promoted = product("promote", "furnace")
    assert (promoted["champion"], promoted["metric"]) == (2, "closeness")
    assert promoted["score"] == pytest.approx(100 * winner["test"]["closeness"])

    (tmp_path / "costs.py").unlink()
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(copy / "tasks")])
    monkeypatch.setitem(catalog.TASKS, *TASK_LINE)
    async with serving(again["winner"]["bundle"]) as server:
        answer, refusal = await server.ask({"readings": [1, 1]}), await server.ask({"readings": [1]})
    assert answer.json()["predictions"] == [{"value": pytest.approx(2, abs=0.05)}]
    assert "takes 2 readings" in refusal.text


async def test_a_packages_forecaster_races_joins_the_ensemble_and_serves(tmp_path, product):
    # The example follows the trend and seasonal naive the season, so that the two are best together.
    steps = np.arange(160)
    values = 100 + steps + 2.5 * np.sin(steps * np.pi / 2) + np.random.default_rng(0).normal(0, 0.1, len(steps))
    pd.DataFrame({"day": pd.date_range("2024-01-01", periods=len(steps)), "sales": values}).to_csv(
        tmp_path / "sales.csv", index=False
    )
    with installed(tmp_path / "site", "my_models", {"drift": "my_models.drift:Drift"}):
        result = product("run", "sales.csv", "--horizon=2", "--season=4", "--families=drift,ensemble")
        assert "drift" in {row["family"] for row in result["leaderboard"]}
        assert "drift" in result["winner"]["members"]
        async with serving(result["winner"]["bundle"]) as server:
            answer = await server.ask({"values": values[:-2].tolist()})
    assert answer.json()["predictions"][0]["forecast"] == pytest.approx(values[-2:], abs=4)


FRAGILE = """
import numpy as np

from seqarena.extending import Forecaster


class Fragile(Forecaster):
    def forecast(self, series, spec):
        return np.full(spec.horizon, np.nan if len(series.values) >= 84 else 1.0)
"""


@pytest.mark.slow
async def test_a_loser_that_fails_only_on_the_test_part_does_not_cost_the_run(tmp_path, product):
    toys.sales(months=96).to_csv(tmp_path / "sales.csv", index=False)
    with installed(tmp_path / "site", "my_models", {"fragile": "my_models.fragile:Fragile"}, fragile=FRAGILE):
        result = product("run", "sales.csv", "--horizon=2", "--test-size=12", "--families=fragile")
    assert [row["family"] for row in result["leaderboard"] if not row["test"]] == ["fragile"]
    assert "fragile has no test score: EstimatorError: Fragile.forecast returned NaN or infinity." in result["warnings"]
