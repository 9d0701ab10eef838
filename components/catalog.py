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

PRETRAINED_PREFIX = "hf:"
_PRETRAINED = "families.pretrained:HuggingFace"
_ENTRY_POINTS = "seqarena.families"


def task_class(name: str) -> type[Task[Any, Any, Any]]:
    if name not in TASKS:
        raise InputError(f"Unknown task '{name}'. {suggest(name, TASKS)}")
    found: type[Task[Any, Any, Any]] = _load(TASKS[name])
    return found


def family_names(task: Task[Any, Any, Any]) -> list[str]:
    """Every fixed name that can race at `task`, simplest first. Other packages' families follow ours."""
    others = sorted(entry_points(group=_ENTRY_POINTS).names - {*FAMILIES})
    return [*task.naive, *task.baselines, *FAMILIES, *others, *task.heavyweights]


def learner(task: Task[Any, Any, Any], name: str) -> Learner[Any, Any]:
    """The contender called `name` at `task`."""
    if name in (*task.naive, *task.baselines, *task.heavyweights):
        return task.baseline(name)
    family: Family[Any]
    if name.startswith(PRETRAINED_PREFIX):
        family = _load(_PRETRAINED)(name.removeprefix(PRETRAINED_PREFIX))
    elif name in FAMILIES:
        family = _load(FAMILIES[name])()
    elif name in family_names(task):
        family = entry_points(group=_ENTRY_POINTS)[name].load()()
    else:
        raise InputError(f"There is no family '{name}' for the task {task.name}. {suggest(name, family_names(task))}")
    if task.inputs not in family.inputs:
        raise InputError(f"The family '{name}' cannot read {task.inputs}, which the task {task.name} needs.")
    return task.neural(family)


def _load(entry: str) -> Any:
    module, attribute = entry.split(":")
    return getattr(import_module(f"seqarena.components.{module}"), attribute)
