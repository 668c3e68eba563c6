"""The subcommands of `harness annotate`."""

from harness.cli.annotate import files, judge, serve, status, study
from harness.cli.annotate import files as argilla
from harness.cli.common import group, register

app = group(
    """Have people, or a model, judge the outputs of runs.

    A study is a sample of outputs that people vote on. Create one, collect the votes, and then read its status. People
    can vote on the built-in page (serve), in a spreadsheet (export and import), or in Argilla (push and pull).

    Example:
      harness annotate create mine theirs --name pilot
      harness annotate serve pilot --annotators ann,bob,cy
      harness annotate status pilot
    """
)
register(app, "create", study.create)
register(app, "serve", serve.command)
register(app, "push", argilla.push)
register(app, "pull", argilla.pull)
register(app, "export", files.export)
register(app, "import", files.import_)
register(app, "status", status.status)
register(app, "exclude", study.exclude)
register(app, "revoke", serve.revoke)
register(app, "collect", study.collect)
register(app, "judge", judge.command)
register(app, "agreement", status.agreement)
