"""Its spec, request, response, scorecard and report, and the task that names them."""

import numpy as np
from pydantic import Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Request
from seqarena.components.core.responses import Response
from seqarena.components.core.task import EvaluationSet, Prepared, Task
from seqarena.components.evaluation.counts import CountScorecard, ratio
from seqarena.components.evaluation.report import Report, Section
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.splitting.parts import split_table

from .layout import SensorLayout


class SensorSpec(Settings):
    sensors: int


class Readings(Request):
    readings: list[float] = Field(description="One number for each sensor.")

    def to_instance(self, spec):
        if len(self.readings) != spec.sensors:
            raise InputError(f"The model takes {spec.sensors} readings.")
        return self

    @classmethod
    def example(cls, spec):
        return {"readings": [0.0] * spec.sensors}


class Estimate(Response):
    value: float


class Errors(CountScorecard):
    losses = ("mae",)

    def __init__(self, errors):
        super().__init__(np.column_stack([np.ones_like(errors), errors]))
        self.errors = errors

    def measure(self, totals):
        return {"mae": ratio(totals[..., 1], totals[..., 0])}

    def details(self):
        return {"largest": float(self.errors.max())}


class SensorReport(Report):
    def sections(self):
        rows = [{"family": family, "error": own["largest"]} for family, own in self.details.items()]
        yield Section("The largest errors", rows=rows)


class Sensors(Task):
    name = "sensors"
    layout = SensorLayout()
    Spec = SensorSpec
    Request = Readings
    Response = Estimate
    Evaluator = RowEvaluator
    Report = SensorReport
    metrics = {"mae": Metric(higher_is_better=False)}
    naive = {"mean": "models:Mean"}
    baselines = {"linear": "models:Linear"}

    @classmethod
    def prepare(cls, data, options, validation=None, test=None):
        given = {name: file.frame for name, file in [("validation", validation), ("test", test)] if file}
        parts = split_table(
            cls.layout, data.frame, given, options.test_size, keys=_split_keys, usual_test=0.2, noun="row"
        )
        spec = SensorSpec(sensors=len(parts.train["readings"][0]))
        return Prepared(cls(spec), parts.train, parts.validation, parts.test, parts.notes, parts.warnings)

    def cases(self, held_out, past, *, thin=False):
        return EvaluationSet([Readings(readings=row) for row in held_out["readings"]], list(held_out["target"]))

    def postprocess(self, instances, outputs, calibration):
        return [{"value": output} for output in outputs]

    def score(self, predictions, cases):
        return Errors(np.abs(np.subtract([one["value"] for one in predictions], cases.truth)))


def _split_keys(rows, groups):
    return [str(readings) for readings in rows["readings"]], "readings"
