"""Stores Bundles of demand, with a hierarchy, peers and holidays: `python -m tests.stored.write_demand`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import seqarena
from seqarena.components.core.bundle import FORMAT_VERSION

FAMILIES = {
    "gbm": {"rounds": 3, "leaves": 3},
    "dense": {"width": 4, "layers": 1, "epochs": 1, "window": 14},
    "tsb": {},
}
DAYS = pd.date_range("2024-01-01", periods=200).strftime("%F")
RATES = {"a": ("slow", 0.3), "b": ("slow", 0.6), "c": ("fast", 8), "d": ("fast", 12)}


def shop():
    rng = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame({"item": item, "kind": kind, "day": DAYS, "units": rng.poisson(rate, len(DAYS))})
        for item, (kind, rate) in RATES.items()
    )


if __name__ == "__main__":
    table = shop()
    instances = [
        {"id": item, "values": rows["units"].tolist()[-30:], "time": [*DAYS[-30:]], "covariates": {"kind": kind}}
        for (item, kind), rows in table.groupby(["item", "kind"])
    ]
    instances.append({"id": "new", "values": [], "covariates": {"kind": "fast"}})
    options = {"id": "item", "target": "units", "horizon": 2, "hierarchy": "kind/item", "holidays": "US"}
    for family, settings in FAMILIES.items():
        folder = Path(__file__).parent / f"v{FORMAT_VERSION}" / f"forecast-{family}-demand"
        if not folder.exists():
            seqarena.fit(table, family=family, settings=settings, name="shop", output=folder, **options)
            expected = {"instances": instances, "predictions": seqarena.load(folder).predict(instances)}
            (folder / "expected.json").write_text(json.dumps(expected) + "\n")
