"""Stores Bundles of tiny Chronos models with random weights: `python -m tests.stored.write_chronos`.

Each forecasts further than its model does in one pass, from histories with gaps and with every kind of covariate.
"""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import seqarena
from seqarena.components.core.bundle import FORMAT_VERSION, copy_bundle
from tests.stored.write_workspace import ORIGIN, rename
from tests.tiny_chronos import write_bolt, write_chronos_2

STORED = Path(__file__).parent.resolve() / f"v{FORMAT_VERSION}"
HORIZON = 11
ROLES = {"known_covariates": ["price", "weather", "open"], "past_covariates": ["visits"]}


def shop(steps, seed):
    rng = np.random.default_rng(seed)
    price = rng.uniform(4, 6, steps).round(1)
    return pd.DataFrame(
        {
            "date": pd.date_range("2024-01-01", periods=steps).strftime("%Y-%m-%d"),
            "sales": (90 + 9 * np.sin(np.arange(steps)) - 3 * price + rng.normal(0, 4, steps)).round(1),
            "price": price,
            "weather": rng.choice(["sun", "rain", "snow"], steps),
            "open": rng.integers(0, 2, steps),
            "visits": rng.integers(20, 60, steps),
        }
    )


def instance(steps, seed, covariates, **constant):
    rows = shop(steps + HORIZON, seed)
    for name, value in constant.items():
        rows.loc[: steps - 1, name] = value
    values = [None if 3 <= step < 13 else value for step, value in enumerate(rows["sales"][:steps])]
    if not covariates:
        return {"values": values}
    known = {name: rows[name].tolist() for name in ROLES["known_covariates"]}
    return {"values": values, "covariates": known | {"visits": rows["visits"][:steps].tolist()}}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_bolt(Path("bolt"))
        write_chronos_2(Path("2"))
        for model, covariates in [("bolt", False), ("2", False), ("2", True)]:
            folder = STORED / f"forecast-chronos-{model}{'-covariates' * covariates}"
            if folder.exists():
                continue
            table, roles = (shop(150, 0), ROLES) if covariates else (shop(150, 0)[["date", "sales"]], {})
            settings, bundle = {"model": f"./{model}", "context": 50}, Path(folder.name)
            seqarena.fit(
                table, target="sales", family="chronos", horizon=HORIZON, settings=settings, output=bundle, **roles
            )
            instances = [instance(70, 1, covariates), instance(21, 2, covariates), instance(22, 3, covariates, open=0)]
            expected = {"instances": instances, "predictions": seqarena.load(bundle.resolve()).predict(instances)}
            copy_bundle(bundle, folder, name=folder.name)
            (folder / "expected.json").write_text(json.dumps(expected) + "\n")
            rename(folder, str(Path.cwd()), ORIGIN)
