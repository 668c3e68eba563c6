"""Every command explains itself, and its examples can be typed as they stand."""

import inspect
import re
import shlex

import pytest

from harness.cli.main import app


def commands(command=app, path="harness"):
    found = {path: command}
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{path} {name}")
    return found


COMMANDS = commands()


def help_of(path):
    command = COMMANDS[path]
    return command.get_help(command.context_class(command, None, path, terminal_width=110, **app.context_settings))


def examples(path):
    _, found, lines = re.split(r"(\n  Examples?:\n)", help_of(path))
    assert found
    return [line.strip() for line in lines.splitlines()]


def is_sentence(text):
    return bool(re.fullmatch(r"[A-Z]\S*( \S+){1,}\.", text or ""))


@pytest.mark.parametrize("path", COMMANDS)
def test_every_command_and_every_option_has_a_sentence(path):
    command = COMMANDS[path]
    assert is_sentence(command.short_help)
    assert [each.name for each in command.params if not is_sentence(each.help)] == []
    assert not re.search(r"\[(default|required|\d*<?=?x[<>])", help_of(path))


@pytest.mark.parametrize("path", [path for path, command in COMMANDS.items() if not hasattr(command, "commands")])
def test_a_docstring_explains_only_flags_that_its_command_has(path):
    """A misspelt flag would otherwise get the shared sentences without notice."""
    command = COMMANDS[path]
    explained = re.findall(r"^  ([^\s:]+)", inspect.getdoc(command.callback).partition("Flags:")[2], re.MULTILINE)
    assert set(explained) <= {each.opts[0] for each in command.params}


def test_a_default_is_stated_in_words():
    unstated = [
        (path, each.name)
        for path, command in COMMANDS.items()
        for each in command.params
        if not each.required and each.default not in (None, "") and not isinstance(each.default, bool)
        if "default" not in each.help or str(each.default).removesuffix(".0") not in each.help
    ]
    assert unstated == []


@pytest.mark.parametrize("path", COMMANDS)
def test_the_help_ends_with_examples_that_the_command_accepts(path):
    assert examples(path)
    for line in examples(path):
        assert line.startswith(path)
        name = max((each for each in COMMANDS if f"{line} ".startswith(f"{each} ")), key=len)
        context = COMMANDS[name].make_context(name, shlex.split(line.removeprefix(name)), **app.context_settings)
        assert context.args == []


def test_the_first_example_works_from_an_empty_folder(cli):
    *looking, report = examples("harness")
    printed = [cli(*shlex.split(line)[1:]).out for line in looking]
    assert "verdict" in printed[-1]
    assert report.startswith("harness report")
