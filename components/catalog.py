"""The tables of tasks and families. An entry is imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from seqarena.components.errors import InputError, suggest

if TYPE_CHECKING:
    from seqarena.components.family import Family
    from seqarena.components.task import Learner, Task

TASKS = {
    "forecast": "tasks.forecast.task:Forecast",
    "classify": "tasks.classify.task:Classify",
    "tag": "tasks.tag.task:Tag",
    "translate": "tasks.rewrite.translate:Translate",
    "summarize": "tasks.rewrite.summarize:Summarize",
    "generate": "tasks.generate.task:Generate",
    "answer": "tasks.answer.task:Answer",
    "fill": "tasks.fill.task:Fill",
    "embed": "tasks.embed.task:Embed",
}

# Simplest first: of two families that score alike, the earlier one wins.
FAMILIES = {
    "dense": "families.dense:Dense",
    "cnn": "families.cnn:Cnn",
    "rnn": "families.recurrent:Rnn",
    "gru": "families.recurrent:Gru",
    "lstm": "families.recurrent:Lstm",
    "block_cnn": "families.blocks:BlockCnn",
    "lightconv": "families.blocks:LightConv",
    "dynamicconv": "families.blocks:DynamicConv",
    "block_rnn": "families.blocks:BlockRnn",
    "transformer": "families.blocks:Transformer",
}

# Masked words are learnt with BERT's own embeddings and head, so `fill` races this in place of the others.
_MASKED_FAMILIES = {"bert": "families.bert:Bert"}

PRETRAINED_PREFIX = "hf:"
"""Of a Hugging Face model that is fine-tuned under our own head."""
IMPORTED_PREFIX = "imported:"
"""Of one that is served as it came."""
_PRETRAINED = "families.pretrained:HuggingFace"
_CONTINUED = "families.bert:Continued"
_IMPORTED = "imported.learner:Imported"
_ENTRY_POINTS = "seqarena.families"
NOT_TRAINED = "Nothing is trained for the task embed. Register a ready model: seqarena import MODEL --task embed."
_ABILITIES = {"encode": "read a whole text", "causal": "continue a text", "seq2seq": "write one text from another"}


def task_class(name: str) -> type[Task[Any, Any, Any]]:
    if name not in TASKS:
        raise InputError(f"Unknown task '{name}'. {suggest(name, TASKS)}")
    found: type[Task[Any, Any, Any]] = _load(TASKS[name])
    return found


def family_names(task: Task[Any, Any, Any]) -> list[str]:
    """Every fixed name that can race at `task`, simplest first. Other packages' families follow ours."""
    neural = _neural_names(task)
    if task.mode != "encode":  # every family encodes, and asking one for its modes imports torch
        neural = [name for name in neural if task.mode in _family(task, name).modes]
    return [*task.naive, *task.baselines, *neural, *task.heavyweights]


def learner(task: Task[Any, Any, Any], name: str) -> Learner[Any, Any]:
    """The contender called `name` at `task`."""
    if name.startswith(IMPORTED_PREFIX):
        imported: Learner[Any, Any] = _load(_IMPORTED)(task, name.removeprefix(IMPORTED_PREFIX))
        return imported
    if name in (*task.naive, *task.baselines, *task.heavyweights):
        return task.baseline(name)
    neural = _neural_names(task)
    family: Family[Any]
    if name.startswith(PRETRAINED_PREFIX):
        # It checks its own modes when it is entered for a race: a stored Bundle must not depend on its source.
        family = _load(_CONTINUED if task.name == "fill" else _PRETRAINED)(name.removeprefix(PRETRAINED_PREFIX))
    elif name not in neural:
        raise InputError(f"There is no family '{name}' for the task {task.name}. {suggest(name, family_names(task))}")
    elif task.mode not in (family := _family(task, name)).modes:
        raise InputError(
            f"The family '{name}' cannot {_ABILITIES[task.mode]}, which the task {task.name} needs. "
            f"Choose from: {', '.join(family_names(task))}."
        )
    if task.inputs not in family.inputs:
        raise InputError(f"The family '{name}' cannot read {task.inputs}, which the task {task.name} needs.")
    return task.neural(family)


def _neural_names(task: Task[Any, Any, Any]) -> list[str]:
    if task.name == "embed":
        raise InputError(NOT_TRAINED)
    if task.name == "fill":
        return [*_MASKED_FAMILIES]
    return [*FAMILIES, *sorted(entry_points(group=_ENTRY_POINTS).names - {*FAMILIES})]


def _family(task: Task[Any, Any, Any], name: str) -> Family[Any]:
    ours = _MASKED_FAMILIES if task.name == "fill" else FAMILIES
    family: Family[Any] = (_load(ours[name]) if name in ours else entry_points(group=_ENTRY_POINTS)[name].load())()
    return family


def _load(entry: str) -> Any:
    module, attribute = entry.split(":")
    return getattr(import_module(f"seqarena.components.{module}"), attribute)
