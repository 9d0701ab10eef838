"""A server's options. They come from the flags of `seqarena serve`, or from the `args` of a Serve config."""

import hashlib
import os
from typing import Literal, Self

from pydantic import Field, model_validator

from seqarena.components.base.settings import Settings
from seqarena.components.decoding.options import MAX_NEW_TOKENS

Runtime = Literal["auto", "pytorch", "onnx", "int8"]
API_KEY = "SEQARENA_API_KEY"
SMALL_BODY = 64 * 1024
"""The most bytes in a request that counts as small. Larger ones wait for each other, and not the small for them."""


class Limits(Settings):
    max_body_mib: float = Field(16, gt=0, description="The size of a request's body")
    max_instances: int = Field(1024, ge=1, description="Instances in a request")
    max_text_length: int = Field(1_000_000, ge=1, description="Characters in an instance")
    max_new_tokens: int = Field(MAX_NEW_TOKENS, ge=1, le=MAX_NEW_TOKENS, description="Tokens written for an instance")
    max_queue: int = Field(512, ge=1, description="Requests for one model that a replica holds, before it answers 503")


class Options(Limits):
    models: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    all: bool = False
    """Serve every name that has a champion, in place of `models`."""
    max_models: int = Field(100, ge=1)
    """With `all`, the models that a replica keeps loaded."""
    request_timeout_s: float = Field(60, gt=0)
    workspace: str | None = None
    no_auth: bool = False
    """Without it, a replica that has no API key refuses to start."""

    canary: float | None = Field(None, gt=0, le=1)
    shadow: bool = False
    max_error_rate: float = Field(0.05, ge=0, le=1)
    max_latency_ms: float | None = Field(None, gt=0)

    min_replicas: int = Field(1, ge=1)
    max_replicas: int | None = Field(None, ge=1)
    """Autoscale up to this many."""
    cpus_per_replica: float | None = Field(None, gt=0)
    gpus_per_replica: float = Field(0, ge=0, le=1)
    runtime: Runtime = "auto"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.all == bool(self.models):
            raise ValueError("either name the models to serve, or serve them all with --all")
        if "max_models" in self.model_fields_set and not self.all:
            raise ValueError("models that are named all stay loaded, so --max-models needs --all")
        if self.canary and self.shadow:
            raise ValueError("the challenger is either a canary or a shadow, so choose one")
        if self.most_replicas < self.min_replicas:
            raise ValueError(f"the most replicas ({self.max_replicas}) are fewer than the least ({self.min_replicas})")
        if self.cpus_per_replica and self.cpus_per_replica > 1 and self.cpus_per_replica % 1:
            raise ValueError("a replica takes a share of one CPU, or a whole number of them")
        if self.gpus_per_replica and self.runtime in ("onnx", "int8"):
            raise ValueError(f"the runtime {self.runtime} is for CPUs, and the replicas were given GPUs")
        return self

    @property
    def most_replicas(self) -> int:
        return self.max_replicas or self.min_replicas

    @property
    def tries_challenger(self) -> bool:
        return bool(self.canary or self.shadow)

    @property
    def device(self) -> str:
        return "cuda" if self.gpus_per_replica else "cpu"

    @property
    def threads(self) -> int:
        return max(int(self.cpus_per_replica or 1), 1)


def key_digest() -> str | None:
    """The hash of the API key, if one is set. Unlike the key, it may appear in a cluster's records."""
    return hashlib.sha256(key.encode()).hexdigest() if (key := os.environ.get(API_KEY)) else None
