"""Write distributions as the predictions that users receive."""

from collections import defaultdict
from collections.abc import Sequence

from seqarena.components.core.task import Calibration, Prediction
from seqarena.components.data.calendars.calendar import formatted_future
from seqarena.components.tasks.forecast.data.parameters import ForecastParameters
from seqarena.components.tasks.forecast.data.series import Series
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEDIAN, ForecastSpec
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.distribution.totals import total_quantiles

DEFAULT_LEVELS = {f"{level:g}": float(level) for level in LEVELS}


def predictions_of(
    distribution: Distribution, instances: Sequence[Series], spec: ForecastSpec, calibration: Calibration
) -> list[Prediction]:
    """One prediction for each instance, under its own parameters. A batch may hold those of several requests."""
    requests, predictions = defaultdict(list), {}
    for case, series in enumerate(instances):
        requests[id(series.parameters)].append(case)
    for cases in requests.values():
        parameters = instances[cases[0]].parameters or ForecastParameters()
        levels, steps, own = (
            parameters.quantiles or DEFAULT_LEVELS,
            parameters.horizon or spec.horizon,
            distribution[cases],
        )
        quantiles = own.quantiles([LEVELS[MEDIAN], *levels.values()])[:, :steps].swapaxes(1, 2).tolist()
        for case, (median, *columns), mean in zip(cases, quantiles, own.mean[:, :steps].tolist(), strict=True):
            series = instances[case]
            predictions[case] = {
                "id": series.id,
                "time": formatted_future(series.time, spec.frequency_of(series.id), spec.horizon)[:steps],
                "forecast": median,
                **({"mean": mean} if spec.has_distribution else {}),
                "quantiles": dict(zip(levels, columns, strict=True)),
            }
        if parameters.total:
            totals = total_quantiles(own, steps, [*levels.values()], calibration).tolist()
            for case, total in zip(cases, totals, strict=True):
                mean = sum(predictions[case]["mean"])
                predictions[case]["total"] = {"mean": mean, "quantiles": dict(zip(levels, total, strict=True))}
    return [predictions[case] for case in range(len(instances))]
