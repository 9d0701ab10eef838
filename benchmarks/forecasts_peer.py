"""AutoGluon's forecasts of one set, as JSON. `benchmarks.forecasts --autogluon PYTHON` runs this.

python -m benchmarks.forecasts_peer DATA_FOLDER SET

It has the models of the preset `medium_quality`, with the two pretrained ones that we race in place of its own.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import pandas as pd
from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

from benchmarks.leaderboards import LEVELS, SETS, Competition, windows

MODELS = {
    **{name: {} for name in ("SeasonalNaive", "ETS", "Theta", "RecursiveTabular", "DirectTabular")},
    "Chronos2": {"model_path": "amazon/chronos-2"},
    "Chronos": {"model_path": "amazon/chronos-bolt-small"},
}
FREQUENCIES = {1: "D", 4: "QS", 24: "h"}
"""For series that have only step numbers, by their season. AutoGluon needs dates."""


def frame(rows: pd.DataFrame, competition: Competition) -> TimeSeriesDataFrame:
    if pd.api.types.is_integer_dtype(rows["ds"]):
        dates = pd.date_range("1970-01-01", periods=rows["ds"].max() + 1, freq=FREQUENCIES[competition.season])
        rows = rows.assign(ds=dates[rows["ds"]])
    return TimeSeriesDataFrame.from_data_frame(rows, id_column="unique_id", timestamp_column="ds")


def forecasts(competition: Competition, data: Path, folder: str) -> pd.DataFrame:
    predictor = TimeSeriesPredictor(
        target="y",
        known_covariates_names=list(competition.known),
        prediction_length=competition.horizon,
        eval_metric="MASE",
        eval_metric_seasonal_period=competition.season,
        quantile_levels=LEVELS.tolist(),
        path=folder,
    )
    rows = []
    for history, future in windows(competition, data):
        past = frame(history, competition)
        if not rows:
            predictor.fit(past, presets="medium_quality", hyperparameters=MODELS, time_limit=60 * competition.minutes)
        known = frame(future.drop(columns="y"), competition) if competition.known else None
        answer = predictor.predict(past, known).reset_index()
        answer = answer.assign(unique_id=answer["item_id"], step=answer.groupby("item_id").cumcount())
        steps = future[["unique_id", "ds"]].assign(step=future.groupby("unique_id").cumcount())
        rows.append(steps.merge(answer).rename(columns={str(level): f"q{level}" for level in LEVELS}))
    table = pd.concat(rows, ignore_index=True)
    return table[["unique_id", "ds", *(f"q{level}" for level in LEVELS)]].assign(yhat=table["mean"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        found = forecasts(SETS[sys.argv[2]], Path(sys.argv[1]), scratch)
    print(found.to_json(orient="table", index=False))
