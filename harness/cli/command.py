"""How a function becomes a command, and what all commands share: recurring flags, --json, --debug and exit codes.

A command's parameters are its flags, with their types and defaults, and its docstring is its help. The docstring ends
with "Flags:", where each flag is explained as in `SHARED_FLAGS`. A flag that it leaves out is explained there.

`harness --help` loads all of cli/, so no file there imports anything heavy at its top.
"""

import functools
import inspect
import json
import logging
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType, NoneType
from typing import Annotated, Any, get_args, get_origin

import click

from harness.cli.terminal import SPENT, printable
from harness.core.errors import HarnessError, brief
from harness.core.money import RECEIPTS
from harness.core.options import parse_pairs
from harness.core.progress import FILE_LOG, clear_display
from harness.core.text import one_line, visible

SHARED_FLAGS = """
  --task TASK: The task, such as nci (paraphrasing familiar compounds) or ncc (paraphrasing novel ones). `harness
    plugins` lists them all. You can also give a task's .py file or folder.
  --data NAME|FILE: The items to use. Give the name of a data set, such as starter, or a file of your own. The default
    is the task's own data set.
  --split NAME: The part of the data set to use: train, dev or test. The default is test.
  --seed N: The seed for every random choice. The default is 0.
  --metrics A,B: The metrics to compute, with commas between them. The default is the task's, which for paraphrases are
    meaning, meteor, rouge_l and bertscore. You can also give exact_match, macro_f1, semeval_isomorphic and
    semeval_nonisomorphic (after the paper of SemEval-2013 Task 4), evaluate:NAME for a metric of the evaluate library,
    a .py file, or none.
  --name NAME: A name for the run. Reports show it, and other commands accept it in place of the run's id.
  run RUN: The run. Give its name, its id, or the start of its id, as `harness list` shows them.
  --read [FILE.]KEY=VALUE: Say how to read a file of yours, as in encoding=gbk or column=answer. The keys are column,
    compound, header, sheet, encoding, decimal, lists and where. To address only one of several files, write data.KEY or
    predictions.KEY. You may repeat this option.
  --verify: Check the scores. A stored score is computed again from its texts, and a sample of the values is compared
    with the libraries that define the metrics.
  --dry-run: Show the number of requests and their likely cost, without sending anything.
  --max-cost USD|none: Stop before this command could spend more than this many US dollars. Every answer so far is kept.
    The default is 20, and none means no cap.
  --workspace DIR: The folder that stores your runs, answers and votes. The default is $HARNESS_WORKSPACE if that is
    set, and ./runs otherwise.
  --overwrite: Replace whatever is in the way. By default, a file is replaced only if the harness wrote it and nobody
    has changed it since.
  --anonymise/--no-anonymise: By default, the result is fit to publish: it has no person's name or id, no local path and
    no private address. --no-anonymise keeps such details, for yourself or a co-author.
  --judge MODEL: Have a model say yes or no to each paraphrase. Give local for the free judge that runs on this
    computer, or any model that `harness run` takes. Several models with commas between them vote as a panel. Change a
    judge's settings with --set judge.KEY=VALUE.
  --base-url URL: The address of the judge's server, which has an OpenAI-compatible API.
  --concurrency N: How many requests go to the judge's API at once. The default is 8.
  study [STUDY]: The study's name or id. You can leave it out if the workspace has only one study.
  --quota N: How many items each participant from a crowd answers. The study remembers this. It starts as 60 for
    judging, 40 for comparing and 20 for writing.
  --url URL: The address of your Argilla server. The default is $ARGILLA_API_URL.
  --argilla-workspace NAME: The workspace on the Argilla server that holds the study. `harness annotate push` creates it
    if it is missing. The default is nc-harness.
  --corpus NAME|PATH: The corpus to search. Give a file, a folder or a glob pattern of your own, or one of these names:
    c4 (which streams over 300 GB), c4:CONFIG:SPLIT for a part of it, wikitext-103, datasets:NAME for a Hugging Face
    data set, or infini-gram for that service's index of C4.
  --shards N: Search only N of the corpus's shards, which are the pieces that it comes in. They are drawn at random with
    --seed. By default, the whole corpus is searched.
  --workers N: How many processes search at once. The default is one for each processor core.
  --cluster ADDRESS: Search on a Dask cluster instead of this computer. Give the address of its scheduler.
  --json: Print the result as one JSON object, for use in scripts.
  --debug: Show the Python traceback if the command fails.
"""
"""An option stands as it is typed. An argument stands as its parameter's name, followed by the name that help shows."""
_PARAMETERS = {"--set": "options", "--json": "as_json", "--all": "everything", "--format": "form"}
"""The options whose parameter has another name."""
_EVERY_COMMAND_HAS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=bool)
    for name in ("as_json", "debug")
]


