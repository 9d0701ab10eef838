"""Replicas in this process, and a real registry with versions that are good and bad in several ways."""

import asyncio
import os
import threading
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx2
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from seqarena.components.core.task import Model
from seqarena.components.drift import write_profile
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import BUNDLE
from seqarena.serving.base.options import API_KEY, Options, key_digest
from seqarena.serving.http.gateway import Gateway
from seqarena.serving.replicas.champions import AllChampions
from seqarena.serving.replicas.coordinator import Coordinator
from seqarena.serving.replicas.named import NamedModels
from seqarena.serving.replicas.replica import Replica
from tests import toys
from tests.components.test_bundle import fitted_bundle
from tests.registered import register

STORED = Path(__file__).parents[1] / "stored" / "v1"
FIRST, SECOND, DAMAGED, ALL_NAN, FLAKY, TAGGER = range(1, 7)
"""The versions of `reviews`. ALL_NAN loads and cannot predict; FLAKY fails only on the word "superb"."""


def fill_registry(workspace, scratch):
    fitted_bundle().save(scratch / "good")
    write_profile(scratch / "good", toys.reviews())
    useless, flaky = fitted_bundle(), fitted_bundle()
    useless.model.bias[:] = np.nan
    useless.save(scratch / "useless")
    superb, spared = (
        flaky.model.ngrams.transform(flaky.parse(texts)).indices
        for texts in (["superb"], ["awful", flaky.task.Request.warm_up(flaky.task.spec)])
    )
    flaky.model.weight[np.setdiff1d(superb, spared)] = np.nan
    flaky.save(scratch / "flaky")
    for folder in ["good", "good", "good", "useless", "flaky", STORED / "tag-lookup"]:
        register(workspace, "reviews", scratch / folder)
    (workspace.version("reviews", DAMAGED) / BUNDLE / "model" / "weights.safetensors").write_bytes(b"cut short")


def point(workspace, **aliases):
    """Move aliases of `reviews`, in the order given. None removes one."""
    client = open_store(workspace)
    for alias, version in aliases.items():
        if version:
            client.set_registered_model_alias("reviews", alias, str(version))
        else:
            client.delete_registered_model_alias("reviews", alias)


def total(exposition, name, **labels):
    """The sum of a metric's samples that have these labels, as Prometheus's own parser reads them."""
    wanted = {key: str(value) for key, value in labels.items()}.items()
    samples = [sample for family in text_string_to_metric_families(exposition) for sample in family.samples]
    return sum(one.value for one in samples if one.name == f"seqarena_{name}" and one.labels.items() >= wanted)


@dataclass
class Server:
    replica: Replica
    coordinator: Coordinator
    client: httpx2.AsyncClient

    @property
    def name(self):
        return self.replica.endpoints.names()[0]

    @property
    def endpoint(self):
        return self.replica.endpoints.loaded[self.name]

    @property
    def openai(self):
        """The official client, with the key that tests give a server."""
        from openai import AsyncOpenAI  # slow to import, and most tests do without

        return AsyncOpenAI(base_url="http://server/v1", api_key="secret", http_client=self.client, max_retries=0)

    async def ask(self, *instances, name=None, verb="predict", **more):
        return await self.client.post(f"/v1/models/{name or self.name}:{verb}", json={"instances": instances, **more})

    async def version(self, text="awful"):
        answer = await self.ask(text)
        assert answer.status_code == 200, answer.text
        return answer.json()["version"]

    async def status(self, name=None):
        return (await self.client.get(f"/v1/models/{name or self.name}")).json()

    async def total(self, name, **labels):
        return total((await self.client.get("/metrics")).text, name, **labels)

    async def take_notices(self):
        await self.replica.overview()
        return await self.coordinator.take_notices()

    async def poll(self):
        await self.replica.endpoints.poll()

    async def until(self, condition):
        """The first status that meets `condition`, once the aliases have been read."""
        await self.poll()
        give_up = time.monotonic() + 60
        while not condition(status := await self.status()):
            assert time.monotonic() < give_up, status
            await asyncio.sleep(0.1)
        return status

    async def until_challenger(self, state):
        return (await self.until(lambda status: (status["challenger"] or {}).get("state") == state))["challenger"]


@asynccontextmanager
async def serving(*models, workspace=None, coordinator=None, key=None, **options):
    coordinator, root = coordinator or Coordinator(), workspace and str(workspace.root)
    options = Options(models=list(map(str, models)), workspace=root, **options)
    # Serve's multiplexing needs a running Ray, on which test_live_all.py checks it. Here no model is dropped.
    endpoints = partial(AllChampions, multiplexed=lambda load: load) if options.all else NamedModels
    replica = Replica(options, coordinator, endpoints)
    await replica.start()
    with patch.dict(os.environ, {API_KEY: key or ""}):
        transport = httpx2.ASGITransport(Gateway(replica, key_digest()))
    try:
        async with httpx2.AsyncClient(transport=transport, base_url="http://server") as client:
            await (server := Server(replica, coordinator, client)).poll()  # after which only the test reads the aliases
            yield server
    finally:
        await replica.stop()


class GatedModel(Model):
    """Put in front of a served model, it notes each batch, and holds it while `gate` is shut."""

    def __init__(self, served, *, shut=False, delay=0.0):
        self.model, self.delay, self.batches, self.gate = served.bundle.model, delay, [], threading.Event()
        if not shut:
            self.gate.set()
        served.batcher.bundle = replace(served.bundle, model=self)

    def predict(self, instances):
        self.batches.append([instance.text for instance in instances])
        assert self.gate.wait(60)
        time.sleep(self.delay)
        return self.model.predict(instances)

    def save(self, folder):
        self.model.save(folder)


async def wait_until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.03)
