"""What every command shares: --json, --debug and exit codes, the options that recur, and text for a terminal.

`harness --help` loads this file, so it imports nothing heavy at its top.
"""

import functools
import inspect
import json
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from harness.core.errors import HarnessError, brief
from harness.core.money import RECEIPTS, Cost, Forecast
from harness.core.options import parse_pairs
from harness.core.progress import FILE_LOG, clear_display
from harness.core.records import ISOMORPHIC, NONISOMORPHIC
from harness.core.text import visible

if TYPE_CHECKING:
    from harness.report.parts import Cell, ReportTable
    from harness.runs.result import Result


SPENT = "Spent by this command:"

_SHARED: dict[str, Any] = {
    "as_json": Annotated[bool, typer.Option("--json", help="Print the result as one JSON object, for use in scripts.")],
    "debug": Annotated[bool, typer.Option("--debug", help="Show the Python traceback if the command fails.")],
}


def set_option(sentences: str) -> Any:
    """The option --set, with a command's own help."""
    return typer.Option("--set", metavar="KEY=VALUE", help=f"{sentences} You may repeat this option.")


TaskName = Annotated[
    str,
    typer.Option(
        "--task",
        metavar="TASK",
        help="The task, such as nci (paraphrasing familiar compounds) or ncc (paraphrasing novel ones). `harness "
        "plugins` lists them all. You can also give a task's .py file.",
    ),
]
Split = Annotated[
    str, typer.Option(metavar="NAME", help="The part of the data set to use: train, dev or test. The default is test.")
]
Data = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE",
        help="The items to use. Give the name of a data set, such as starter, or a file of your own. The default "
        "is the task's own data set.",
    ),
]
Metrics = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="The metrics to compute, with commas between them. The default is the task's, which for paraphrases "
        "are meaning, meteor, rouge_l and bertscore. You can also give exact_match, macro_f1, semeval_isomorphic and "
        "semeval_nonisomorphic (after the paper of SemEval-2013 Task 4), evaluate:NAME for a metric of the evaluate "
        "library, a .py file, or none.",
    ),
]
Name = Annotated[
    str | None,
    typer.Option(
        "--name",
        metavar="NAME",
        help="A name for the run. Reports show it, and other commands accept it in place of the run's id.",
    ),
]
Verify = Annotated[
    bool,
    typer.Option(
        "--verify",
        help="Check the scores. A stored score is computed again from its texts, and a sample of the values is "
        "compared with the libraries that define the metrics.",
    ),
]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        help="Replace whatever is in the way. By default, a file is replaced only if the harness wrote it and nobody "
        "has changed it since.",
    ),
]
Anonymise = Annotated[
    bool,
    typer.Option(
        "--anonymise/--no-anonymise",
        help="By default, the result is fit to publish: it has no person's name or id, no local path and no private "
        "address. --no-anonymise keeps such details, for yourself or a co-author.",
    ),
]
Set = Annotated[
    list[str] | None, set_option("Change a setting of the model, the task or a metric, as in temperature=0.")
]
WorkspaceDir = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="The folder that stores your runs, answers and votes. The default is $HARNESS_WORKSPACE if that is "
        "set, and ./runs otherwise.",
    ),
]
RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="The run. Give its name, its id, or the start of its id, as `harness list` shows them."
    ),
]
BaseUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="The address of a server with an OpenAI-compatible API, such as http://127.0.0.1:8080/v1."
    ),
]
JudgeName = Annotated[
    str | None,
    typer.Option(
        "--judge",
        metavar="MODEL",
        help="Have a model say yes or no to each paraphrase. Give local for the free judge that runs on this "
        "computer, or any model that `harness run` takes. Several models with commas between them vote as a "
        "panel. Change a judge's settings with --set judge.KEY=VALUE.",
    ),
]
MaxCost = Annotated[
    str | None,
    typer.Option(
        metavar="USD|none",
        help="Stop before this command could spend more than this many US dollars. Every answer so far is kept. The "
        "default is 20, and none means no cap.",
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed for every random choice. The default is 0.")]
Read = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="[FILE.]KEY=VALUE",
        help="Say how to read a file of yours, as in encoding=gbk or column=answer. The keys are column, "
        "compound, header, sheet, encoding, decimal, lists and where. To address only one of several files, "
        "write data.KEY or predictions.KEY. You may repeat this option.",
    ),
]
CorpusOptions = Annotated[
    list[str] | None, set_option("Change a setting of the corpus, as in field=body if its text is in the field body.")
]
JudgeUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The address of the judge's server, which has an OpenAI-compatible API."),
]
Concurrency = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="How many requests go to the judge's API at once. The default is 8."),
]


