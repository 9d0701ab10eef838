"""Mark the series that a model may forecast jointly: those of one request that end at the same moment."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from seqarena.components.tasks.forecast.data.series import Series


def in_groups(instances: Sequence[Series], step_origins: Sequence[int] | None = None) -> list[Series]:
    """The `instances`, each with a `group` that nothing from another call has.

    One that has a group keeps it, since a server passes several requests through here again as one batch.

    Args:
        instances: Those of one request, or the cases of one evaluation set.
        step_origins: For each, a number that is shared by series with step numbers that end at the same moment. If
            they are not given, ends count as the same moment, unless some series is there with several ends.
    """
    if all(one.group is not None for one in instances):
        return list(instances)
    call, named = uuid4().int, [one.id for one in instances if one.id is not None]
    if step_origins is None:
        repeats = len(set(named)) < len(named)
        step_origins = [int(one.time[-1]) if repeats and one.time.dtype.kind != "M" else 0 for one in instances]
    return [
        replace(one, group=one.group or (call, _moment(one, origin)))
        for one, origin in zip(instances, step_origins, strict=True)
    ]


def _moment(series: Series, step_origin: int) -> tuple[str, int]:
    if series.time.dtype.kind == "M":
        return "date", int(series.time[-1].astype("datetime64[us]").astype("int64"))
    return "step", step_origin
