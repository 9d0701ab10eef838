"""Name one instance of a request in an error message."""

from collections.abc import Mapping


def instance_name(instance: object, index: int) -> str:
    """Name a series by its id, which a user can look up in a file, and any other instance by its index."""
    name = instance.get("id") if isinstance(instance, Mapping) and "values" in instance else None
    return f"The series {str(name)!r:.200}" if type(name) in (str, int) else f"instances[{index}]"
