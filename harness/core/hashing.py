"""Identities and seeds that are the same in every process. Stored keys depend on these staying fixed."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*parts: Any, length: int = 16) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def derive_seed(*parts: Any) -> int:
    """A seed of 31 bits, which every server accepts."""
    return int(digest(*parts), 16) % 2**31


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
