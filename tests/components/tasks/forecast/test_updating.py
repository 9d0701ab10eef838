"""Joining new rows to a history, and what the gate makes of them. The registry's share is in tests/pipelines."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import GateError, InputError
from seqarena.components.core.updater import NothingNewError
from seqarena.components.data.tables.canonical import without_future
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from seqarena.pipelines.evaluation.trained_models import FitModel
from seqarena.pipelines.experiment.tables import joined

UPDATER, HORIZON = Forecast.updater(), 7
DAYS = pd.date_range("2024-01-01", periods=150)
END, LAST = DAYS[135], DAYS[142]


def shop(until):
    """Twelve fast items and four slow ones, sold up to `until` and priced for a week more."""
    rng, items = np.random.default_rng(0), []
    for item, level in enumerate([40] * 12 + [0.2] * 4):
        units = rng.poisson(level * np.where(DAYS.weekday == 5, 1.6, 1) * rng.gamma(20, 1 / 20, len(DAYS)))
        items.append(pd.DataFrame({"item": f"i{item}", "day": DAYS, "units": units * 1.0, "price": 2.0 + item}))
    rows = pd.concat(items, ignore_index=True)
    rows["units"] = rows["units"].where(rows["day"] <= until)
    return rows[rows["day"] <= until + pd.Timedelta(days=HORIZON)]


LATER = shop(LAST)
IS_NEW, IS_LAST, IS_SLOW = LATER["day"] > END, LATER["day"] == LAST, LATER["price"] >= 14


class Stored(FitModel):
    def history(self):
        return self.parts


def stored(task, dataset, rows, family="seasonal_naive"):
    bundle = fit(task, family, {}, rows, None, FitContext("mase")).bundle
    bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"roles": task.reading(dataset.roles)}))
    return Stored("the model", bundle, task.history(rows, lambda: {"path": dataset}))


def trained(frame, horizon=HORIZON, **reading):
    dataset = read_frame(frame, ReadOptions(**reading), "forecast")
    parts = Forecast.prepare(dataset, SplitOptions(horizon=horizon))
    return stored(parts.task, dataset, joined(parts.train, parts.validation, parts.test))


@cache
def champion(fill=None):
    return trained(shop(END), id="item", target="units", known_covariates="price", fill=fill)


def extended(model, frame):
    return UPDATER.extend(
        model, read_frame(frame, ReadOptions(), "forecast", model.bundle.manifest.roles), SplitOptions()
    )


def updated(model, frame):
    extension = extended(model, frame)
    return stored(extension.task, extension.dataset, extension.rows)


def scaled(rows, factor, column="units"):
    return LATER.assign(**{column: LATER[column].mask(rows, LATER[column] * factor)})


@pytest.mark.parametrize("fill", [None, "zero"])
def test_the_new_rows_alone_give_the_history_that_reading_the_whole_file_gives(fill):
    whole = LATER[~(IS_SLOW & IS_NEW & (LATER["units"] == 0))] if fill else LATER
    expected = read_frame(whole, ReadOptions(), "forecast", champion(fill).bundle.manifest.roles)
    for frame in (whole, whole[whole["day"] > END]):
        found = extended(champion(fill), frame).dataset
        for ours, theirs in ((found.frame, expected.frame), (found.future, expected.future)):
            pd.testing.assert_frame_equal(ours[["time", "value"]], theirs[["time", "value"]])


def test_a_new_series_is_taken_in_and_a_blank_erases_nothing():
    newcomer = LATER[(LATER["item"] == "i0") & IS_NEW].assign(item="new")
    blanked = scaled(LATER["day"] == END, np.nan)
    blanked.loc[0, "units"] += 1
    extension = extended(champion(), pd.concat([blanked, newcomer]))
    facts = {"added": 17 * 7, "revised": 1, "new_series": ["new"], "previous_end": "2024-05-15", "end": "2024-05-22"}
    assert extension.changes == facts
    assert extension.rows["value"].notna().all()
    assert {known.cutoff for known in extension.task.spec.series.values()} == {"2024-05-22"}
    assert extension.task.spec.covariates == champion().bundle.task.spec.covariates


def test_days_between_the_two_files_are_missing_even_where_no_row_means_zero():
    extension = extended(champion("zero"), LATER[LATER["day"] > DAYS[137]])
    assert extension.rows["value"].isna().sum() == 2 * 16
    assert "covers 2 times" in extension.dataset.warnings[0]


@pytest.mark.parametrize("start", [0, 60])
def test_rows_without_times_repeat_the_history_or_continue_it(start):
    values = pd.DataFrame({"load": np.random.default_rng(0).normal(50, 1, 70)})
    rows = extended(trained(values[:60], horizon=2), values[start:]).rows
    assert (rows["time"].tolist(), rows["value"].tolist()) == (list(range(1, 71)), values["load"].tolist())


def test_a_wide_table_may_gain_a_column_but_not_change_them_all():
    wide = LATER.dropna().pivot(index="day", columns="item", values="units")[["i0", "i1", "i2"]].reset_index()
    model = trained(wide[:130].drop(columns="i2"))
    assert extended(model, wide[130:]).changes["new_series"] == ["i2"]
    with pytest.raises(InputError, match="none of the model's series"):
        extended(model, wide[130:].rename(columns={"i0": "a", "i1": "b"}))


def test_old_rows_another_frequency_and_times_between_the_steps_are_refused():
    with pytest.raises(NothingNewError, match="ends at 2024-05-15"):
        extended(champion(), shop(END))
    with pytest.raises(InputError, match="7 days apart"):
        extended(champion(), LATER[LATER["day"].dt.weekday == 0])
    weeks = pd.DataFrame({"week": pd.date_range("2023-01-01", periods=60, freq="W"), "units": np.arange(60.0)})
    with pytest.raises(InputError, match="do not fit the model's frequency"):
        extended(trained(weeks[:56], horizon=2), weeks[56:].assign(week=weeks["week"] + pd.Timedelta(days=2)))


SOUND = {
    "an ordinary week": LATER,
    "a promotion": scaled(IS_NEW, 3),
    "slow items that sold nothing": scaled(IS_NEW & IS_SLOW, 0),
    "a bulk order of a slow item": LATER.assign(units=LATER["units"].mask(IS_LAST & (LATER["item"] == "i15"), 20)),
    "one item without its last day": LATER[~(IS_LAST & (LATER["item"] == "i0"))],
    "a corrected day": scaled(LATER["day"] == END, 1.2),
}
UNSOUND = {
    "about 100 times larger": scaled(IS_NEW, 100),
    "times smaller": scaled(IS_NEW, 0.001),
    "values of 'price' are about 100 times larger": scaled(IS_NEW, 100, "price"),
    "at '2024-05-22' are about": scaled(IS_LAST, 100),
    "in the series 'i3' are about": scaled(IS_NEW & (LATER["item"] == "i3"), 0.001),
    "needs a new race": scaled(LATER["day"].notna(), 100),
    "only 10 series have a value at 2024-05-22": LATER[~(IS_LAST & (LATER["price"] < 8))],
    "of the usual ones": scaled(IS_LAST, 0.5),
    "only 0% of the usual ones": scaled(IS_LAST, 0),
    "skips 20 steps": LATER[IS_NEW].assign(day=LATER["day"] + pd.Timedelta(days=20)),
}


@pytest.mark.parametrize("case", SOUND)
def test_sound_rows_pass(case):
    ground = UPDATER.check_data(updated(champion(), SOUND[case]), champion())
    assert "extends the champion's from 2024-05-15 to 2024-05-22" in ground


@pytest.mark.parametrize("fault", UNSOUND)
def test_unsound_rows_do_not_pass(fault):
    with pytest.raises(GateError, match=fault):
        UPDATER.check_data(updated(champion(), UNSOUND[fault]), champion())


def test_a_shop_of_slow_items_alone_may_sell_nothing_on_the_last_day():
    slow = trained(shop(END).query("price >= 14"), id="item", target="units")
    assert "extends" in UPDATER.check_data(updated(slow, scaled(IS_LAST, 0)[IS_SLOW]), slow)


def test_rows_that_fill_zero_made_up_do_not_count_as_loaded():
    update = updated(champion("zero"), LATER[~(IS_LAST & (LATER["price"] < 8))])
    assert without_future(update.history())[0]["value"].notna().all()
    with pytest.raises(GateError, match="only 10 series"):
        UPDATER.check_data(update, champion("zero"))


def test_an_update_that_is_behind_the_champion_does_not_pass():
    with pytest.raises(GateError, match="lacks 16 values"):
        UPDATER.check_data(updated(champion(), shop(DAYS[141])), updated(champion(), LATER))


@pytest.mark.parametrize(("factor", "fault"), [(5, "far outside"), (0, "far outside"), (np.nan, "not finite")])
def test_forecasts_that_a_refit_has_ruined_do_not_pass(factor, fault):
    update = updated(champion(), LATER)
    assert "sane range" in UPDATER.check_predictions(update, champion())
    sound = update.bundle.model.predict
    update.bundle.model.predict = lambda instances: [factor * output for output in sound(instances)]
    with pytest.raises(GateError, match=fault):
        UPDATER.check_predictions(update, champion())
