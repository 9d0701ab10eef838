"""Remove passwords, tokens and signatures from URLs, and keep everything that identifies the data.

A part that holds `${NAME}` is no secret: it only names a variable of the environment. All of this takes linear time.
"""

import re
from typing import NamedTuple

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")

_WORD = re.compile(r"\S+")
_CLOSING = "'\"`)]>.,:;"
_SECOND_ADDRESS = re.compile(r"(,(?=\w+://))")
_HOST = re.compile(r"(?P<name>[\w.%~${}-]*+|\[[\w:.%]*+\])(?P<port>:(?:\d++|\$\{\w++\}))?(?=[/?#]|$)")
_DATABASES = ("postgres", "mysql", "mariadb", "mssql")
"""URL schemes in which a user without a password is only a name. In other schemes it is a token."""
_DUMMY_PASSWORDS = ("", "x", "x-oauth-basic")
"""Placeholder passwords that services expect when a token is given as the user name."""

# The percent-encoded separators match inside a URL or connection string that is itself a parameter's value.
_PARAMETER = re.compile(r"(?:^|[?;#]|%3[FB]|%26)(?P<name>[\w.\[\]-]++)(?:=|%3D)", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"(?:token|key|key_?id|secret|passw(?:or)?d|passphrase|signature|credentials?|authorization"
    r"|(?<![a-z])(?:auth|hmac|jwt|pass|pwd?|sas|sig|sign))[^a-z]*+$"
)
_SIGNATURE_NAME = re.compile(r"(?:.*-)?signature|sig")
_SIGNED_TERMS = re.compile(
    r"x-(?:amz|goog|oss)-.*|expires|googleaccessid|policy|key-pair-id|keyname"  # S3, GCS and their CDNs
    r"|s(?:v|s|rt|p|e|t|pr|r|i|ip|dd|es|cid|[aku]oid|k(?:tid|t|e|s|v))"  # Azure
)
"""Parameters that come with a signature, and change whenever it is renewed."""


class Address(NamedTuple):
    """A URL, split after its user and password."""

    scheme: str
    userinfo: str
    rest: str
    """The host, the path and the query."""
    is_ambiguous: bool
    """Whether an earlier part of it could be the host too."""


def split_address(address: str) -> Address:
    """Divide an address as `urlsplit` does, but allow for a password with an unescaped `/`, `?`, `#` or `@`."""
    scheme, _, rest = address.partition("://")
    authority = re.split("[/?#]", rest, maxsplit=1)[0]
    starts = [standard := authority.rfind("@") + 1]
    if ":" in authority[: standard or None]:
        starts += [mark.end() for mark in re.finditer("@", rest) if mark.end() > standard]
    hosts = [host for start in starts if (host := _HOST.match(rest, start))]

    def is_evident(host: re.Match[str]) -> bool:
        """Whether this is clearly a host. A bare word may be part of a password, and `user:123` looks like a port."""
        is_named = host["name"] == "localhost" or any(mark in host["name"] for mark in ".[$")
        is_file_name = host.start() > standard == 0 and not rest.startswith("/", host.end())
        return bool(is_named or (host["port"] and host.start())) and not is_file_name

    start = next(filter(is_evident, hosts), hosts[0]).start() if hosts else starts[-1]
    return Address(scheme, rest[:start].removesuffix("@"), rest[start:], bool(hosts) and start != hosts[0].start())


def redact(text: str) -> str:
    """Remove the secrets from every URL in a text, such as a library's error message."""

    def redact_word(found: re.Match[str]) -> str:
        word = found[0].rstrip(_CLOSING)
        if "/" not in word:
            return found[0]
        return "".join(map(redact_address, _SECOND_ADDRESS.split(word))) + found[0][len(word) :]

    return _WORD.sub(redact_word, text)


def redact_address(address: str, *, placeholders: bool = False) -> str:
    """Remove the secrets from one URL, which may hold spaces. With `placeholders`, replace each by a `${NAME}`."""
    pieces = address.split("://")  # more than two if a parameter is an address itself
    for index in range(1, len(pieces)):
        _, userinfo, rest, _ = split_address(f"://{pieces[index]}")
        is_database = index == 1 and any(name in pieces[0] for name in _DATABASES)
        userinfo = _redact_userinfo(userinfo, is_database=is_database, placeholders=placeholders)
        pieces[index] = f"{userinfo}@{rest}" if userinfo else rest
    address = "://".join(pieces)
    start = len(address) - len(split_address(address).rest) if len(pieces) > 1 else 0
    return address[:start] + _redact_query(address[start:], placeholders=placeholders)


def _redact_userinfo(userinfo: str, *, is_database: bool, placeholders: bool) -> str:
    user, colon, password = userinfo.partition(":")
    if password.lower() in _DUMMY_PASSWORDS and not is_database:
        if not user or VARIABLE.search(user):
            return userinfo
        return f"${{TOKEN}}{colon}{password}" if placeholders else ""
    if not password or VARIABLE.search(password):
        return userinfo
    return f"{user}:${{PASSWORD}}" if placeholders else user


def _redact_query(address: str, *, placeholders: bool) -> str:
    if not (mark := re.search("[?;#]", address)):
        return address
    kept, is_signed = [], False
    for parameter in address[mark.end() :].split("&"):
        secret = next((one for one in _PARAMETER.finditer(parameter) if _SECRET_NAME.search(one["name"].lower())), None)
        value = parameter[secret.end() :] if secret else ""
        if not (secret and value) or VARIABLE.search(value):
            kept.append(parameter)
        elif placeholders:
            kept.append(f"{parameter[: secret.end()]}${{{re.sub('[^A-Z]+', '_', secret['name'].upper())}}}")
        else:
            is_signed |= bool(_SIGNATURE_NAME.fullmatch(secret["name"].lower()))
            kept += filter(None, [parameter[: secret.start()]])
    if is_signed:
        kept = [parameter for parameter in kept if not _SIGNED_TERMS.fullmatch(parameter.partition("=")[0].lower())]
    return address[: mark.end() if kept else mark.start()] + "&".join(kept)
