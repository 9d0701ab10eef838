"""How a refusal points at one instance of a request."""

from collections.abc import Mapping


def instance_name(instance: object, index: int) -> str:
    """A series by its id, which a user can look up in a file; any other instance by its place in the request."""
    name = instance.get("id") if isinstance(instance, Mapping) and "values" in instance else None
    return f"The series {str(name)!r:.200}" if type(name) in (str, int) else f"instances[{index}]"
