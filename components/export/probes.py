"""Inputs to test an export on: the user's file, or else synthetic texts, since a Bundle holds no training rows."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import EvaluationSet
from seqarena.components.writing.sampling import spread

_MOST_INSTANCES = 2000
_USUAL_WORDS, _MOST_WORDS = 12, 200


@dataclass(frozen=True)
class Probes:
    """Parsed instances, and a description for the report. `cases` adds their labels, if those are known."""

    instances: list[Any]
    description: str
    cases: EvaluationSet[Any] | None = None


def made_up(bundle: Bundle, tokenizer: Tokenizer, tokens: int) -> Probes:
    """Random words of the model's vocabulary, about `tokens` in all, in texts about as long as it was trained on."""
    rng, task = random.Random(0), bundle.task
    pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    words = [word for word in map(str.strip, pieces) if word.isalnum()] or ["a"]
    lengths = getattr(task.spec, "lengths", None)
    usual = min(lengths.mean, _MOST_WORDS) if lengths and lengths.mean else _USUAL_WORDS

    def text(share: float) -> str:
        return " ".join(rng.choices(words, k=max(round(share * usual * rng.uniform(0.5, 1.5)), 1)))

    count = max(round(tokens / usual), 2)
    instances = bundle.parse([task.Request.random(task.spec, text, index) for index in range(count)])
    return Probes(instances, f"{len(instances):,} texts of random words (a rough guide to real ones)")


def from_file(bundle: Bundle, file: Path) -> Probes:
    """A sample of a file that `evaluate` could score, or else of one that `predict` could read."""
    from seqarena.components.data.sources.source import parse_source
    from seqarena.components.data.tables.dataset import ReadOptions
    from seqarena.components.reading import inputs, reader
    from seqarena.components.splitting.evaluator import evaluator_of

    task, roles = bundle.task, bundle.manifest.roles
    parse_source(str(file)).check()
    try:
        dataset = reader.read_dataset(file, ReadOptions(), task.name, roles, bundle.manifest.spec)
    except InputError:
        dataset = None  # if it lacks more than its labels, `read_instances` below reports what
    # If the model's target column is absent, a column that the reader guessed must not be used as the labels.
    if dataset and roles.target in (None, dataset.roles.target):
        cases = task.cases(evaluator_of(task).match_labels(bundle.manifest, dataset.frame), None, thin=True)
        probes = Probes(list(cases.instances), f"{len(cases.instances):,} labelled instances of {file.name}", cases)
    else:
        instances = bundle.parse(spread(inputs.read_instances(file, task.name, roles, ReadOptions()), _MOST_INSTANCES))
        probes = Probes(instances, f"{len(instances):,} unlabelled instances of {file.name}")
    if not probes.instances:
        raise InputError(f"{file} holds nothing to predict.")
    return probes
