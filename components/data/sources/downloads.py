"""Download a file from an http, https or s3 address. The clients are imported only then."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import VARIABLE, redact_address, split_address
from seqarena.components.base.s3 import s3_filesystem
from seqarena.components.data.sources.addresses import fill_variables, has_host
from seqarena.components.data.tables.limits import check_size

_SCHEMES = ("http", "https", "s3")
_EXTENSION = re.compile(r"(\.[a-zA-Z0-9]{1,8}){1,2}$")
_CHUNK = 2**20
_TIMEOUT_SECONDS = 60


def file_name(address: str) -> str:
    """The last part of an address's path, in which a variable stands as its name."""
    written = redact_address(address)
    path = re.split("[?#]", split_address(written).rest or written, maxsplit=1)[0]
    return PurePosixPath(VARIABLE.sub(r"\1", unquote(path))).name.replace("\0", "")


def check_address(address: str, shown: str) -> None:
    """Refuse an address that cannot be downloaded. Messages call it `shown`."""
    if not has_host(address, _SCHEMES):
        raise InputError(f"Cannot fetch {shown}: it is not a valid http, https or s3 address.")
    scheme, userinfo, _, _ = split_address(address)
    if scheme == "s3" and userinfo:
        raise InputError(f"{shown} cannot hold keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")


def download(written: str, folder: Path) -> Path:
    """Download the address `written`, with its variables filled in, into `folder`, and return the file."""
    address, shown = fill_variables(written), redact_address(written)
    check_address(address, shown)
    name = file_name(written)
    # A variable's value may be secret, so the copy takes only its extension, which tells the format.
    if written.partition("?")[0].endswith("}") and (extension := _EXTENSION.search(file_name(address))):
        name += extension[0]
    name = name.encode()[-200:].decode(errors="ignore").lstrip(".")  # a file's name has at most 255 bytes
    copy = folder / (name or "download")
    copy.unlink(missing_ok=True)
    try:
        (_from_s3 if urlsplit(address).scheme == "s3" else _from_http)(address, copy, shown)
        if copy.stat().st_size == 0:
            raise InputError(f"{shown} is empty.")
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
    return copy


def _from_http(address: str, copy: Path, shown: str) -> None:
    from http.client import responses

    import requests
    from requests.auth import HTTPBasicAuth

    # Left to itself, requests would not send a token that has no password, and would fail on letters outside Latin-1.
    parts = urlsplit(address)
    user, password = (unquote_to_bytes(part or "") for part in (parts.username, parts.password))
    auth = HTTPBasicAuth(user, password) if user or password else None
    try:
        with requests.get(address, auth=auth, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.ok:  # the server's own words may quote the request
                status = f"{response.status_code} {responses.get(response.status_code, '')}".strip()
                raise InputError(f"Cannot download {shown}: the server said {status}.")
            if (length := response.headers.get("Content-Length", "")).isdecimal():
                check_size(int(length), shown)
            with copy.open("wb") as file:
                for chunk in response.iter_content(_CHUNK):
                    check_size(file.tell() + len(chunk), shown)
                    file.write(chunk)
    except InputError:
        raise
    except (requests.RequestException, ValueError) as error:  # their messages quote the address, or a redirect's
        reasons = {
            requests.exceptions.SSLError: "its certificate is not trusted",
            requests.Timeout: f"there was no answer in {_TIMEOUT_SECONDS} seconds",
            requests.ConnectionError: "the server cannot be reached",
            requests.exceptions.ChunkedEncodingError: "the connection broke before the end",
        }
        reason = next((text for kind, text in reasons.items() if isinstance(error, kind)), type(error).__name__)
        raise InputError(f"Cannot download {shown}: {reason}.") from None


def _from_s3(address: str, copy: Path, shown: str, *, anonymous: bool = False) -> None:
    from botocore.exceptions import BotoCoreError, NoCredentialsError

    bucket, _, key = address.partition("://")[2].partition("/")
    if not all(key.split("/")):
        raise InputError(f"{shown} is not a valid address. An object's is s3://BUCKET/KEY.")
    store = s3_filesystem(anonymous=anonymous)
    try:
        check_size(store.call_s3("head_object", Bucket=bucket, Key=key)["ContentLength"], shown)
        store.get_file(f"{bucket}/{key}", str(copy))
    except NoCredentialsError:  # a public bucket needs none
        _from_s3(address, copy, shown, anonymous=True)
    except FileNotFoundError:
        raise InputError(f"Cannot download {shown}: there is no such object.") from None
    except (OSError, BotoCoreError) as error:  # their messages may quote the bucket and the key
        cause = type(error.__cause__ or error).__name__ if bucket in str(error) else error
        raise InputError(f"Cannot download {shown}. Check the AWS keys, region and endpoint: {cause}.") from None
