"""Known covariates that leak the target, or that a request leaves blank."""

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.api import runs
from seqarena.components.core.bundle import Manifest

STEPS = 200
OPTIONS = {"id": "shop", "time": "date", "target": "units", "horizon": 7, "known_covariates": "x", "transform": "none"}


def noise(seed):
    return np.random.default_rng(seed).normal(size=STEPS)


STEP = np.arange(STEPS)
WEEK = np.sin(2 * np.pi * STEP / 7)
UNITS = 100 + 10 * WEEK + 8 * noise(0)
WALK = 100 + 2 * noise(1).cumsum()


def shop(units, x, name="a"):
    return pd.DataFrame({"shop": name, "date": pd.date_range("2024-01-01", periods=STEPS), "units": units, "x": x})


def fit(table, **options):
    return seqarena.fit(table, family="naive", **{**OPTIONS, **options}).model


COPIES = {
    "multiple": shop(UNITS, 2.5 * UNITS),
    "negative and noisy": shop(UNITS, 7 - 3 * UNITS + 2 * noise(2)),
    "monotone": shop(UNITS, np.exp(UNITS / 5)),
    "noisy on a smooth series": shop(WALK, WALK + noise(2) / 2),
    "of an exact cycle": shop(100 + WEEK, 200 + 2 * WEEK),
    "of yesterday": shop(UNITS, pd.Series(UNITS).shift()),
    "of tomorrow": shop(UNITS, pd.Series(UNITS).shift(-1)),
    "of a straight line": shop(STEP + 10.0, 3 * (STEP + 10.0)),
    "a multiple for each series": pd.concat([shop(UNITS, UNITS), shop(WALK, -40 * WALK, "b")]),
    "in one series of many": pd.concat([shop(UNITS, noise(n + 2) if n else UNITS, f"s{n}") for n in range(12)]),
}
CAUSES = {
    "a shared trend": shop(STEP + noise(0), STEP + noise(1)),
    "a shared cycle": shop(100 * WEEK + noise(0), WEEK),
    "a switch that explains nearly all": shop(100 + 50 * (noise(3) > 1) + noise(0), noise(3) > 1),
    "the target of a horizon ago": shop(100 * WEEK + noise(0), pd.Series(100 * WEEK + noise(0)).shift(7)),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_known_copy_of_the_target_is_refused(name):
    with pytest.raises(seqarena.InputError, match=r"'x' is nearly a copy of the target.*--confirm-known x"):
        fit(COPIES[name])


@pytest.mark.parametrize("name", CAUSES)
def test_a_known_covariate_that_only_resembles_the_target_is_kept(name):
    assert fit(CAUSES[name]).family == "naive"


def test_a_copy_may_be_confirmed_and_train_from_carries_that_on(tmp_path, monkeypatch):
    fit(COPIES["multiple"], confirm_known="X", output=tmp_path / "model")
    monkeypatch.setattr(runs, "run_experiment", lambda experiment, *_: experiment.data)
    monkeypatch.setattr(runs, "Result", lambda data: data)
    again = {"data": COPIES["multiple"], "from_model": tmp_path / "model", "workspace": tmp_path / "arena"}
    inherited = seqarena.train(**again)
    assert (inherited.confirm_known, inherited.horizon) == (("x",), Manifest.read(tmp_path / "model").spec["horizon"])
    assert seqarena.train(**again, known_covariates="other").confirm_known is None


@pytest.mark.parametrize("roles", [{}, {"known_covariates": None, "past_covariates": "x"}])
def test_only_a_known_covariate_can_be_confirmed(roles):
    name = "x" if roles else "units"
    with pytest.raises(seqarena.InputError, match=f"--confirm-known names '{name}', which is not a known covariate"):
        fit(shop(UNITS, WALK), confirm_known=name, **roles)


def request(ahead, **more):
    return {"values": [1, 2, 3], "covariates": {"x": [None] * 3 + ahead}, **more}


@pytest.mark.parametrize(("x", "given"), [(WALK, 4.5), (np.where(WEEK > 0, "radio", "flyer"), "unseen")])
def test_a_known_covariate_that_is_blank_for_the_whole_horizon_is_refused(x, given):
    table = shop(UNITS, x)
    model = fit(table)
    planned = table.assign(units=table["units"][:-7], x=table["x"][:-7])
    for data in (planned, request([None] * 7), request([""] * 7 + [given])):
        with pytest.raises(seqarena.InputError, match="'x' is blank for all 7 steps"):
            model.predict(data)
    assert len(model.predict(request([None] * 6 + [given]))) == 1


def test_a_known_covariate_may_be_blank_where_it_was_mostly_blank_in_training():
    assert fit(shop(UNITS, np.where(STEP % 30, None, "holiday"))).predict(request([None] * 7))
    model = fit(pd.concat([shop(UNITS, WALK), shop(UNITS, WALK, "b"), shop(UNITS, np.nan, "unpriced")]))
    assert model.predict(request([None] * 7, id="unpriced"))
    with pytest.raises(seqarena.InputError, match="The series 'b': The known covariate 'x' is blank"):
        model.predict(request([None] * 7, id="b"))
