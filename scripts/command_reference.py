"""Write docs/commands.md from the command line itself: python scripts/command_reference.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.cli.main import app

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
INTRODUCTION = """# Commands

<!-- scripts/command_reference.py writes this page. Edit the help texts in harness/cli/, and run it again. -->

This page lists every command with its options and an example. It holds the same text that `harness COMMAND --help`
prints. If you are new to the harness, start with [the guide](guide.md).

A command prints its result to standard output, and its progress, warnings and errors to standard error. With `--json`,
the result is one JSON object. If the command fails, that object has the key `error`.

The exit code tells a script how the command ended.

| Exit code | Meaning |
|---|---|
| 0 | The command finished all its work. |
| 1 | The command failed, or its result is incomplete. Finished work is stored, so repeating the command resumes it. |
| 2 | An option, a name or a file was wrong. The error message says which. |

The commands read these environment variables.

- `HARNESS_WORKSPACE` is the folder that stores your runs, answers and votes. The default is `./runs`. Keep this folder,
  since what it holds cannot be computed again.
- `HARNESS_CACHE` is the folder for downloads and computed vectors. The default is your system's cache folder.
- `HARNESS_DATA` is a folder with copies of data sets' files, each as `SET/FILE`. A copy is used in place of a download.
- `OPENAI_API_KEY` and `OPENAI_BASE_URL` are the key and the server's address for models named `gpt-*` or `openai:NAME`.
  Every other [provider](models.md#providers) has a variable of its own for its key.
- `ARGILLA_API_KEY` and `ARGILLA_API_URL` are the key and the server's address for `harness annotate push` and `pull`.
"""


def sections(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=110, **command.context_settings)
    yield f"## {context.command_path}\n\n```\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from sections(child, child_name, context)


def reference() -> str:
    return "\n".join([INTRODUCTION, *sections(app, "harness")])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
