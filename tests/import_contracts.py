"""Two contracts that import-linter has no type for. pyproject.toml registers them."""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output

from seqarena.components.core.catalog import TASKS

PACKAGE = "seqarena"


class ListedFaults(Contract):
    """A contract that is broken by each sentence that `faults` yields."""

    def check(self, graph, verbose):
        faults = list(self.faults(graph))
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)


class AcyclicFolders(ListedFaults):
    """No two folders import each other.

    Unlike `acyclic_siblings`, it takes a folder's own modules as one unit, so a parent and its child count too.
    """

    def faults(self, graph):
        folders = {module: module if graph.find_children(module) else parent(module) for module in ours(graph)}
        levels = defaultdict(lambda: defaultdict(dict))
        for importer, source in folders.items():
            for imported in graph.find_modules_directly_imported_by(importer) & folders.keys():
                if source != (target := folders[imported]):
                    level, start, end = diverge(source, target)
                    levels[level][start][end] = f"{importer} imports {imported}"
        for imports in levels.values():
            try:
                TopologicalSorter(imports).prepare()
            except CycleError as error:
                cycle = error.args[1]
                yield "; ".join(imports[start][end] for end, start in pairwise(cycle))


class NoTaskNames(ListedFaults):
    """No string outside `exempt` is a task's name, or tells the user to give one.

    `homonyms` lists the modules in which such a word means something else, as `MODULE: WORD`.
    """

    exempt = fields.SetField(subfield=fields.StringField())
    homonyms = fields.SetField(subfield=fields.StringField(), required=False)

    def faults(self, graph):
        names, exempt = "|".join(TASKS), tuple(f"{package}." for package in self.exempt)
        pattern = re.compile(rf"^({names})$|--task[ =]({names})\b")
        uses = {
            f"{module}: {found[1] or found[2]}"
            for module in ours(graph)
            if not f"{module}.".startswith(exempt)
            for text in strings(module)
            for found in pattern.finditer(text)
        }
        homonyms = set(self.homonyms or ())
        yield from (f"{use} names a task" for use in sorted(uses - homonyms))
        yield from (f"{use} is listed as a homonym, and does not occur" for use in sorted(homonyms - uses))


def ours(graph):
    return graph.find_descendants(PACKAGE) | {PACKAGE}


def parent(module):
    return module.rpartition(".")[0]


def strings(module):
    path = Path(find_spec(PACKAGE).origin).parent.joinpath(*module.split(".")[1:])
    tree = ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def diverge(one, other):
    """The innermost folder that holds both, and the child of it that holds each, or the folder itself."""
    one, other = one.split("."), other.split(".")
    shared = next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    return ".".join(one[:shared]), ".".join(one[: shared + 1]), ".".join(other[: shared + 1])
