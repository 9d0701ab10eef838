import os
import sys

import pytest

from seqarena.runtime.environment import apply_defaults

apply_defaults()
# No test may reach the network, or the settings of whoever runs it.
os.environ.update(HF_HUB_OFFLINE="1", AWS_EC2_METADATA_DISABLED="true")
USERS_OWN = ("MLFLOW_TRACKING_URI", "SEQARENA_WORKSPACE", "SEQARENA_API_KEY", "SEQARENA_STORAGE", "RAY_ADDRESS")
for name in USERS_OWN:
    os.environ.pop(name, None)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # threads that wait for each other are very slow on a shared core

LONG = ("end_to_end", "test_live")


@pytest.fixture(autouse=True)
def _own_environment():
    """`mlflow.set_tracking_uri` writes to the environment, where it would name the store of every later test."""
    unset = [name for name in USERS_OWN if name not in os.environ]
    yield
    for name in unset:
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def _own_seed():
    """A test that draws weights gets the same ones whichever tests ran before it."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, the tests that share a Ray stay on one worker and start first. Others stay with their module.

    Long modules come before short ones, so that the two workers end together.
    """
    items.sort(key=lambda item: ("address" not in item.fixturenames, not any(part in item.nodeid for part in LONG)))
    for item in items:
        # The Ray Train tests need no run of the others', and even out the two workers.
        shares_runs = "address" in item.fixturenames and "test_train.py" not in item.nodeid
        item.add_marker(pytest.mark.xdist_group("ray" if shares_runs else item.module.__name__))
