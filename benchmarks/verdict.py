"""How often the forecast verdict's test rejects, on series whose truth is known.

    python benchmarks/verdict.py [--runs 200]

On a random walk nothing beats the naive forecast, so a challenger should be declared better at most 5% of the time.
The hardest challenger is one that is almost as good: here, naive plus a faint momentum or a faint common drift. On
walks whose steps are autocorrelated, the challenger that knows this should be declared better whenever the test
part holds enough independent evidence. Only the first steps after an origin are predictable, so long horizons
hold less.
"""

import argparse
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.task import Forecast

Challenger = Literal["momentum", "drift", "informed"]

HISTORY = 120
PERSISTENCE = 0.8
"""The autocorrelation of a predictable walk's steps."""
FAINT = 0.02


@dataclass(frozen=True)
class Design:
    """The shape of a test part, and the correlation between the steps of any two series."""

    series: int
    origins: int
    horizon: int
    correlation: float = 0.0


DESIGNS = [
    Design(1, 3, 1),
    Design(1, 3, 8),
    Design(1, 2, 12),
    Design(1, 4, 12),
    Design(1, 12, 5),
    Design(1, 48, 1),
    Design(1, 200, 1),
    Design(1, 100, 5),
    Design(8, 150, 1, 0.9),
    Design(8, 98, 5, 0.6),
    Design(8, 30, 5, 0.6),
    Design(8, 4, 5, 0.6),
    Design(100, 1, 1),
    Design(100, 1, 8),
    Design(100, 1, 8, 0.1),
    Design(100, 1, 8, 0.6),
    Design(50, 3, 8, 0.9),
]


def walks(design: Design, persistence: float, rng: np.random.Generator) -> np.ndarray:
    """[series, time]"""
    length = HISTORY + design.origins * design.horizon
    own, common = rng.normal(size=(design.series, length)), rng.normal(size=length)
    steps = np.sqrt(1 - design.correlation) * own + np.sqrt(design.correlation) * common
    for step in range(1, length):
        steps[:, step] += persistence * steps[:, step - 1]
    return np.asarray(steps.cumsum(1))


def p_value(design: Design, challenger: Challenger, rng: np.random.Generator) -> float | None:
    """One simulated comparison with naive, through the product's own cases and scorecard."""
    values = walks(design, PERSISTENCE if challenger == "informed" else 0.0, rng)
    ids, times = np.indices(values.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": ids, "time": times, "value": values.ravel()})
    task = Forecast(
        ForecastSpec(
            horizon=design.horizon, season=1, frequency=None, typical_length=HISTORY, transform="diff", series={}
        )
    )
    cases = task.cases(frame[times >= HISTORY], frame[times < HISTORY])

    before, last = np.array([series.values[-2:] for series in cases.instances]).T[..., None]
    ahead = np.arange(1, design.horizon + 1)
    if challenger == "drift":
        gap = FAINT * ahead
    else:
        gap = (last - before) * np.cumsum((PERSISTENCE if challenger == "informed" else FAINT) ** ahead)
    ours, naive = (
        ForecastScorecard(np.repeat((last + offset)[..., None], 9, axis=-1), cases.truth)
        for offset in (gap, np.zeros(design.horizon))
    )
    return ours.p_value(naive, "mase")


def rejection_rate(design: Design, challenger: Challenger, runs: int) -> float:
    """The share of runs that reject at the 5% level."""
    rng = np.random.default_rng(0)
    results = (p_value(design, challenger, rng) for _ in range(runs))
    return sum(p is not None and p < 0.05 for p in results) / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print("| Series | Origins | Horizon | Correlation | Walk, momentum | Walk, drift | Predictable walk |")
    print("|---|---|---|---|---|---|---|")
    challengers: tuple[Challenger, ...] = ("momentum", "drift", "informed")
    for design in DESIGNS:
        rates = " | ".join(f"{rejection_rate(design, challenger, runs):.1%}" for challenger in challengers)
        print(f"| {design.series} | {design.origins} | {design.horizon} | {design.correlation} | {rates} |", flush=True)


if __name__ == "__main__":
    main()
