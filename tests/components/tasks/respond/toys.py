"""Prompts with responses, and tiny chat models."""

import json
from itertools import product

import pandas as pd

from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext
from tests.components.imported.tiny import edit, write_model, write_writer

NAMES = ["ann", "bob", "cy", "dee", "eve", "flo", "gus", "hal", "ida", "jo"]
FOODS = ["rice", "figs", "soup", "kale", "nuts", "pie", "eggs", "corn"]
PAIRS = [(f"name[{name}], food[{food}]", f"{name} likes the {food}.") for name, food in product(NAMES, FOODS)]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role + ': ' + m.content + '</s>' }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


def chat(*contents, system=None):
    """OpenAI's messages, in which the user and the assistant take turns."""
    turns = [{"role": ("user", "assistant")[i % 2], "content": content} for i, content in enumerate(contents)]
    return [{"role": "system", "content": system}] * bool(system) + turns


def write_lines(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def prepared(records, **options):
    return catalog.task_class("respond").prepare(
        read_frame(pd.DataFrame(records), ReadOptions(), "respond"), SplitOptions(**options)
    )


def prepared_pairs():
    return prepared([{"prompt": prompt, "response": response} for prompt, response in PAIRS])


def fitted(parts, family, **settings):
    cases = parts.task.cases(parts.validation, parts.train, thin=True)
    return fit(parts.task, family, settings, parts.train, cases, FitContext("chrf"))


def write_chat_model(folder, kind="llama", template=TEMPLATE):
    """A tiny model with a context of 160 tokens. Only Llama's has a chat template."""
    if kind == "t5":
        return write_writer(folder, kind)
    write_model(
        folder, kind, "AutoModelForCausalLM", **{"n_positions" if kind == "gpt2" else "max_position_embeddings": 160}
    )
    if kind == "llama":
        edit(folder / "tokenizer_config.json", chat_template=template)
    return folder
