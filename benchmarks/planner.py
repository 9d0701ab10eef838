"""A demand planner's two weeks on a simulated shop whose true means are known, for docs/benchmarks.md.

python -m benchmarks.planner RETAIL_FOLDER [--keep DIR]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.command import print_header, print_row, seqarena

KEYS = ["store", "item"]
SLOW = 1.0
"""An item is slow if its true mean is below this many units a day."""
FLAGS = ["--id=store,item", "--target=units", "--horizon=28", "--known-covariates=price,promo", "--budget=5m"]


def orders(predictions: list[dict], future: pd.DataFrame) -> pd.DataFrame:
    """For each series that was forecast: what it sold and should have sold, its mean, and the stock for 95%."""
    future = future[future["date"].isin(predictions[0]["time"])]
    truth = future.groupby(future[KEYS].agg("/".join, axis=1))[["units", "true_mean"]].sum()
    totals = {one["id"]: [one["total"]["mean"], one["total"]["quantiles"]["0.95"]] for one in predictions}
    return truth.join(pd.DataFrame.from_dict(totals, orient="index", columns=["mean", "stock"]), how="inner")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds retail.csv.gz, retail_week_later.csv.gz and retail_future.csv")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspace in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        place, predict = (
            f"--workspace={arguments.keep or scratch}",
            ["predict", "retail", "--quantiles=0.95", "--total"],
        )
        result, race = seqarena("run", arguments.data / "retail.csv.gz", *FLAGS, "--name=retail", place)
        before = seqarena(*predict, place).document["predictions"]
        later = arguments.data / "retail_week_later.csv.gz"
        week = [seqarena(*step, place) for step in (["update", "retail", later], ["promote", "retail"], predict)]

    table = orders(before, pd.read_csv(arguments.data / "retail_future.csv"))
    is_slow = table["true_mean"] < SLOW * 28
    print_header("Figure", "Value")
    print_row("Winner", result["winner"]["members"] or result["winner"]["family"])
    for name, group in (("fast", table[~is_slow]), ("slow", table[is_slow])):
        print_row(
            f"Mean over true mean, {len(group)} {name} series", f"{group['mean'].sum() / group['true_mean'].sum():.3f}"
        )
    print_row("Series whose stock covered their sales", f"{(table['units'] <= table['stock']).mean():.0%}")
    print_row("Stock over sales", f"{table['stock'].sum() / table['units'].sum():.3f}")
    print_row("Seconds of the race", f"{race:.0f}")
    print_row("Seconds of update, promote and predict", " + ".join(f"{step.seconds:.0f}" for step in week))
    print_row("First day forecast", f"{before[0]['time'][0]}, then {week[-1].document['predictions'][0]['time'][0]}")


if __name__ == "__main__":
    main()
