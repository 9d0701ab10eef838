"""Made-up sequences, and the shapes in which users save them."""

import numpy as np
import pandas as pd

from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext

LABELS = ("fast", "slow", "still")


def waves(count=30, channels=1, steps=(20, 31), seed=0):
    """Noisy waves, as (id, values, label, score). The label is the last channel's pace, and the score its level."""
    rng, made = np.random.default_rng(seed), []
    for index in range(count):
        length, level = rng.integers(*steps), rng.uniform(-0.5, 0.5)
        values = rng.normal(0, 0.1, (length, channels))
        pace = (1.5, 0.5, 0.0)[index % 3]
        values[:, -1] += level + bool(pace) * np.sin(pace * np.arange(length) + rng.uniform(0, 6))
        made.append((f"s{seed}-{index}", values.round(4), LABELS[index % 3], round(1000 + 100 * level, 2)))
    return made


def long(made, target="label"):
    """A row for each step, with the channels a, b and so on."""
    return pd.concat(
        [
            pd.DataFrame(values, columns=list("abc"[: values.shape[1]])).assign(
                id=name, step=np.arange(len(values)), **{target: label if target == "label" else score}
            )
            for name, values, label, score in made
        ],
        ignore_index=True,
    )


def wide(made, name="t{}"):
    """A row for each sequence of one channel, with blanks after a shorter one."""
    table = pd.DataFrame([values[:, 0] for _, values, *_ in made]).rename(columns=name.format)
    return table.assign(id=[one[0] for one in made], label=[one[2] for one in made])


def prepared(table, split=None, **options):
    dataset = read_frame(table, ReadOptions(**options))
    return catalog.task_class(dataset.task).prepare(dataset, SplitOptions(**split or {}))


def fitted(parts, family, deadline=None, **settings):
    context = FitContext(next(iter(parts.task.metrics)), deadline=deadline)
    return fit(parts.task, family, settings, parts.train, parts.task.cases(parts.validation, None), context).bundle
