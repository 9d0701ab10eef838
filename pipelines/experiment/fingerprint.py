"""Short hashes by which equal settings are recognised again."""

import hashlib
import json
from typing import Any


def fingerprint(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=repr).encode()).hexdigest()[:16]
