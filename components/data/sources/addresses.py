"""`${NAME}` in an address: stored as written, and filled from the environment where the address is used."""

import os
import re
from urllib.parse import quote, urlsplit

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import VARIABLE, redact_address, split_address

_PARAMETER_VALUE = re.compile(r"(?<==)[^&]*")
_ESCAPED = re.compile(r"(?:[^%&#\s]|%[0-9A-Fa-f]{2})*+")


def is_address(location: str) -> bool:
    """Whether `location` is a URL, or begins with a variable that stands for one."""
    return "://" in location or (bool(VARIABLE.match(location)) and not os.path.lexists(location))


def fill_variables(address: str) -> str:
    """The address to connect to. It holds the secrets, so it must go into no message and no file."""

    def value_of(variable: re.Match[str]) -> str:
        if value := os.environ.get(variable[1]):
            return value
        raise InputError(f"The address {redact_address(address)} needs {variable[1]}, which is not set here.")

    def in_userinfo(variable: re.Match[str]) -> str:
        return quote(os.fsencode(value_of(variable)), safe=":")

    def in_parameter(variable: re.Match[str]) -> str:
        """Escape a query value. A signature copied from a URL is already escaped, and must not be escaped again."""
        value = value_of(variable)
        return quote(os.fsencode(value), safe="%" if _ESCAPED.fullmatch(value) else "")

    first = VARIABLE.match(address)
    scheme, userinfo, rest, is_ambiguous = split_address(value_of(first) + address[first.end() :] if first else address)
    if is_ambiguous:  # a guess could send the password to the wrong host
        raise InputError(
            f"It is unclear where the host of {redact_address(address)} begins. "
            "Write an @ in its password or its path as %40, or give the password as ${NAME}."
        )
    userinfo = VARIABLE.sub(in_userinfo, quote(userinfo, safe=":%${}"))
    path, mark, query = rest.partition("?")
    query = _PARAMETER_VALUE.sub(lambda value: VARIABLE.sub(in_parameter, value[0]), query)
    return f"{scheme}://{userinfo}{'@' * bool(userinfo)}{VARIABLE.sub(value_of, path + mark + query)}"


def has_host(address: str, schemes: tuple[str, ...]) -> bool:
    """Whether `address` is valid and has one of `schemes`, as far as that can be seen with its variables unfilled."""
    if VARIABLE.match(address):
        return True
    scheme, _, rest, _ = split_address(address)
    try:
        parts = urlsplit(f"{scheme}://{VARIABLE.sub('1', rest)}")
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def refuse_secrets(address: str, place: str) -> None:
    """Refuse an address with a secret written in it, since `place`, such as "a job", would keep it."""
    if redact_address(address) != address:
        raise InputError(
            f"The address {redact_address(address)} holds credentials, which must not be stored in {place}. "
            f"Give it as '{redact_address(address, placeholders=True)}', and set each variable where {place} runs."
        )
