"""One Ray and one workspace for all the tests, and one finished run of each task."""

import os
import uuid

import pytest

from seqarena.runtime.embedded import EmbeddedRay
from tests import toys
from tests.end_to_end.product import document
from tests.file_server import serving_files

HOSTILE_LABEL = "<script>alert(1)</script>"
SECRET = uuid.uuid4().hex
ONE_WORKER = "--max-concurrent=1"  # a second Ray worker spends longer importing than these trials take


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("a user's files")


@pytest.fixture(scope="session")
def workspace(folder):
    return folder / "arena"


@pytest.fixture(scope="session")
def address():
    with EmbeddedRay() as ray, pytest.MonkeyPatch.context() as patch:
        for name, value in ray.client_environment.items():
            patch.setenv(name, value)
        yield ray.address()


@pytest.fixture(scope="session")
def two_cores():
    if (os.cpu_count() or 1) < 2:
        pytest.skip("needs two cores")


@pytest.fixture(scope="session")
def race(workspace, address):
    """Runs `seqarena run` or `train` in the shared workspace, on the shared Ray's CPUs."""
    shared = ["--workspace", workspace, "--address", address, "--gpus-per-worker", "0"]
    return lambda *arguments: document(*arguments, *shared)


@pytest.fixture(scope="session")
def sales_flags():
    settings = "families={lstm: {width: 16, epochs: 3}}"
    return ["--horizon", "2", "--test-size", "16", "--trials", "2", "--set", settings, ONE_WORKER]


@pytest.fixture(scope="session")
def sales(folder, race, sales_flags):
    toys.sales().to_csv(folder / "sales.csv", index=False)
    return race("run", folder / "sales.csv", *sales_flags)


@pytest.fixture(scope="session")
def promotions(folder, race):
    toys.promotions().to_csv(folder / "promotions.csv", index=False)
    # With so few rounds gbm errs on the week, and mstl is not told of promotions: each makes up for the other.
    families = (
        "{mstl: {}, gbm: {rounds: 8, seasonal: true, strategy: direct}, chronos: {model: nobody/none}, ensemble: {}}"
    )
    flags = ["--known-covariates=promotion", "--horizon=2", "--trials=1", "--tolerance=0"]
    return race("run", folder / "promotions.csv", *flags, f"--set=families={families}")


@pytest.fixture(scope="session")
def reviews(folder, race):
    toys.reviews(labels=("NA", HOSTILE_LABEL)).to_csv(folder / "reviews.csv", index=False)
    (folder / "reviews.yaml").write_text("""
        data: {path: reviews.csv}
        families:
          cnn: {width: [16, 32], epochs: 20, learning_rate: {low: 3e-3, high: 1e-2, log: true}}
          rnn: {width: 16, learning_rate: 1e+30, clip: 0, epochs: 2}
          hf:nobody/no-such-model: {}
        search: {trials: 2, seeds: 2}
    """)
    return race("run", folder / "reviews.yaml")


@pytest.fixture(scope="session")
def places_server(folder):
    with serving_files(folder) as server:
        yield server


@pytest.fixture(scope="session")
def places(folder, workspace, address, places_server):
    """Through the Python API, under a time budget, and from an address with secrets."""
    import seqarena

    (folder / "places.conll").write_text(toys.conll())
    options = {"families": ["feature_crf"], "budget": "3m", "trials": 1, "address": address, "workspace": workspace}
    query = f"id=7&se=2030&sig={SECRET}2&token=${{PLACES_TOKEN}}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLACES_TOKEN", f"{SECRET}&3")
        return seqarena.run(f"http://ann:{SECRET}/1@{places_server.host}/places.conll?{query}", **options)