@dataclass(frozen=True)
class Output:
    """A command's result, for programs and for people. Its `warnings` and `error` go to stderr."""

    data: dict[str, Any]
    text: str
    exit_code: int = 0
    then: Callable[[], None] | None = None
    """Work that goes on after the result has been printed, such as serving a page."""


def register(app: typer.Typer, name: str, command: Callable[..., Output]) -> None:
    """Add a command, with the options --json and --debug. Its docstring is its help."""

    @functools.wraps(command)
    def wrapper(*, as_json: bool, debug: bool, **arguments: Any) -> None:
        output = _run(functools.partial(command, **arguments), as_json, debug)
        if output.then:
            output.then()
        raise typer.Exit(output.exit_code)

    keyword = inspect.Parameter.KEYWORD_ONLY
    shared = [inspect.Parameter(key, keyword, default=False, annotation=kind) for key, kind in _SHARED.items()]
    parameters = [*inspect.signature(command).parameters.values(), *shared]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {**command.__annotations__, **_SHARED}
    app.command(name, cls=_Command, **_help(command.__doc__ or ""))(wrapper)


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


def group(description: str) -> typer.Typer:
    return typer.Typer(
        cls=_Group,
        **_help(description),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )


def _help(text: str) -> dict[str, Any]:
    """The parts of a help text. Its first line stands in lists of commands, and its examples follow the options."""
    description, heading, examples = inspect.cleandoc(text).partition("\n\nExample")
    # Typer keeps the lines of a paragraph as they are if it starts with a backspace.
    return {
        "help": description,
        "short_help": description.splitlines()[0],
        "epilog": f"\b\n{heading.strip()}{examples}",
    }


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of a flag that takes one value and was given several. No value is printed, as a URL may hold a key."""
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(given).items():
            if count > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                _tell(f"warning: {flag.opts[0]} was given {count} times, and the last value is taken")
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(each.metavar) for each in self.params if each.param_type_name == "argument")]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Show each parameter's own sentences, without the bracketed defaults and ranges that Typer would add."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        parameters: list[Any] = self.get_params(ctx)
        for each in parameters:
            is_option = each.param_type_name == "option"
            name = each.get_help_record(ctx)[0] if is_option else each.metavar
            required = " This option is required." if is_option and each.required else ""
            sections["Options" if is_option else "Arguments"].append((name, f"{each.help}{required}"))
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class _Group(TyperGroup):
    """Typer's own errors repeat what was typed, which must be shown as text like everything else."""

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
    except typer.TyperException as error:
        error.message = visible(error.message)
        raise


def parse_read(given: list[str] | None) -> dict[str, str]:
    return parse_pairs(given or (), "--read")


def printable(text: str) -> str:
    """The text with every character spelled out that could steer the terminal, or that its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def one_line(text: str) -> str:
    return " ".join(text.split())


def shortened(text: str, longest: int = 100) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def in_words(value: Any) -> str:
    """A stored value without Python's spelling. A text is quoted only where its white space would be lost."""
    if value is None:
        return "not set"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str):
        return value if value and value == one_line(value) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {part_in_words(part)}" for key, part in value.items()) or "empty"
    if isinstance(value, list | tuple):
        return ", ".join(map(part_in_words, value)) or "empty"
    return str(value)


