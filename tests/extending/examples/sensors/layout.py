"""Recognise, read and check a table with the columns sensor_1, sensor_2 and so on, and `output`."""

import pandas as pd

from seqarena.components.core.layout import Check, Confidence, Layout
from seqarena.components.data.tables.dataset import Dataset, Roles


class SensorLayout(Layout):
    """`readings` (a list of floats) and `target` (float64)."""

    options = frozenset({"target"})
    instance_keys = ({"readings"},)

    def recognize(self, table, profile, options):
        return Confidence.CELLS if "sensor_1" in table.columns else Confidence.NONE

    def build(self, table, profile, options, diagnostics):
        target = options.target or "output"
        numbers = pd.to_numeric(table.text(target), errors="coerce")
        frame = pd.DataFrame({"readings": _readings(table), "target": numbers, "line": table.lines})
        return Dataset.of(table, frame, Roles(target=target))

    def checks(self, dataset, *, trains):
        frame = dataset.frame.assign(is_number=dataset.frame["target"].notna())
        return frame, [Check.holds(dataset.roles.target, "is_number", "must be a number")]

    def instances(self, table, options, diagnostics):
        return [{"readings": readings} for readings in _readings(table)]


def _readings(table):
    return table.cells.filter(regex=r"^sensor_\d+$").astype(float).to_numpy().tolist()
