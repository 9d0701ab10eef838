"""Schedulers, and trials whose workers fail, in whole runs. test_run.py and test_footprint.py have the quick cases."""

import json
import os
from collections import Counter

import pytest
from ray.tune import ExperimentAnalysis

from tests import toys
from tests.end_to_end.product import document
from tests.extending.additions import install

pytestmark = pytest.mark.slow

FAULTS = """
import os, signal
from pathlib import Path
from seqarena.extending import Forecaster, Settings

class Faulty(Forecaster):
    class Config(Settings):
        fault: str = "memory"

    space = {"fault": ["memory", "cuda", "kill", "always"]}

    def fit(self, series):
        fault, log = self.config.fault, Path(os.environ["FAULT_LOG"])
        is_first = fault not in log.read_text()
        with log.open("a") as file:
            print(fault, os.getpid(), file=file)
        if fault == "memory":
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        if fault == "always" or (fault == "cuda" and is_first):
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if fault == "kill" and is_first:
            os.kill(os.getpid(), signal.SIGKILL)

    def forecast(self, series, spec):
        return [0.0] * spec.horizon
"""
HUNGRY = """
import os, torch
from seqarena.extending import BlockConfig, BlockFamily

class Mixer(torch.nn.Linear):
    def forward(self, x, mask):
        if self.training and len(x) > 4 and os.environ["RANK"] == "1":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().forward(x)

class Hungry(BlockFamily[BlockConfig]):
    def mixer(self, config, depth, *, causal):
        return Mixer(config.width, config.width)
"""


@pytest.fixture
def run(tmp_path, address):
    """Runs a search on toy data, with the families above, and returns its result and its trials."""
    families = {"faulty": "faults.faults:Faulty", "hungry": "faults.hungry:Hungry"}
    install(tmp_path / "site", "faults", families, faults=FAULTS, hungry=HUNGRY)
    toys.sales().to_csv(tmp_path / "sales.csv", index=False)
    toys.reviews().to_csv(tmp_path / "reviews.csv", index=False)
    (tmp_path / "log").touch()
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    variables = {"PYTHONPATH": path, "FAULT_LOG": str(tmp_path / "log")}
    # This variable is how Ray gives a submitted job its environment.
    job = {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": {"env_vars": variables}})}

    def run(name, *flags):
        options = {"cwd": tmp_path, "env": os.environ | variables | job}
        result = document("run", f"{name}.csv", *flags, "--address", address, "--gpus-per-worker=0", **options)
        trials = document("trials", name, **options)["trials"]
        return result, [trial for trial in trials if trial["family"] not in ("naive", "seasonal_naive", "majority")]

    return run


def test_a_cuda_fault_or_a_kill_costs_the_worker_and_running_out_of_memory_only_the_trial(run, tmp_path):
    choices = "--set=families.faulty.fault=[memory, cuda, kill, always]"
    _, trials = run("sales", "--horizon=2", choices, "--searcher=grid", "--trials=9", "--max-concurrent=1")
    outcomes = {trial["settings"]["fault"]: trial["status"] for trial in trials}
    assert outcomes == {"memory": "failed", "cuda": "finished", "kill": "finished", "always": "failed"}
    assert "CUDA error: an illegal memory access" in trials[-1]["reason"]
    attempts = [line.split() for line in (tmp_path / "log").read_text().splitlines()][:9]  # then comes a refit
    assert Counter(fault for fault, _ in attempts) == {"memory": 1, "cuda": 2, "kill": 2, "always": 4}
    workers = [pid for _, pid in attempts]
    assert [workers.index(pid) for pid in workers] == [0, 0, 2, 2, 4, 4, 6, 7, 8]


def test_a_train_worker_that_runs_out_of_memory_is_restarted_with_more_accumulation(run, two_cores):
    settings = "--set=families={hungry: {width: 16, layers: 1, epochs: 1, batch_size: 16}}"
    _, (trial,) = run("reviews", settings, "--trials=1", "--workers=2")
    assert (trial["status"], trial["settings"]["accumulate"]) == ("finished", 2)


def test_asha_stops_weak_trials_and_an_extended_search_goes_on_with_the_same_rungs(run):
    rates = "--set=families={cnn: {width: 32, epochs: 14, learning_rate: [0.01, 1.0e-6, 2.0e-6, 3.0e-6]}}"
    flags = [
        rates,
        "--searcher=grid",
        "--scheduler=asha",
        "--set=search.scheduler.grace_period=10",
        "--max-concurrent=1",
    ]
    run("reviews", *flags, "--trials=2")
    result, trials = run("reviews", *flags, "--trials=4")
    assert [(trial["status"], trial["epochs"]) for trial in trials] == [("finished", 14), *[("stopped", 10)] * 3]
    analysis = ExperimentAnalysis(result["tune"]["path"])
    curves = [analysis.trial_dataframes[t.trial_id] for t in analysis.trials if t.config["family"] == "cnn"]
    assert sorted(curve["epoch"].max() for curve in curves) == [10, 10, 10, 14]


def test_pbt_gives_a_hopeless_trial_the_weights_and_settings_of_a_better_one(run, two_cores):
    # So many epochs that the first trial is still training when the second worker has started.
    rates = "--set=families={cnn: {width: 16, epochs: 150, patience: 150, learning_rate: [0.01, 1.0e-8]}}"
    scheduler = "--set=search.scheduler={name: pbt, resample_probability: 0, perturbation_interval: 10}"
    _, trials = run("reviews", rates, scheduler, "--searcher=grid", "--trials=2")
    assert [(trial["status"], trial["epochs"]) for trial in trials] == [("finished", 150)] * 2
    assert min(trial["validation"]["accuracy"] for trial in trials) > 0.9
