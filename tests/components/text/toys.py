"""Small problems that any working model solves, and the shortest way to fit one."""

import random

import pandas as pd

from seqarena.components import fitting
from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import Dataset, Roles, SplitOptions
from seqarena.components.training.context import FitContext

FILLERS = ["the", "film", "was", "very", "and", "so", "we", "saw", "it", "today"]
CUES = {"good": "positive", "bad": "negative", "null": "NA"}
NAMES = {"Ada": "PER", "Alan Turing": "PER", "Paris": "LOC", "New York": "LOC"}


def dataset(task, **columns):
    frame = pd.DataFrame(columns)
    frame["line"] = range(2, len(frame) + 2)
    return Dataset(task, frame, Roles(), list(columns), len(frame))


def reviews(rows=160, seed=0):
    rng = random.Random(seed)
    texts, labels = [], []
    for cue in rng.choices(list(CUES), k=rows):
        words = rng.choices(FILLERS, k=rng.randint(2, 6))
        words.insert(rng.randint(0, len(words)), cue)
        texts.append(" ".join(words))
        labels.append(CUES[cue])
    return dataset("classify", text=texts, label=labels)


def sentences(rows=160, seed=0):
    rng = random.Random(seed)
    tokens, tags = [], []
    for name in rng.choices(list(NAMES), k=rows):
        before, after = (rng.choices(FILLERS, k=rng.randint(least, 3)) for least in (0, 1))
        inside = [f"{'I' if i else 'B'}-{NAMES[name]}" for i in range(len(name.split()))]
        tokens.append([*before, *name.split(), *after])
        tags.append(["O"] * len(before) + inside + ["O"] * len(after))
    return dataset("tag", tokens=tokens, tags=tags)


def prepare(data, validation=None, test=None, **options):
    return catalog.task_class(data.task).prepare(data, SplitOptions(**options), validation, test)


def fit(prepared, family, *, deadline=None, validate=True, **settings):
    task = prepared.task
    validation = task.cases(prepared.validation, prepared.train) if validate else None
    fit_context = FitContext(metric=next(iter(task.metrics)), deadline=deadline)
    return fitting.fit(task, family, settings, prepared.train, validation, fit_context)


def tiny(family):
    """Settings with which `family` learns a toy in a second."""
    if family in catalog.FAMILIES:
        no_dropout = dict.fromkeys(("dropout", "embedding_dropout", "word_dropout"), 0.0)
        return {"width": 16, "layers": 1, "epochs": 7, "batch_size": 16, "learning_rate": 0.02, **no_dropout}
    return {"epochs": 8, "batch_size": 16, "learning_rate": 5e-3} if family.startswith("hf:") else {}
