"""The tables of tasks and families. An entry is imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from seqarena.components.base.errors import InputError, suggest

if TYPE_CHECKING:
    from seqarena.components.core.family import Family
    from seqarena.components.core.task import Learner, Task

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

Layout = Literal["forecast", "classify", "tag", "translate", "summarize", "generate", "answer", "fill", "embed"]
"""A canonical table with its reader, its checks and its instances, named after the task that it was made for."""

# Simplest first: of two families that score alike, the earlier one wins.
FAMILIES = {
    "dense": "families.scratch.dense:Dense",
    "cnn": "families.scratch.cnn:Cnn",
    "rnn": "families.scratch.recurrent:Rnn",
    "gru": "families.scratch.recurrent:Gru",
    "lstm": "families.scratch.recurrent:Lstm",
    "block_cnn": "families.scratch.blocks:BlockCnn",
    "lightconv": "families.scratch.blocks:LightConv",
    "dynamicconv": "families.scratch.blocks:DynamicConv",
    "block_rnn": "families.scratch.blocks:BlockRnn",
    "transformer": "families.scratch.blocks:Transformer",
}

# Masked words are learnt with BERT's own embeddings and head, so a `masked` task races this in place of the others.
_MASKED_FAMILIES = {"bert": "families.bert.family:Bert"}

ENSEMBLE = "ensemble"
PRETRAINED_PREFIX = "hf:"
"""Starts the family name of a Hugging Face model that is fine-tuned under our own head."""
IMPORTED_PREFIX = "imported:"
"""Starts the family name of a Hugging Face model that is served without training."""
_PRETRAINED = "families.pretrained.family:HuggingFace"
_CONTINUED = "families.bert.family:Continued"
_IMPORTED = "imported.learner:Imported"
_ROOT = "seqarena.components."
_ENTRY_POINTS = "seqarena.families"
_ABILITIES = {"encode": "read a whole text", "causal": "continue a text", "seq2seq": "write one text from another"}


class UnknownFamilyError(InputError):
    """Neither seqarena nor any installed package has a family of that name."""


def task_class(name: str) -> type[Task[Any, Any, Any]]:
    if name not in TASKS:
        raise InputError(f"Unknown task '{name}'. {suggest(name, TASKS)}")
    found: type[Task[Any, Any, Any]] = _load(TASKS[name])
    return found


def layout(task: str) -> Layout:
    """The layout that `task` reads. A task with a layout of the same name is not imported for this."""
    return cast(Layout, task) if task in get_args(Layout) else task_class(task).layout


def family_names(task: Task[Any, Any, Any]) -> list[str]:
    """Every fixed name that can race at `task`, simplest first. Other packages' families follow ours."""
    # All of ours can encode, and asking one for its modes imports torch.
    ours = [name for name, entry in _ours(task).items() if task.mode == "encode" or task.mode in _load(entry).modes]
    added = [name for name, found in _added(task).items() if not isinstance(found, str) and not _lack(found, task)]
    return [*task.naive, *task.baselines, *ours, *added, *task.zero_shot, *_ensemble(task)]


def broken_families(task: Task[Any, Any, Any]) -> dict[str, str]:
    """Other packages' families that cannot be loaded, each with the reason. `family_names` leaves them out."""
    return {name: found for name, found in _added(task).items() if isinstance(found, str)}


def learner(task: Task[Any, Any, Any], name: str) -> Learner[Any, Any]:
    """The learner of the family `name` for `task`."""
    if name.startswith(IMPORTED_PREFIX):
        imported: Learner[Any, Any] = _load(_IMPORTED)(task, name.removeprefix(IMPORTED_PREFIX))
        return imported
    if entry := _own(task).get(name):
        own: Learner[Any, Any] = load_own(type(task), entry)(task)
        return own
    if name.startswith(PRETRAINED_PREFIX):
        family = _load(_CONTINUED if task.masked else _PRETRAINED)(name.removeprefix(PRETRAINED_PREFIX))
        # It checks its own modes when it is entered for a race: a stored Bundle must not depend on its source.
        lack = None if task.inputs in family.inputs else f"read {task.inputs}"
    else:
        lack = _lack(family := _family(task, name), task)
    if lack:
        raise InputError(
            f"The family '{name}' cannot {lack}, which the task {task.name} needs. "
            f"Choose from: {', '.join(family_names(task))}."
        )
    return task.neural(family)


def load_own(task: type[Task[Any, Any, Any]], entry: str) -> Any:
    """Import the class that `task` names as `module:Class`, relative to its own folder."""
    folder = task.__module__.removeprefix(_ROOT).rpartition(".")[0]
    return _load(f"{folder}.{entry}")


def _family(task: Task[Any, Any, Any], name: str) -> Family[Any]:
    if name in _ours(task):
        ours: Family[Any] = _load(_ours(task)[name])()
        return ours
    if (point := _entry_points(task).get(name)) is None:
        hint = suggest(name, family_names(task))
        raise UnknownFamilyError(f"There is no family '{name}' for the task {task.name}. {hint}")
    if isinstance(found := _plug_in(point), str):
        raise InputError(f"The family '{name}' cannot be used: {found}.")
    return found


def _lack(family: Family[Any], task: Task[Any, Any, Any]) -> str | None:
    """What `task` needs and `family` cannot do."""
    if task.mode not in family.modes:
        return _ABILITIES[task.mode]
    return None if task.inputs in family.inputs else f"read {task.inputs}"


def _own(task: Task[Any, Any, Any]) -> dict[str, str]:
    return {**task.naive, **task.baselines, **task.zero_shot, **_ensemble(task)}


def _ensemble(task: Task[Any, Any, Any]) -> dict[str, str]:
    return {ENSEMBLE: task.ensemble} if task.ensemble else {}


def _ours(task: Task[Any, Any, Any]) -> dict[str, str]:
    return _MASKED_FAMILIES if task.masked else FAMILIES


def _added(task: Task[Any, Any, Any]) -> dict[str, Family[Any] | str]:
    return {name: _plug_in(point) for name, point in _entry_points(task).items()}


def _entry_points(task: Task[Any, Any, Any]) -> dict[str, EntryPoint]:
    """No package can take over one of our names, or a stored Bundle would change its meaning."""
    points = () if task.masked else sorted(entry_points(group=_ENTRY_POINTS), key=lambda point: point.name)
    return {point.name: point for point in points if point.name not in (*FAMILIES, *_own(task))}


def _plug_in(point: EntryPoint) -> Family[Any] | str:
    """Another package's family, or what is wrong with it."""
    from seqarena.components.core.family import Family

    source = f"{point.value}, from the package {point.dist.name}," if point.dist else point.value
    try:
        family = point.load()()
    except Exception as error:  # another package's code can raise anything
        return f"{source} failed to load ({type(error).__name__}: {error})"
    return family if isinstance(family, Family) else f"{source} extends neither BlockFamily nor ScratchFamily"


def _load(entry: str) -> Any:
    module, attribute = entry.split(":")
    return getattr(import_module(_ROOT + module), attribute)
