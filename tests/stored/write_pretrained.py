"""Stores Bundles of fine-tuned and imported Hugging Face models: `python -m tests.stored.write_pretrained`.

They are built by whichever Transformers is installed, so they show if an upgrade changes a user's predictions.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import seqarena
from seqarena.components.core.bundle import FORMAT_VERSION, copy_bundle
from tests import toys
from tests.components.imported import tiny
from tests.stored.write_workspace import ORIGIN, rename

STORED = Path(__file__).parent.resolve() / f"v{FORMAT_VERSION}"
TEXTS = ["the cat sat on a mat.", "who ran in paris?"]


def fine_tuned():
    pairs = pd.DataFrame(toys.reversals(60), columns=["text", "target"])
    for task, table, model in [
        ("classify", toys.reviews(100), tiny.write_model(Path("bert"), "bert", "AutoModel")),
        ("translate", pairs, tiny.write_writer(Path("t5"), "t5")),
        ("generate", pd.DataFrame({"text": toys.corpus(100).splitlines()}), tiny.write_writer(Path("gpt2"), "gpt2")),
    ]:
        bundle = Path(f"{task}-hf-{model}")
        seqarena.fit(table, task=task, family=f"hf:./{model}", settings={"epochs": 1}, output=bundle)
        yield bundle


def imported():
    for task, auto_class in [("classify", "AutoModelForSequenceClassification"), ("embed", "AutoModel")]:
        model = tiny.write_model(Path(f"{task}er"), "bert", auto_class)
        yield Path(shutil.copytree(seqarena.import_model(model, task=task)["bundle"], f"{task}-imported"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for bundle in [*fine_tuned(), *imported()]:
            if not (folder := STORED / bundle.name).exists():
                expected = {"instances": TEXTS, "predictions": seqarena.load(bundle.resolve()).predict(TEXTS)}
                copy_bundle(bundle, folder, name=folder.name)
                (folder / "expected.json").write_text(json.dumps(expected) + "\n")
                rename(folder, str(Path.cwd()), ORIGIN)
