"""A schedule as Kubernetes objects: a ConfigMap with the experiment, and a CronJob that submits it to a Ray cluster.

KubeRay's own RayCronJob is alpha, and cannot forbid overlapping runs.
"""

import hashlib
import re
from typing import Any
from urllib.parse import urlsplit

import yaml

from seqarena.components.base.errors import InputError
from seqarena.components.data.sources.addresses import refuse_secrets
from seqarena.components.data.sources.source import is_local
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.documents import FORMAT_VERSION
from seqarena.pipelines.schedules.records import Schedule
from seqarena.pipelines.schedules.timetable import Timetable
from seqarena.runtime.ports import is_loopback

JOBS_URL = "http://seqarena-head-svc:8265"
"""The Jobs API of the RayCluster in infra/kubernetes, which also has the pod's ConfigMap and names its Secrets."""

_USER = 1000  # the user id in infra/Dockerfile
_DAY = 86400.0
_START_SECONDS = 1800  # for a pod to be scheduled and pull its image
_LONGEST_NAME = 52  # the controller adds 11 characters for each Job


class _Dumper(yaml.SafeDumper):
    """Writes the experiment as a block that one can read and edit, and no anchors."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def manifests(schedule: Schedule, experiment: Experiment, image: str, jobs_url: str) -> list[dict[str, Any]]:
    if schedule.update_cron:
        raise InputError("A CronJob has one timetable and only submits runs, so --update-cron cannot be exported.")
    _check_for_a_pod(jobs_url, "Give the cluster's own address as --jobs-url.")
    name, cron = object_name(schedule.name), _cron(schedule.timetable)
    metadata = {"name": name, "labels": {"app.kubernetes.io/part-of": "seqarena"}}
    timeout = schedule.timeout_seconds or max(_DAY, 2 * (experiment.search.budget_seconds or 0))
    user = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER)
    pod = {
        "restartPolicy": "Never",
        "serviceAccountName": "seqarena",  # which brings the IAM role and the image pull secrets
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, **user, "seccompProfile": {"type": "RuntimeDefault"}},
        # The pod makes the schedule and fires it once, so that promotion, timeout and webhook work as in the daemon.
        "initContainers": [_adding(schedule, cron, timeout, image, jobs_url)],
        "containers": [_container("trigger", image, ["--attach", "--", schedule.name])],
        "volumes": [{"name": "experiment", "configMap": {"name": name}}, {"name": "workspace", "emptyDir": {}}],
    }
    # An evicted or killed pod is replaced, and follows the same job. A firing that failed has sent its alert.
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1, 2]}},
    ]
    job = {
        "activeDeadlineSeconds": int(timeout) + _START_SECONDS,  # or a pod that cannot start would forbid all others
        "backoffLimit": 2,
        "podFailurePolicy": {"rules": rules},
        "template": {"spec": pod},
    }
    spec = {
        "schedule": cron,
        "timeZone": schedule.timezone,
        "concurrencyPolicy": "Forbid",
        "jobTemplate": {"spec": job},
    }
    files = {"experiment.yaml": _portable(experiment)}
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files},
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec},
    ]


def as_yaml(documents: list[dict[str, Any]]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def object_name(name: str) -> str:
    """A DNS label. Where the name had to change, a hash keeps it apart from others that change alike."""
    whole = f"seqarena-{name}"
    label = re.sub(r"[^a-z0-9]+", "-", whole.lower()).strip("-")
    if label == whole and len(label) <= _LONGEST_NAME:
        return label
    return f"{label[: _LONGEST_NAME - 7].rstrip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _adding(schedule: Schedule, cron: str, timeout: float, image: str, jobs_url: str) -> dict[str, Any]:
    flags = [f"--name={schedule.name}", f"--cron={cron}", f"--timezone={schedule.timezone}", f"--jobs-url={jobs_url}"]
    flags += [f"--timeout={timeout}s", *["--promote"] * schedule.promote]
    flags += ["--webhook=$(WEBHOOK)"] if schedule.webhook else []
    # Kubernetes may run an init container twice.
    container = _container("add", image, ["/experiment/experiment.yaml", *flags, "--replace"])
    if schedule.webhook:
        container["env"].append(_from_secret("WEBHOOK", "seqarena-webhooks", object_name(schedule.name)))
    return container


def _container(action: str, image: str, arguments: list[str]) -> dict[str, Any]:
    return {
        "name": action,
        "image": image,
        "command": ["seqarena", "schedule", action, *arguments],
        "envFrom": [{"configMapRef": {"name": "seqarena"}}, {"secretRef": {"name": "seqarena", "optional": True}}],
        "env": [
            {"name": "SEQARENA_WORKSPACE", "value": "/workspace"},
            {"name": "RAY_AUTH_MODE", "value": "token"},
            _from_secret("RAY_AUTH_TOKEN", "seqarena-ray", "auth_token"),
        ],
        "volumeMounts": [
            {"name": "experiment", "mountPath": "/experiment", "readOnly": True},
            {"name": "workspace", "mountPath": "/workspace"},
        ],
        "resources": {"requests": {"cpu": "250m", "memory": "2Gi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def _from_secret(variable: str, secret: str, key: str) -> dict[str, Any]:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def _portable(experiment: Experiment) -> str:
    """The experiment file with the flags applied, if a pod could run it."""
    locations = [side.location for side in experiment.data.sides]
    if experiment.data.expectations or ((metric := experiment.search.custom_metric()) and metric.local_files):
        raise InputError(
            "A pod could not read the suite or the metric's module, which is on this machine. "
            "Install the metric's package here and in the image, and leave out --expectations."
        )
    for location in [*locations, *experiment.family_files(), *filter(None, [experiment.resources.storage])]:
        if is_local(location):
            raise InputError(
                f"A pod could not read {location}, which is on this machine. "
                "Use an s3:// or https:// address for data and storage, and a Hub name for a model."
            )
        _check_for_a_pod(location, "Put the data where the cluster can fetch it.")
    document = experiment.model_dump(mode="json", exclude_defaults=True, exclude={"resources": {"address"}})
    document = {"format_version": FORMAT_VERSION, **{key: value for key, value in document.items() if value != {}}}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _check_for_a_pod(address: str, cure: str) -> None:
    refuse_secrets(address, "a CronJob")
    if is_loopback(urlsplit(address).hostname or ""):
        raise InputError(f"A pod could not reach {address}, which is on this machine. {cure}")


def _cron(timetable: Timetable) -> str:
    """The same times in Kubernetes' dialect, which lacks a few of Debian's forms."""
    *first, day, month, weekday = timetable.fields
    parsed, refusal = timetable.parsed(), f"Kubernetes cannot express '{timetable.cron}'"
    if "L" in day.upper() or any(isinstance(one, tuple) for one in parsed.weekdays):
        raise InputError(f"{refusal}: it knows neither L nor #.")
    if parsed.day_and and "*" not in (day, weekday):
        raise InputError(f"{refusal}: it would fire when either the day or the weekday matches, and not only both.")
    if weekday != "*" and 7 in parsed.weekdays:  # there, Sunday is only 0
        weekday = ",".join(sorted({str(one % 7) for one in parsed.weekdays if isinstance(one, int)}))
    return " ".join([*first, day, month, weekday])
