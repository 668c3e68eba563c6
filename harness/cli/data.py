"""`harness data` and `harness plugins`: what there is to run on."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from harness.cli.command import NO_PAIRS, Output, Pairs
from harness.cli.terminal import part_in_words, shortened, table
from harness.core.errors import InputError, listing

if TYPE_CHECKING:
    from harness.data.manifests import Manifest


_ACTIONS = ("list", "fetch", "audit")
_FIRST_ITEMS, _FIRST_TEXTS = 5, 3


def data(
    words: Sequence[str] = (),
    task: str = "nci",
    predictions: bool = False,
    options: Pairs = NO_PAIRS,
    read: Pairs = NO_PAIRS,
) -> Output:
    """List or download data sets, or check a file of your own.

    For each data set, this shows its licence, its citation and its size. For a file of yours, it shows the first items
    as the harness understands them, so that you can check the file before you use it.

    Examples:
      harness data
      harness data fetch nci
      harness data audit mine.csv --predictions

    Flags:
      words [list|fetch|audit] [NAME|FILE]...: What to do, followed by the data sets or files. The default, list,
        downloads nothing. The word fetch downloads the sets that are missing. The word audit does the same, and also
        takes files of your own. Without a name, every data set is meant.
      --task TASK: The task that your file is meant for. The default is nci.
      --predictions: Read your file as a model's predictions, and not as a data set.
      --set KEY=VALUE: Change a setting of the task, as in scale=1-7. You may repeat this option.
    """
    from harness.data.manifests import manifests

    words = words or ("list",)
    action, names = (words[0], words[1:]) if words[0] in _ACTIONS else ("audit", words)
    known = manifests()
    sets = []
    for name in names or known:
        if name in known:
            sets.append(_describe(known[name], fetch=action != "list"))
        elif action == "audit":
            sets.append(_audit_file(name, task, predictions, options, read))
        else:
            raise InputError(f"unknown data set {name!r}: choose from {', '.join(known)}")
    warnings = [warning for entry in sets for warning in entry.get("warnings", ())]
    return Output({"sets": sets, **({"warnings": warnings} if warnings else {})}, "\n\n".join(map(_text, sets)))


def plugins() -> Output:
    """List the available tasks and the installed plugins.

    A plugin is a task, a model, a metric, a selector, an augmenter or an objective that comes from another package. A
    plugin that fails to load is marked as broken, and the others still work.

    Example:
      harness plugins
    """
    from harness.core.interfaces import AnyTask, Metric, Model
    from harness.core.plugins import find_plugin, installed, shipped_tasks
    from harness.metrics.scorer import Scorer
    from harness.runs.examples import Selector
    from harness.training.augmenters import Augmenter
    from harness.training.objective import Objective

    bases: dict[str, list[type]] = {"task": [AnyTask], "model": [Model], "metric": [Metric, Scorer]}
    bases |= {"selector": [Selector], "augmenter": [Augmenter], "objective": [Objective]}
    found = [("task", name, str(path), "built in") for name, path in shipped_tasks().items()]
    found += [(kind, name, name, point.value) for kind in bases for name, point in installed(kind).items()]
    plugins, broken = [], []
    for kind, name, where, origin in found:
        try:
            find_plugin(kind, where, *bases[kind])
            plugins.append({"kind": kind, "name": name, "from": origin, "state": "ok"})
        except InputError as error:
            plugins.append({"kind": kind, "name": name, "from": origin, "state": "broken"})
            broken.append(str(error))
    text = table([list(plugins[0]), *(list(plugin.values()) for plugin in plugins)])
    return Output({"plugins": plugins, "warnings": broken}, text)


def _describe(manifest: "Manifest", fetch: bool) -> dict[str, Any]:
    from harness.data.compounds import audit, load_compounds

    paths = {split: manifest.fetch(split) if fetch else manifest.find(split) for split in manifest.files}
    described = {key: getattr(manifest, key) for key in ("name", "description", "licence", "citation")}
    described["files"] = {
        split: {**asdict(manifest.files[split]), "path": path and str(path)} for split, path in paths.items()
    }
    described["available"] = all(paths.values())
    if described["available"] and manifest.kind == "compounds":
        described |= audit({split: load_compounds(manifest.name, split).items for split in manifest.files})
    return described


def _audit_file(name: str, task: str, predictions: bool, options: Pairs, read: Pairs) -> dict[str, Any]:
    from harness.data.compounds import audit
    from harness.runs.predictions import preview

    try:
        dataset = preview(name, task, read, options, as_predictions=predictions)
    except InputError as error:
        if task == "nci" and "found no header" in str(error):
            raise InputError(f"{error}. If the file is meant for another task or a probe, give --task") from error
        raise
    texts = "predictions" if predictions else "references"
    first = [
        {"input": item.input, **item.meta, texts: list(item.references), "columns": dict(item.columns)}
        for item in dataset.items[:_FIRST_ITEMS]
    ]
    return {"name": name, **audit({"file": dataset.items}), "first_items": first, "warnings": list(dataset.warnings)}


def _text(entry: dict[str, Any]) -> str:
    lines = []
    if "files" in entry:
        lines += [f"Licence: {entry['licence']}", f"Cite: {entry['citation']}"]
        if not entry["available"]:
            size = sum(file["bytes"] for file in entry["files"].values())
            lines.append(f"Not downloaded ({size / 1000:,.0f} kB): harness data fetch {entry['name']}")
    if (first := entry.get("first_items")) and not ("head" in first[0] and first[0].get("references")):
        lines.append(f"Items: {entry['splits']['file']['compounds']:,}")
    elif splits := entry.get("splits"):
        rows = [[split, *(f"{count:,}" for count in sizes.values())] for split, sizes in splits.items()]
        lines += table([["split", *next(iter(splits.values()))], *rows]).splitlines()
    for leak in entry.get("leaks", ()):
        lines.append(f"Leak, in both {' and '.join(leak['splits'])}: {listing(leak['compounds'])}")
    if first:
        lines += ["", "The first items, as they were understood:", *(line for item in first for line in _item(item))]
    title = f"{entry['name']}: {entry['description']}" if entry.get("description") else entry["name"]
    return "\n".join([title, *(f"  {line}".rstrip() for line in lines)])


def _item(item: dict[str, Any]) -> list[str]:
    lines = [shortened(item["input"])]
    for name, value in [*item.items(), *item["columns"].items()]:
        if name in ("input", "columns") or value in ([], None):
            continue
        values = value if isinstance(value, list | tuple) else [value]
        more = f" and {len(values) - _FIRST_TEXTS:,} more" if len(values) > _FIRST_TEXTS else ""
        lines.append(f"    {name}: {', '.join(shortened(_value(each)) for each in values[:_FIRST_TEXTS])}{more}")
    return lines


def _value(value: Any) -> str:
    """A text is quoted, so that the reader sees where it begins and ends."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return repr(value) if isinstance(value, str) else part_in_words(value)
