"""The entry point of a Serve config. Users' configs name it, so it cannot move."""

from collections.abc import Mapping
from typing import Any

from ray import serve

from seqarena.serving.base.options import Options
from seqarena.serving.deploy.deployment import bind


def build(args: Mapping[str, Any]) -> serve.Application:
    """The application builder that a Serve config imports. Its `args` are the fields of `Options`."""
    return bind(Options.parse(args, where="args"), None, None, start_attempts=20)
