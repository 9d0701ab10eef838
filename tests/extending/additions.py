"""The examples of docs/extending.md, put where their authors would put them, and data for the new task."""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests import toys

EXAMPLES = Path(__file__).parent / "examples"
TASK_LINE = ("appraise", "tasks.appraise:Appraise")
FAMILY_LINE = ("fading", "families.fading:Fading")


def install(site, package, families, **modules):
    """Lay `package` out in the folder `site` as an installer would. `families` are its entry points."""
    info = site / f"{package}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    points = [f"{name} = {entry}" for name, entry in families.items()]
    (info / "entry_points.txt").write_text("\n".join(["[seqarena.families]", *points]))
    (site / package).mkdir()
    (site / package / "__init__.py").touch()
    for example in [*EXAMPLES.glob("*.py"), EXAMPLES.parent / "faulty.py"]:
        shutil.copy(example, site / package)
    for name, source in modules.items():
        (site / package / f"{name}.py").write_text(source)


@contextmanager
def installed(site, package, families, **modules):
    """`install`, with `site` on this process's path."""
    install(site, package, families, **modules)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield site
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


def prices(rows=300, seed=0):
    """One word of each text sets its price, to within noise. Hardly any price occurs twice."""
    rng, words = np.random.default_rng(seed), toys.BAD + toys.GOOD
    kinds = rng.integers(len(words), size=rows)
    texts = [" ".join(rng.permutation([*rng.choice(toys.FILLER, rng.integers(3, 8)), words[k]])) for k in kinds]
    return pd.DataFrame({"advert": texts, "price": (100 + 10 * kinds + rng.normal(size=rows)).round(2)})
