"""Stores tiny Bundles with their predictions: `python -m tests.stored.write [FAMILY ...]`, for each new format.

What a release has written here is never changed. It stands for what users have on their disks.
"""

import json
import sys
import tempfile
from pathlib import Path

from seqarena.components.core import catalog
from seqarena.components.core.bundle import FORMAT_VERSION
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.drift import write_profile
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_dataset, read_frame
from seqarena.components.training.context import FitContext
from tests import toys
from tests.components.sequences.toys import long, waves

TINY = {"width": 8, "layers": 1, "epochs": 3, "learning_rate": 0.02}
FAMILIES = {
    "forecast": {"seasonal_naive": {}, "theta": {}, "dense": TINY, "gru": TINY, "dynamicconv": TINY},
    "classify": {"majority": {}, "tfidf": {"char_ngrams": 3}, "cnn": TINY, "transformer": TINY, "lightconv": TINY},
    "multilabel": {"tfidf": {"char_ngrams": 0, "word_ngrams": 1}, "cnn": TINY},
    "regress": {"tfidf": {"char_ngrams": 3, "word_ngrams": 1}, "cnn": TINY, "gru": TINY | {"pair_encoding": "siamese"}},
    "tag": {"lookup": {}, "feature_crf": {"context": 1, "nearby": 0}, "lstm": TINY | {"char_width": 4}},
    "classify_series": {"minirocket": {"features": 168}, "dtw": {"max_steps": 8}, "cnn": TINY},
    "regress_series": {"minirocket": {"features": 168}, "lstm": TINY},
}
INSTANCES = {
    "forecast": [{"id": "north", "values": list(toys.sales()["sales"][:60])}],
    "classify": ["a superb story", "the ending was unwatchably dull"],
    "multilabel": ["the invoice and its parcel", "a broken story"],
    "regress": [{"text": "the film was dull", "text_pair": "a dull story"}],
    "tag": ["its plot Mei Lin visited Cape Town."],
    "classify_series": [{"id": 7, "values": waves(1, 2, seed=1)[0][1].tolist()}],
    "regress_series": [{"values": waves(1, 2, seed=1)[0][1].tolist()}],
}


def datasets():
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch) / "places.conll").write_text(toys.conll(60))
        yield read_dataset(file, ReadOptions())
    yield read_frame(toys.sales(), ReadOptions())
    yield read_frame(toys.reviews(100), ReadOptions())
    yield read_frame(toys.tagged(100), ReadOptions())
    yield read_frame(toys.similar(100), ReadOptions())
    yield from (read_frame(long(waves(channels=2), target), ReadOptions()) for target in ("label", "score"))


if __name__ == "__main__":
    for dataset in datasets():
        prepared = catalog.task_class(dataset.task).prepare(dataset, SplitOptions(horizon=2))
        task, instances = prepared.task, INSTANCES[dataset.task]
        cases, fit_context = task.cases(prepared.validation, prepared.train), FitContext(next(iter(task.metrics)))
        for family, settings in FAMILIES[task.name].items():
            folder = Path(__file__).parent / f"v{FORMAT_VERSION}" / f"{task.name}-{family}"
            if not folder.exists() and family in (sys.argv[1:] or [family]):
                (bundle := fit(task, family, settings, prepared.train, cases, fit_context).bundle).save(folder)
                write_profile(folder, prepared.train)
                expected = {"instances": instances, "predictions": bundle.predict(instances)}
                (folder / "expected.json").write_text(json.dumps(expected) + "\n")