def part_in_words(value: Any) -> str:
    """A value that stands among others. If it has parts of its own, brackets keep them together."""
    return f"({in_words(value)})" if isinstance(value, Mapping | list | tuple) else in_words(value)


def table(rows: Sequence[Sequence[Any]]) -> str:
    """Columns are as wide as the terminal shows them, where a Chinese character takes two places."""
    from rich.cells import cell_len

    cells = [[printable(one_line(cell if isinstance(cell, str) else in_words(cell))) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = [[cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells]
    return "\n".join("  ".join(row).rstrip() for row in padded)


def plain_table(source: "ReportTable") -> str:
    """One of the report's tables, followed by the sentences that explain its columns and by its notes."""
    rows = [list(map(_cell_text, row)) for row in source.rows]
    explained = [f"{heading}: {sentence}" for heading, sentence in source.explained.items()]
    return "\n".join([source.caption, *source.warnings, table([source.header, *rows]), *explained, *source.notes])


def _cell_text(cell: "Cell") -> str:
    remarks = "; ".join(remark for remark in (cell.note, cell.warning) if remark)
    return f"{cell.text}{cell.symbol} {cell.interval}" + (f" ({remarks})" if remarks else "")


def score_title(name: str) -> str:
    """A score's name, with the mark that a score has if it only follows a paper's description."""
    return f"{name} (after the paper)" if name in (ISOMORPHIC, NONISOMORPHIC) else name


def interval(value: float, low: float, high: float, items: int, digits: int = 2) -> str:
    """A figure with its interval. One item alone gives no interval."""
    return f"{value:.{digits}f}" + ("" if items == 1 else f" [{low:.{digits}f}, {high:.{digits}f}]")


def with_sd(mean: float, sd: float | None, digits: int = 2) -> str:
    return f"{mean:.{digits}f}" + ("" if sd is None else f" (SD {sd:.{digits}f})")


def describe_forecast(forecast: Forecast) -> str:
    lines = [f"Cost: {forecast}.", *price_lines(forecast.likely)]
    lines += [f"The likely figure assumes that {assumption}." for assumption in forecast.assumptions]
    return "\n".join([*lines, *_how_to_price(forecast.likely)])


def describe_cost(result: "Result") -> str:
    """The lines on a run's cost. There are none if no model was asked, as for a file of predictions."""
    answers, verdicts, spent = result.cost if result.replies else None, result.judge_cost, result.extras.spent
    parts = [f"{cost} for {what}" for cost, what in ((answers, "the answers"), (verdicts, "the verdicts")) if cost]
    if not parts:
        return f"{SPENT} {spent}." if spent and (spent.known or spent.in_doubt) else ""
    whole = (answers or Cost()) + (verdicts or Cost())
    now = f" {SPENT} {spent}." if spent and (whole.known or spent.in_doubt) else ""
    lines = [f"Cost: {', and '.join(parts)}.{now}", *price_lines(whole)]
    if result.price and result.price.cache_write is None and any(r.cache_write_tokens for r in result.replies.values()):
        return "\n".join([*lines, "The server wrote to its cache. To price that, add --set price.cache_write=USD."])
    return "\n".join([*lines, *(() if result.tokens.unreported else _how_to_price(whole))])


def with_judge(cost: Cost | None, judge_cost: Cost | None) -> str:
    """The cost of a run's answers and of its judge, short enough for a table's cell."""
    return str(cost or "-") + (f", judge {judge_cost}" if judge_cost and judge_cost.usd != 0 else "")


def price_lines(cost: Cost) -> list[str]:
    return [f"Prices: {label}." for label in cost.prices]


def _how_to_price(cost: Cost) -> list[str]:
    from harness.models.budget import HOW_TO_SET

    hint = f"To give a model's price for a million tokens, add {HOW_TO_SET}."
    return [f"{hint} For a judge, set judge.price.input and judge.price.output."] if cost.unpriced else []
