"""The whole server's metrics in the Prometheus format."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from seqarena.serving.monitoring.recorder import BUCKETS, Counts
from seqarena.serving.monitoring.status import ModelStatus, merged

_PREFIX = "seqarena_"
_BY_VERSION = ["model", "version"]
_COUNTERS = {
    "requests": ("Prediction requests.", ["status"]),
    "instances": ("Instances in the requests that were answered.", []),
    "batches": ("Passes through the model.", []),
    "load_failures": ("Attempts to load and warm up a version that failed.", []),
    "challenger_requests": ("Requests that a canary or shadow was to answer.", ["outcome"]),
    "shadow_instances": ("Instances that both the champion and the shadow answered.", ["agreed"]),
}
_HISTOGRAMS = {"request_seconds": "Time to answer.", "shadow_seconds": "Time that the shadow took to answer."}
_GAUGES = {
    "replicas": ("Replicas that hold the version.", ["version", "role", "runtime"]),
    "queued_requests": ("Requests that are waiting or being answered.", []),
    "registry_up": ("Whether the alias can be read.", []),
    "version_failed": ("Whether the version that an alias names could not be loaded.", ["version"]),
    "challenger_withdrawn": ("Whether the challenger has been withdrawn.", ["version"]),
    "drift_score": ("How far requests are from the training data.", ["version", "signal"]),
    "drifted": ("Whether that is far enough to warn of.", ["version", "signal"]),
}


def render(counts: Counts, replicas: Sequence[dict[str, ModelStatus]]) -> bytes:
    return generate_latest(_Figures(counts, replicas))


@dataclass(frozen=True)
class _Figures(Collector):
    counts: Counts
    replicas: Sequence[dict[str, ModelStatus]]

    def collect(self) -> Iterator[Metric]:
        by_metric: dict[str, dict[tuple[object, ...], int]] = defaultdict(dict)
        for (metric, *labels), count in self.counts.items():
            by_metric[metric][tuple(labels)] = count

        for name, (text, more) in _COUNTERS.items():
            counter = CounterMetricFamily(_PREFIX + name, text, labels=_BY_VERSION + more)
            for key, count in by_metric[name].items():
                counter.add_metric(_texts(key), count)
            yield counter

        for name, text in _HISTOGRAMS.items():
            histogram, found = HistogramMetricFamily(_PREFIX + name, text, labels=_BY_VERSION), by_metric[name]
            for key in dict.fromkeys(key[:-1] for key in found):
                below = accumulate(found.get((*key, index), 0) for index in range(len(BUCKETS) + 1))
                buckets = list(zip([*map(str, BUCKETS), "+Inf"], below, strict=True))
                histogram.add_metric(_texts(key), buckets, found.get((*key, "sum"), 0) / 1e6)
            yield histogram

        gauges = {
            name: GaugeMetricFamily(_PREFIX + name, text, labels=["model", *more])
            for name, (text, more) in _GAUGES.items()
        }
        for model in dict.fromkeys(name for replica in self.replicas for name in replica):
            for name, key, value in _levels([replica[model] for replica in self.replicas if model in replica]):
                gauges[name].add_metric(_texts((model, *key)), value)
        yield from gauges.values()


def _levels(views: list[ModelStatus]) -> Iterator[tuple[str, tuple[object, ...], float]]:
    """One model's gauges."""
    status = merged(views)
    held = Counter((view.version, "champion", str(view.runtime.name)) for view in views)
    candidates = [view.challenger for view in views if view.challenger and view.challenger.state == "active"]
    held.update((candidate.version, candidate.mode, str(candidate.runtime)) for candidate in candidates)
    for key, count in held.items():
        yield "replicas", key, count
    yield "queued_requests", (), sum(replica.queued for replica in status.replicas)
    if status.alias:
        yield "registry_up", (), status.registry_error is None
    if status.failed:
        yield "version_failed", (status.failed.version,), 1
    if candidate := status.challenger:
        yield "challenger_withdrawn", (candidate.version,), candidate.state == "withdrawn"
        if candidate.state == "failed" and not (status.failed and status.failed.version == candidate.version):
            yield "version_failed", (candidate.version,), 1
    for signal in status.drift or ():
        yield "drift_score", (status.version, signal.name), signal.score
        yield "drifted", (status.version, signal.name), signal.drifted


def _texts(labels: tuple[object, ...]) -> list[str]:
    return ["" if label is None else str(label) for label in labels]
