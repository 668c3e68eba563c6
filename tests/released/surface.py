"""What programs can depend on: the public names with their parameters, and the commands with their flags."""

import dataclasses
import inspect

import harness
from harness.cli.main import app


def parameters(function):
    """Each parameter's name, its kind, and its default as text (None if it is required)."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def members(cls):
    """Each public member of a class, with its parameters if it is a method."""
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    found = dict.fromkeys(fields)
    for name in dir(cls):
        member = getattr(cls, name)
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        if not name.startswith("_") or (name == "__init__" and is_method):
            found[name] = parameters(member) if is_method else None
    return found


def public_names():
    """For a function its parameters, and for a class its members and those that a subclass must define."""
    names = {}
    for name in harness.__all__:
        value = getattr(harness, name)
        if inspect.isclass(value):
            names[name] = {"members": members(value), "abstract": sorted(getattr(value, "__abstractmethods__", ()))}
        else:
            names[name] = {"parameters": parameters(value)} if callable(value) else {}
    return names


def flags(command=None, path="harness"):
    """For each command, how each of its flags and arguments is typed, and its default."""
    command = command or app
    found = {path: {}}
    for each in command.params:
        default = None if each.required else each.default
        described = {"required": each.required, "multiple": each.multiple, "nargs": each.nargs}
        described |= {"takes_value": not getattr(each, "is_flag", False), "default": repr(default)}
        found[path] |= dict.fromkeys(each.opts, described)
    for name, child in getattr(command, "commands", {}).items():
        found |= flags(child, f"{path} {name}")
    return found
