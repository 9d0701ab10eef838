"""The addresses of a schedule's cluster and webhook."""

import re

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import split_address
from seqarena.components.data.sources.addresses import has_host


def check_address(flag: str, address: str) -> None:
    if not has_host(address, ("http", "https")) or re.search(r"[\s'\"]", address):
        raise InputError(f"{flag} takes an http:// or https:// address.")


def origin(address: str) -> str:
    """The scheme and host. A webhook's secret is often its path."""
    scheme, _, rest, _ = split_address(address)
    return f"{scheme}://{re.split('[/?#]', rest)[0]}" if rest else address.partition("/")[0]
