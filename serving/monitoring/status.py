"""The response of `GET /v1/models/NAME`."""

import math
from typing import Literal, Self

from pydantic import BaseModel, Field

from seqarena.components.drift import Signal


class RuntimeStatus(BaseModel):
    name: Literal["native", "pytorch", "onnx", "onnx-int8"]
    reason: str


class FailedVersion(BaseModel):
    version: int | None = Field(description="Null if no version of the model is loaded.")
    reason: str


class ChallengerStatus(BaseModel):
    version: int
    mode: Literal["canary", "shadow"]
    share: float = Field(description="Of the requests, how many it answers.")
    state: Literal["loading", "active", "failed", "withdrawn"]
    reason: str | None = None
    runtime: str | None = None


class ReplicaStatus(BaseModel):
    id: str
    version: int | None
    runtime: str
    queued: int = Field(description="The model's requests that the replica holds.")


class ModelStatus(BaseModel):
    name: str
    ready: bool
    version: int | None = Field(description="During a swap it stays the old version, until every replica has the new.")
    task: str | None = Field(description="Null, like most that follows, if the model is not loaded.")
    family: str | None
    alias: str | None = Field(description="The alias that is followed; null for a pinned model.")
    runtime: RuntimeStatus | None
    drift: list[Signal] | None = Field(description="Null for a Bundle that has no profile.")
    challenger: ChallengerStatus | None
    failed: FailedVersion | None = Field(description="The version that the alias names, if it could not be loaded.")
    registry_error: str | None = Field(description="Why the alias cannot be read at present.")
    replicas: list[ReplicaStatus]
    since: float | None = Field(description="When the version began to answer, in seconds since 1970.")

    @classmethod
    def unloaded(cls, name: str, *, ready: bool, failed: FailedVersion | None = None) -> Self:
        known = {"name": name, "ready": ready, "failed": failed, "replicas": []}
        return cls.model_validate(dict.fromkeys(cls.model_fields) | known)


def merged(views: list[ModelStatus]) -> ModelStatus:
    """Merge the replicas' statuses into that of the whole server. A problem on any one replica is reported."""
    oldest = min(views, key=lambda view: view.since or math.inf)
    worst: dict[str, Signal] = {}
    signals = [signal for view in views if view.version == oldest.version for signal in view.drift or ()]
    for signal in signals:
        worst[signal.name] = max(signal, worst.get(signal.name, signal), key=lambda one: (one.drifted, one.score))
    severity = ["active", "loading", "failed", "withdrawn"]
    challengers = [view.challenger for view in views if view.challenger]
    return oldest.model_copy(
        update={
            "ready": any(view.ready for view in views),
            "drift": None if oldest.drift is None else list(worst.values()),
            "challenger": max(challengers, key=lambda one: severity.index(one.state), default=None),
            "failed": next((view.failed for view in views if view.failed), None),
            "registry_error": next((view.registry_error for view in views if view.registry_error), None),
            "replicas": sorted((replica for view in views for replica in view.replicas), key=lambda one: one.id),
        }
    )
