"""The user's own metric: finding and importing its function, and a scorecard that adds it to a task's metrics."""

from __future__ import annotations

import contextlib
import hashlib
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cloudpickle

from seqarena.components.base.errors import InputError
from seqarena.components.evaluation.scorecard import Scorecard

if TYPE_CHECKING:
    import numpy as np  # `--help` imports this module

_REFERENCE = re.compile(r"(?P<folder>.*/)?(?P<module>(?P<package>\w+)(?:\.\w+)*):(?P<function>\w+)")
_INSTALLED = {"site-packages", "dist-packages"}
FEWEST_GROUPS = 8
_DRAWS = 500  # each is a call of the user's function


def resolve_metric(reference: str, base: Path) -> str:
    """Prefix `package.module:function` with the folder that holds it, unless it is installed. `base` is tried first.

    The stages run in another folder and process, where they would not find it by its name alone.
    """
    if not (parts := _REFERENCE.fullmatch(reference)):
        return reference
    folders = [base / parts["folder"]] if parts["folder"] else [base, *map(Path, sys.path)]
    invalidate_caches()
    spec = PathFinder.find_spec(parts["package"], [str(folder.absolute()) for folder in folders])
    source = spec and next(iter(spec.submodule_search_locations or [str(spec.origin)]))
    if not source or _INSTALLED.intersection(Path(source).parts):
        return reference
    return f"{Path(source).parent}/{parts['module']}:{parts['function']}"


@dataclass(frozen=True)
class CustomMetric:
    """A `function(targets, predictions) -> float`, in a form that a worker can call without its module."""

    name: str
    higher_is_better: bool
    pickled: bytes
    digest: str
    """A hash of its source, by which results that it scored are known to be stale."""
    local_files: dict[str, Path]
    """The source of its top-level module or package by relative path, unless that is installed."""

    @classmethod
    def load(cls, reference: str, *, higher_is_better: bool = True) -> Self:
        """Import the function. One whose recorded folder is gone is looked for in the current folder."""
        if not (parts := _REFERENCE.fullmatch(reference)):
            raise InputError(f"A metric of your own is written package.module:function, not '{reference}'.")
        folder = parts["folder"] if parts["folder"] and Path(parts["folder"]).is_dir() else ""
        sys.path.insert(0, folder)
        try:
            module = import_module(parts["module"])
            if not callable(function := getattr(module, parts["function"])):
                raise TypeError("it is not a function")
            file = Path(module.__file__ or "")
            if folder and not file.is_relative_to(folder):
                raise ImportError(f"its module has the name of {file}, which is imported already")
            package = Path(folder, parts["package"])
            files = sorted(package.rglob("*.py")) if folder and file.is_relative_to(package) else [file]
            digest = hashlib.sha256(b"".join(one.read_bytes() for one in files)).hexdigest()
            if folder:
                cloudpickle.register_pickle_by_value(sys.modules[parts["package"]])
            pickled = cloudpickle.dumps(function)
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"The metric {reference} cannot be imported: {type(error).__name__}: {error}.") from None
        finally:
            sys.path.remove(folder)
        local_files = {one.relative_to(folder).as_posix(): one for one in files} if folder else {}
        return cls(parts["function"], higher_is_better, pickled, digest, local_files)


class MetricInputs(NamedTuple):
    """What the user's function is called with, a target and a prediction for each case."""

    targets: Sequence[Any]
    predictions: Sequence[dict[str, Any]]
    groups: Sequence[Any]
    """Cases that depend on each other share a group, and are resampled together."""


class CustomScorecard(Scorecard):
    """The task's `own` scorecard and the user's metric, whose interval and test resample groups of cases."""

    def __init__(self, own: Scorecard, metric: CustomMetric, inputs: MetricInputs) -> None:
        self.own, self.metric, self.inputs = own, metric, inputs
        self._function: Callable[..., float] = cloudpickle.loads(metric.pickled)
        try:
            self.value = self._call(inputs.targets, inputs.predictions)
        except Exception as error:  # the user's code can raise anything
            raise InputError(f"The metric {metric.name} failed: {type(error).__name__}: {error}.") from None

    @property
    def metrics(self) -> dict[str, float]:
        return {**self.own.metrics, self.metric.name: self.value}

    def details(self) -> dict[str, Any]:
        return self.own.details()

    def breakdown(self) -> dict[str, Any]:
        return self.own.breakdown()

    def interval(self, metric: str) -> tuple[float, float] | None:
        """A 95% interval from the percentile bootstrap."""
        return self._bootstrap(self._on) if metric == self.metric.name else self.own.interval(metric)

    def difference_interval(self, rival: Self, metric: str) -> tuple[float, float] | None:
        if metric != self.metric.name:
            return self.own.difference_interval(rival.own, metric)
        return self._bootstrap(lambda cases: self._on(cases) - rival._on(cases))

    def p_value(self, rival: Self, metric: str) -> float | None:
        """Approximate randomisation: each draw swaps the two models' predictions in a random half of the groups."""
        if metric != self.metric.name:
            return self.own.p_value(rival.own, metric)
        targets, sign = self.inputs.targets, 1 if self.metric.higher_is_better else -1

        def lead(rng: np.random.Generator) -> float:
            mine, theirs = list(self.inputs.predictions), list(rival.inputs.predictions)
            for group in rng.integers(2, size=len(self._groups)).nonzero()[0].tolist():
                for case in self._groups[group]:
                    mine[case], theirs[case] = theirs[case], mine[case]
            return sign * (self._call(targets, mine) - self._call(targets, theirs))

        if not (leads := self._draws(lead)):
            return None
        observed = sign * (self.value - rival.value)
        return (sum(one >= observed - 1e-12 for one in leads) + 1) / (len(leads) + 1)

    @cached_property
    def _groups(self) -> list[list[int]]:
        cases: dict[Any, list[int]] = {}
        for case, group in enumerate(self.inputs.groups):
            cases.setdefault(group, []).append(case)
        return list(cases.values())

    def _on(self, cases: list[int]) -> float:
        targets, predictions, _ = self.inputs
        return self._call((targets[case] for case in cases), (predictions[case] for case in cases))

    def _bootstrap(self, statistic: Callable[[list[int]], float]) -> tuple[float, float] | None:
        """The middle 95% of `statistic`, which takes the cases of groups that were drawn with replacement."""
        import numpy as np

        def resampled(rng: np.random.Generator) -> float:
            drawn = rng.integers(len(self._groups), size=len(self._groups)).tolist()
            return statistic([case for group in drawn for case in self._groups[group]])

        if not (values := self._draws(resampled)):
            return None
        low, high = np.quantile(values, [0.025, 0.975])
        return float(low), float(high)

    def _draws(self, statistic: Callable[[np.random.Generator], float]) -> list[float]:
        """The statistic of each random draw; none if the groups are too few, or if it is undefined on most draws."""
        import numpy as np

        rng, values = np.random.default_rng(0), []
        for _ in range(_DRAWS if len(self._groups) >= FEWEST_GROUPS else 0):
            with contextlib.suppress(Exception):  # a draw may lack what the function needs, such as a rare label
                values.append(statistic(rng))
        return values if len(values) > _DRAWS / 2 else []

    def _call(self, targets: Iterable[Any], predictions: Iterable[dict[str, Any]]) -> float:
        if not math.isfinite(value := float(self._function(list(targets), list(predictions)))):
            raise ValueError(f"it returned {value}")
        return value
