import sys
from importlib import import_module

import pytest

from tests.cli.conftest import command  # noqa: F401 (a fixture)
from tests.extending.additions import EXAMPLES


@pytest.fixture(scope="module")
def add_to_tree():
    """Has a folder of the package hold the examples too, and adds one line to a table of the catalog."""
    added = []
    with pytest.MonkeyPatch.context() as patch:

        def add(table, name, entry):
            module = f"seqarena.components.{entry.partition(':')[0]}"
            folder = import_module(module.rpartition(".")[0])
            patch.setattr(folder, "__path__", [*folder.__path__, str(EXAMPLES)])
            patch.setitem(table, name, entry)
            added.append(module)

        yield add
    for module in added:
        sys.modules.pop(module, None)
