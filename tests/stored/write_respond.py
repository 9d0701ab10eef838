"""Stores Bundles of the task `respond`: `python -m tests.stored.write_respond`."""

import contextlib
import json
import tempfile
from pathlib import Path

from seqarena.components.drift import write_profile
from tests.components.tasks.respond.toys import PAIRS, chat, fitted, prepared_pairs, write_chat_model
from tests.stored.write import TINY
from tests.stored.write_pretrained import STORED

INSTANCES = [PAIRS[3][0], {"messages": chat("a dog", "sat.", PAIRS[9][0], system="be brief")}]
FAMILIES = {
    "nearest": ("nearest", {}),
    "gru": ("gru", TINY),
    "hf-llama": ("hf:./llama", {"epochs": 1, "learning_rate": 0.01}),
}

if __name__ == "__main__":
    parts = prepared_pairs()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_chat_model(Path("llama"))
        for name, (family, settings) in FAMILIES.items():
            if not (folder := STORED / f"respond-{name}").exists():
                (bundle := fitted(parts, family, **settings).bundle).save(folder)
                write_profile(folder, parts.train)
                expected = {"instances": INSTANCES, "predictions": bundle.predict(INSTANCES)}
                (folder / "expected.json").write_text(json.dumps(expected) + "\n")
