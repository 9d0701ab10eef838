"""The whole server's metrics in the Prometheus format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, cast

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from seqarena.serving.monitoring.recorder import BUCKETS, Counts
from seqarena.serving.monitoring.status import ModelStatus, merged

# The type, the help text and the labels after `model`.
_METRICS: dict[str, tuple[type[Any], str, list[str]]] = {
    "requests": (CounterMetricFamily, "Prediction requests.", ["version", "status"]),
    "instances": (CounterMetricFamily, "Instances in the requests that were answered.", ["version"]),
    "batches": (CounterMetricFamily, "Passes through the model.", ["version"]),
    "generated_tokens": (CounterMetricFamily, "Tokens written for streams, chats and completions.", ["version"]),
    "load_failures": (CounterMetricFamily, "Attempts to load and warm up a version that failed.", ["version"]),
    "challenger_requests": (CounterMetricFamily, "Requests meant for a canary or shadow.", ["version", "outcome"]),
    "shadow_instances": (CounterMetricFamily, "Instances that champion and shadow answered.", ["version", "agreed"]),
    "request_seconds": (HistogramMetricFamily, "Time to answer.", ["version"]),
    "shadow_seconds": (HistogramMetricFamily, "Time that the shadow took to answer.", ["version"]),
    "replicas": (GaugeMetricFamily, "Replicas that hold the version.", ["version", "role", "runtime"]),
    "queued_requests": (GaugeMetricFamily, "Requests that are waiting or being answered.", []),
    "registry_up": (GaugeMetricFamily, "Whether the alias can be read.", []),
    "version_failed": (GaugeMetricFamily, "Whether the version that an alias names could not be loaded.", ["version"]),
    "challenger_withdrawn": (GaugeMetricFamily, "Whether the challenger has been withdrawn.", ["version"]),
    "drift_score": (GaugeMetricFamily, "How far requests are from the training data.", ["version", "signal"]),
    "drifted": (GaugeMetricFamily, "Whether that is far enough to warn of.", ["version", "signal"]),
}


def render(counts: Counts, replicas: Sequence[dict[str, ModelStatus]]) -> bytes:
    """The exposition of the summed `counts`, and of each model's status on the `replicas`."""
    families = {
        name: kind(f"seqarena_{name}", text, labels=["model", *labels])
        for name, (kind, text, labels) in _METRICS.items()
    }
    for (name, *labels), count in counts.items():
        if families[name].type == "counter":
            families[name].add_metric(_texts(*labels), count)
    for name, model, version in dict.fromkeys(key[:3] for key in counts if families[key[0]].type == "histogram"):
        below = accumulate(counts[name, model, version, index] for index in range(len(BUCKETS) + 1))
        buckets = list(zip([*map(str, BUCKETS), "+Inf"], below, strict=True))
        families[name].add_metric(_texts(model, version), buckets, counts[name, model, version, "sum"] / 1e6)
    for model in dict.fromkeys(name for replica in replicas for name in replica):
        for name, key, value in _gauges([replica[model] for replica in replicas if model in replica]):
            families[name].add_metric(_texts(model, *key), value)
    return generate_latest(cast(Collector, SimpleNamespace(collect=families.values)))


def _gauges(views: list[ModelStatus]) -> Iterator[tuple[str, tuple[object, ...], float]]:
    """One model's gauges."""
    status = merged(views)
    held = Counter((view.version, "champion", str(view.runtime.name)) for view in views if view.runtime)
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


def _texts(*labels: object) -> list[str]:
    return ["" if label is None else str(label) for label in labels]
