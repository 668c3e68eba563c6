from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli.common import Output
from harness.cli.terminal import table
from harness.core.errors import InputError, listing

if TYPE_CHECKING:
    from harness.data.manifests import Manifest

_ACTIONS = ("list", "fetch", "audit")


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[list|fetch|audit] [NAME|FILE]...",
            help="list (the default) downloads nothing. fetch and audit download what is missing.",
        ),
    ] = None,
) -> Output:
    """List, fetch and audit the data sets. Shows sizes, duplicates, leaks, licence and citation."""
    from harness.data.compounds import audit
    from harness.data.manifests import manifests

    words = words or ["list"]
    action, names = (words[0], words[1:]) if words[0] in _ACTIONS else ("audit", words)
    known = manifests()
    sets = []
    for name in names or known:
        if name in known:
            sets.append(_describe(known[name], fetch=action != "list"))
        elif action == "audit":
            sets.append({"name": name, **audit(name)})
        else:
            raise InputError(f"unknown data set {name!r}: choose from {', '.join(known)}")
    return Output({"sets": sets}, "\n\n".join(map(_text, sets)))


def _describe(manifest: "Manifest", fetch: bool) -> dict[str, Any]:
    from harness.data.compounds import audit

    paths = {split: manifest.fetch(split) if fetch else manifest.find(split) for split in manifest.files}
    described = {key: getattr(manifest, key) for key in ("name", "description", "licence", "citation")}
    described["files"] = {
        split: {**asdict(manifest.files[split]), "path": path and str(path)} for split, path in paths.items()
    }
    described["available"] = all(paths.values())
    return described | (audit(manifest) if described["available"] and manifest.kind == "compounds" else {})


def _text(entry: dict[str, Any]) -> str:
    lines = []
    if "files" in entry:
        lines += [f"Licence: {entry['licence']}", f"Cite: {entry['citation']}"]
        if not entry["available"]:
            size = sum(file["bytes"] for file in entry["files"].values())
            lines.append(f"Not downloaded ({size / 1000:,.0f} kB): harness data fetch {entry['name']}")
    if splits := entry.get("splits"):
        rows = [[split, *(f"{count:,}" for count in sizes.values())] for split, sizes in splits.items()]
        lines += table([["split", *next(iter(splits.values()))], *rows]).splitlines()
    for leak in entry.get("leaks", ()):
        lines.append(f"Leak, in both {' and '.join(leak['splits'])}: {listing(leak['compounds'])}")
    title = ": ".join(filter(None, [entry["name"], entry.get("description")]))
    return "\n  ".join([title, *lines])
