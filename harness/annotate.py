"""The commands of `harness annotate` as functions. Each returns what its command prints with --json.

`harness.judge` is that of `annotate judge`. The commands `serve` and `revoke` have none.
"""

from harness.people.annotators import exclude
from harness.people.argilla import pull, push
from harness.people.label_tables import agreement
from harness.people.sheets import export, import_votes
from harness.people.status import status
from harness.people.studies import collect, create

__all__ = ["agreement", "collect", "create", "exclude", "export", "import_votes", "pull", "push", "status"]
