"""The `harness` command. command.py says how a function becomes one of its subcommands."""

import gc
import sys
import traceback

import click

from harness.cli import annotate, assess, corpus, data, report, run, show, train, validate, workspace
from harness.cli.command import group, register
from harness.cli.terminal import printable
from harness.core.version import __version__

app = group(
    """Test whether a language model understands noun compounds, such as "olive oil".

    Begin with `harness assess`, which puts five tests to a model and says what follows. `harness run` puts one task to
    a model and scores the answers. The result is called a run, and is stored in a folder called the workspace. If you
    already have a model's answers in a file, use `harness score`. Then read a run with `show`, test it against another
    with `compare`, and write a leaderboard with `report`.

    `harness COMMAND --help` explains each command. The example below needs no key and no model.

    Example:
      harness run --task nci --data starter --model baseline:frequent --metrics rouge_l --name first
      harness show first
      harness compare first baseline:template
      harness report --output site
    """
)


_version = click.version_option(
    __version__, message="nc-harness %(version)s", help="Print the version and exit.", default=False
)
_version(app)
register(app, assess.assess, run.run, run.sweep, run.score, run.rescore, workspace.import_, validate.validate)
register(app, train.train, train.augment, train.vectors, report.compare, report.report, corpus.overlap, corpus.novel)
register(app, workspace.list_, show.show, workspace.export, workspace.rename, workspace.hide, workspace.archive)
register(app, data.data, data.plugins)
app.add_command(annotate.app, name="annotate")


def main() -> None:
    gc.set_threshold(50_000)  # Most objects live as long as the command, so frequent collections find little.
    try:
        app(prog_name="harness")
    except Exception:  # With --debug an error comes this far, and its message may hold a user's text.
        sys.exit(printable(traceback.format_exc().rstrip()))
    finally:
        gc.freeze()  # The interpreter would search them all once more as it exits.
