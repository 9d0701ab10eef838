"""The API key, and the routes that it guards."""

import hashlib
import hmac

API_KEY = "SEQARENA_API_KEY"


def key_digest(api_key: str) -> str:
    """The hash against which a replica checks a key. Unlike the key, it may appear in a cluster's records."""
    return hashlib.sha256(f"Bearer {api_key}".encode()).hexdigest()


def holds_key(authorization: bytes, digest: str) -> bool:
    return hmac.compare_digest(hashlib.sha256(authorization).hexdigest(), digest)


def needs_key(path: str) -> bool:
    return path.startswith(("/v1", "/metrics"))
