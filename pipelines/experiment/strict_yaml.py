"""Load YAML with limits on depth and size, since aliases let a few lines expand to billions of values."""

from typing import Any

import yaml

from seqarena.components.base.errors import InputError

MAX_DEPTH = 64
MAX_VALUES = 100_000


def load(content: bytes, name: str) -> Any:
    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise InputError(f"{name} is nested too deeply: the limit is {MAX_DEPTH} levels.")
    nodes = [(yaml.compose(content, yaml.SafeLoader), 0)]
    for node, depth in nodes:  # grows as it is walked
        if len(nodes) > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(f"{name} holds over {MAX_VALUES:,} values or {MAX_DEPTH} levels, counting its aliases.")
        if isinstance(node, yaml.SequenceNode):
            nodes += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            nodes += [(item, depth + 1) for pair in node.value for item in pair]
    try:
        return yaml.safe_load(content)
    except (ValueError, LookupError, AttributeError) as error:  # as for the date 2024-13-01
        raise InputError(f"{name} holds a value that is not valid YAML: {error}. Put it in quotes.") from None
