"""A small chain of shops, whose series form a hierarchy."""

from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.core.bundle import copy_bundle
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.pipelines.experiment.config import Data
from seqarena.pipelines.experiment.tables import joined, write_table
from seqarena.runtime.workspace import BUNDLE, HISTORY
from tests.components.tasks.forecast.toys import fitted

DAYS, HORIZON = 84, 7
REGIONS = {"S1": "north", "S2": "north", "S3": "south"}
CATEGORIES = {"A": "food", "B": "food", "C": "toys"}
FORMULA = "region/store,category/item"


def sales(days=DAYS, *, planned=False):
    """Nine series. With `planned`, they have a price and a promotion, which are known for one horizon more."""
    frames = []
    for seed, (store, item) in enumerate((store, item) for store in REGIONS for item in CATEGORIES):
        steps = np.arange(days + HORIZON * planned)
        units = (seed + 1) * (
            20 + 4 * np.sin(steps * 2 * np.pi / 7) + np.random.default_rng(seed).normal(size=len(steps))
        )
        frame = pd.DataFrame(
            {"store": store, "item": item, "region": REGIONS[store], "category": CATEGORIES[item]}, steps
        )
        frame["date"] = pd.date_range("2024-01-01", periods=len(steps)).astype(str)
        frame["units"] = np.where(steps < days, units.round(), np.nan)
        if planned:
            frame["price"], frame["promo"] = (
                1.0 + seed + steps % 2,
                np.where((steps % 5 == 0) & (item == "A"), "yes", "no"),
            )
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def read(frame, **options):
    options = {
        "id": "store,item",
        "time": "date",
        "target": "units",
        "horizon": HORIZON,
        "hierarchy": FORMULA,
    } | options
    settings = Data.parse({"path": "sales.csv", **options})
    return read_frame(frame, settings, "forecast"), settings


def prepare(frame, **options):
    return Forecast.prepare(*read(frame, **options))


def version(folder, frame, family="seasonal_naive", method=None, **options):
    """Write a Bundle with its history beside it, as a registered version has it, and give the Bundle's folder."""
    data, settings = read(frame, **options)
    parts = Forecast.prepare(data, settings)
    bundle = fitted(parts, family).bundle
    calibration = bundle.manifest.calibration
    if method:
        calibration = calibration | {"reconciliation": calibration["reconciliation"] | {"method": method}}
    replace(bundle, manifest=bundle.manifest.model_copy(update={"calibration": calibration})).save(folder / "alone")
    copy_bundle(folder / "alone", folder / "version" / BUNDLE, roles=data.roles, name="shops")
    rows = joined(parts.train, parts.validation, parts.test)
    write_table(parts.task.history(rows, lambda: {"path": data}), folder / "version" / HISTORY)
    return folder / "version" / BUNDLE


def instance(frame, key, factor=1):
    """One series of `sales` as a request has it."""
    rows = frame[frame["store"] + "/" + frame["item"] == key]
    covariates = {name: rows[name].iloc[0] for name in ("region", "category")}
    return {
        "id": key,
        "time": rows["date"].tolist(),
        "values": (factor * rows["units"]).tolist(),
        "covariates": covariates,
    }
