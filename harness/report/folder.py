"""The report's folder. Its summary has the checksum of each file, so a copy of the folder can be renewed anywhere."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.hashing import digest, file_sha256
from harness.data.writing import check_outputs, is_ours, write_files

INDEX, SUMMARY = "index.html", "leaderboard.json"


def check_folder(output: Path, overwrite: bool) -> None:
    """Refuse someone else's page before the work of building ours."""
    if output.exists() and not output.is_dir():
        raise InputError(f"--output {output}: this is a file, and the report needs a folder")
    check_outputs([output / INDEX, output / SUMMARY], overwrite, _earlier_files(output).values())


def write_folder(output: Path, files: Mapping[str, str | bytes], summary: Mapping[str, Any], overwrite: bool) -> None:
    """An earlier report's table must not pass for today's, so it goes, unless someone has changed it."""
    contents = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
    summary = {**summary, "sha256": {name: hashlib.sha256(each).hexdigest() for name, each in contents.items()}}
    summary = json.loads(json.dumps(summary))
    contents[SUMMARY] = json.dumps({**summary, "checksum": digest(summary)}, indent=1).encode()
    earlier = _earlier_files(output)
    write_files({output / name: each for name, each in contents.items()}, overwrite, checksums=earlier.values())
    for name in earlier.keys() - contents.keys():
        if is_ours(output / name, [earlier[name]]):
            (output / name).unlink()


def _earlier_files(output: Path) -> dict[str, str]:
    """The checksums of the files that an earlier report wrote here, by name."""
    try:
        summary = json.loads((output / SUMMARY).read_bytes())
        own = {SUMMARY: file_sha256(output / SUMMARY)} if summary.pop("checksum") == digest(summary) else {}
        return {Path(name).name: checksum for name, checksum in summary["sha256"].items()} | own
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