class _FiniteRange(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


Count = Annotated[int, click.IntRange(0)]
Positive = Annotated[int, click.IntRange(1)]
Port = Annotated[int, click.IntRange(0, 65535)]
Amount = Annotated[float, _FiniteRange(0)]
Pairs = Mapping[str, str]
"""An option that is repeated with KEY=VALUE."""
NO_PAIRS: Pairs = MappingProxyType({})


@dataclass(frozen=True)
class Output:
    """A command's result, for programs and for people. Its `warnings` and `error` go to stderr."""

    data: dict[str, Any]
    text: str
    exit_code: int = 0
    then: Callable[[], None] | None = None
    """Work that goes on after the result has been printed, such as serving a page."""


def register(app: click.Group, *commands: Callable[..., Output]) -> None:
    for command in commands:
        app.add_command(_Command(command))


@functools.cache
def _flags(text: str) -> dict[str, tuple[str, str, str]]:
    """By the name of its parameter, each flag that the text explains, with its metavar and its sentences."""
    flags = {}
    for name, metavar, sentences in re.findall(r"^  ([^\s:]+) ?(.*?): (.*(?:\n    .*)*)", text, re.MULTILINE):
        parameter = _PARAMETERS.get(name) or name.partition("/")[0].removeprefix("--").replace("-", "_")
        flags[parameter] = name, metavar, one_line(sentences)
    return flags


def _for_click(parameter: inspect.Parameter, name: str, metavar: str, sentences: str) -> click.Parameter:
    kind = parameter.annotation
    if NoneType in get_args(kind):
        kind = get_args(kind)[0]
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[1]
    is_repeated = kind in (Pairs, Sequence[str], list[str])
    about: dict[str, Any] = {"metavar": metavar or None, "required": parameter.default is parameter.empty}
    if not about["required"]:
        about["default"] = None if is_repeated else parameter.default
    about["type"] = str if is_repeated else click.Path(path_type=Path) if kind is Path else kind
    if name.startswith("--"):
        sentences += " This option is required." if about["required"] else ""
        return _Option([name, parameter.name], help=sentences, is_flag=kind is bool, multiple=is_repeated, **about)
    return click.Argument([parameter.name], help=sentences, nargs=-1 if is_repeated else 1, **about)


def _run(command: Callable[[], Output], as_json: bool, debug: bool) -> Output:
    """Run a command, and print its result or its failure."""
    token = RECEIPTS.set([])
    log = logging.getLogger("harness")
    log.handlers, log.propagate = [messages := _Messages()], False
    log.setLevel(logging.INFO)
    try:
        output = command()
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        output = _failure(error)
    for total in RECEIPTS.get():  # However a command ends, it says what it has spent.
        said = "" if SPENT in output.text else f"\n{SPENT} {total()}."
        output = replace(output, data=output.data | {"spent": total().to_json()}, text=(output.text + said).strip("\n"))
    RECEIPTS.reset(token)
    for warning in output.data.get("warnings", ()):
        if not warning.endswith(tuple(messages.on_files)):
            _tell(f"warning: {warning}")
    if as_json or output.text:
        print(json.dumps(output.data, indent=2) if as_json else printable(output.text), flush=True)
    if "error" in output.data:
        _tell(f"error: {output.data['error']}")
    return output


def _failure(error: BaseException) -> Output:
    if isinstance(error, HarnessError):
        return Output({"error": str(error)}, "", error.exit_code)
    if isinstance(error, KeyboardInterrupt):
        return Output({"error": "interrupted. Finished work is stored: repeat the command to resume."}, "", 1)
    return Output({"error": f"{type(error).__name__}: {brief(error)} (--debug shows where)"}, "", 1)


def _tell(message: str) -> None:
    with suppress(OSError):  # A terminal that has hung up must not stop answers from being stored.
        clear_display()
        print(printable(message), file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.on_files: set[str] = set()
        """The messages about the user's files that have been printed, so that none is printed twice."""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.on_files:
            _tell(("warning: " if record.levelno >= logging.WARNING else "") + message)
        if record.name == FILE_LOG:
            self.on_files.add(message)


def group(description: str) -> click.Group:
    settings = {"help_option_names": ["--help", "-h"], "max_content_width": 110}
    return _Group(context_settings=settings, **_help(description))


def _help(text: str) -> dict[str, Any]:
    """The parts of a help text. Its first line stands in lists of commands, and its examples follow the options."""
    description, heading, examples = inspect.cleandoc(text).partition("\n\nExample")
    # Click keeps the lines of a paragraph as they are if it starts with a backspace.
    return {
        "help": description,
        "short_help": description.splitlines()[0],
        "epilog": f"\b\n{heading.strip()}{examples}",
    }


class _Option(click.Option):
    def get_help_extra(self, ctx: Any) -> Any:
        """An option's own sentences stand without the bracketed defaults and ranges that Click would add."""
        return {}


class _Command(click.Command):
    """A function as the command of its name, less any underscore at its end."""

    def __init__(self, function: Callable[..., Output]) -> None:
        description, _, own_flags = inspect.cleandoc(function.__doc__ or "").partition("\n\nFlags:")
        self.function, flags = function, _flags(SHARED_FLAGS) | _flags(own_flags)
        parameters = [*inspect.signature(function).parameters.values(), *_EVERY_COMMAND_HAS]
        params = [_for_click(each, *flags[each.name]) for each in parameters]
        super().__init__(function.__name__.removesuffix("_"), callback=function, params=params, **_help(description))

    def invoke(self, ctx: Any) -> None:
        as_json, debug = ctx.params["as_json"], ctx.params["debug"]
        try:
            output = _run(lambda: self._call(ctx.params), as_json, debug)
            if output.then:
                output.then()
        except KeyboardInterrupt:
            sys.exit(130)
        sys.exit(output.exit_code)

    def _call(self, given: dict[str, Any]) -> Output:
        """Pairs are parsed here, so that a wrong one fails as a command does. A flag left out keeps its default."""
        kept: dict[str, Any] = {}
        for flag in self.params[: -len(_EVERY_COMMAND_HAS)]:
            if (value := given.get(flag.name)) not in (None, ()):
                kept[flag.name] = list(value) if isinstance(value, tuple) else value
            if self.function.__annotations__.get(flag.name) == Pairs:
                kept[flag.name] = parse_pairs(given[flag.name], flag.opts[0])
        return self.function(**kept)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of a flag that takes one value and was given several. No value is printed, as a URL may hold a key."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(given).items():
            if count > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                _tell(f"warning: {flag.opts[0]} was given {count} times, and the last value is taken")
        return super().parse_args(ctx, args)


class _Group(click.Group):
    """Click's own errors repeat what was typed, which must be shown as text like everything else."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _visible_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _visible_errors():
            return super().invoke(ctx)


@contextmanager
def _visible_errors() -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        error.message = visible(error.message)  # type: ignore[misc]
        raise
