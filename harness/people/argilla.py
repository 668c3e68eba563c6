"""Push a study to Argilla 2.8 and pull its votes. Both are safe to repeat."""

import html
import os
import secrets
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.errors import HarnessError, InputError, brief, listing
from harness.core.extras import require
from harness.core.records import CONTEXT
from harness.core.text import tidy
from harness.people.annotators import Outcome, annotator_name, listed_names
from harness.people.questions import question_of
from harness.store.studies import CurrentVotes, Study, Unit, Vote, author
from harness.store.votes import open_study

_QUESTION = "answer"


class ArgillaError(HarnessError):
    """It carries the passwords of the accounts that were made before the failure, since they are stored nowhere."""

    def __init__(self, message: str, accounts: dict[str, str]) -> None:
        super().__init__(message)
        self.accounts = accounts
        if accounts:
            self.add_note(f"The accounts that were made, with their passwords: {accounts}")


@public
def push(
    study: str | None = None,
    *,
    annotators: str | Sequence[str] = "",
    url: str | None = None,
    argilla_workspace: str = "nc-harness",
    workspace: str | Path | None = None,
) -> Outcome:
    """Send a study to an Argilla server. The new accounts' passwords are under `accounts`, and are stored nowhere."""
    with open_study(workspace, study) as (ballots, found):
        names, own = listed_names(annotators), ballots.own_units(found)
    if authors := [name for name in names if author(name) in own]:
        raise InputError(
            f"{listing(authors)} wrote texts of this study, and Argilla shows everyone every item. "
            "`harness annotate serve` keeps their own texts from them"
        )
    accounts: dict[str, str] = {}
    with _connected(url, accounts) as (rg, client):
        room = client.workspaces(argilla_workspace) or rg.Workspace(name=argilla_workspace, client=client).create()
        dataset = client.datasets(_name(found), workspace=room)
        if dataset is None:
            dataset = rg.Dataset(_name(found), workspace=room, settings=_settings(rg, client, found), client=client)
            dataset.create()
        present = {record.id for record in dataset.records(with_responses=False, with_suggestions=False)}
        new = [unit for unit in found.units if unit.id not in present]
        if new:  # An upsert would keep old votes under whatever text came, so nothing is sent twice.
            dataset.records.log([rg.Record(id=unit.id, fields=_fields(found, unit)) for unit in new])
        members = {user.username for user in room.users}
        for name in names:
            if (user := client.users(name)) is None:
                password = secrets.token_urlsafe(12)
                user = rg.User(username=name, password=password, role="annotator", client=client).create()
                accounts[name] = password
            if name not in members:
                user.add_to_workspace(room)
        link = f"{client.api_url}/dataset/{dataset.id}/annotation-mode"
    counts = {"added": len(new), "known": len(present)}
    return Outcome(study=found.id, dataset=_name(found), link=link, **counts, accounts=accounts)


@public
def pull(
    study: str | None = None,
    *,
    url: str | None = None,
    argilla_workspace: str = "nc-harness",
    workspace: str | Path | None = None,
) -> Outcome:
    """Fetch the votes that were submitted, changed or discarded in Argilla. A deleted record or account loses none."""

    def decide(current: CurrentVotes) -> Iterator[Vote]:
        for (unit, name), answer in responses.items():
            old = current.of(name).get(unit)
            live = old if old and old.action == "vote" else None
            if live and live.source != "argilla":
                continue
            if answer and (not live or live.answer != answer):
                yield Vote(unit, name, answer, "argilla")
            elif live and not answer:
                yield Vote(unit, name, "", "argilla", "undo")

    with open_study(workspace, study) as (ballots, found):
        responses = _responses(found, url, argilla_workspace)
        rows = ballots.cast(found, decide)
        added = [vote for vote in rows if vote.action == "vote"]
        known, surplus = sum(map(bool, responses.values())) - len(added), ballots.surplus_among(found, added)
    return Outcome(study=found.id, added=len(added), known=known, withdrawn=len(rows) - len(added), surplus=surplus)


def _responses(study: Study, url: str | None, space: str) -> dict[tuple[str, str], str]:
    """By unit and annotator. The answer is empty for a draft or a discarded response."""
    with _connected(url, {}) as (_, client):
        dataset = client.workspaces(space) and client.datasets(_name(study), workspace=space)
        if not dataset:
            raise InputError(f"{_name(study)} is not in Argilla's workspace {space}: push the study first")
        names, found = {user.id: annotator_name(user.username) for user in client.users}, {}
        for record in dataset.records(batch_size=500, with_responses=True, with_suggestions=False):
            for response in record.responses if record.id in study.by_id else ():
                if response.question_name == _QUESTION and response.user_id in names:
                    answer = tidy(str(response.value)) if response.status == "submitted" else ""
                    found[record.id, names[response.user_id]] = answer
        return found


@contextmanager
def _connected(url: str | None, accounts: dict[str, str]) -> Iterator[tuple[Any, Any]]:
    """The SDK and its client. Their errors become ours, without the key, and with the accounts that were made."""
    require("argilla", "a study on Argilla")
    url, key = (url or os.environ.get("ARGILLA_API_URL", "")).rstrip("/"), os.environ.get("ARGILLA_API_KEY", "").strip()
    if not url or not key:
        raise InputError("set ARGILLA_API_URL (or --url) and ARGILLA_API_KEY; docs/people.md has the steps")
    import argilla

    try:
        # The SDK warns where it returns None, and may log to stdout, which --json needs for itself.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
            yield argilla, argilla.Argilla(api_url=url, api_key=key, retries=1)
    except HarnessError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {brief(error)}".replace(key, "[key]")
        raise ArgillaError(f"Argilla at {url.rpartition('@')[2]}: {cause}", accounts) from None


def _name(study: Study) -> str:
    """The data set's name comes from content, as its records' ids do, so neither names a model."""
    return f"compounds-{study.id}"


def _fields(study: Study, unit: Unit) -> dict[str, str]:
    """Argilla renders even plain fields as HTML."""
    return {name: html.escape(text, quote=False) for name, text in question_of(study).texts(unit).items() if text}


def _settings(rg: Any, client: Any, study: Study) -> Any:
    asked = question_of(study)
    if asked.options:
        question = rg.LabelQuestion(_QUESTION, asked.labels(study.language), title=study.question, client=client)
    else:
        question = rg.TextQuestion(_QUESTION, title=study.question, client=client)
    titles = asked.titles(study.language).items()
    return rg.Settings(
        fields=[
            rg.TextField(name, title=title, use_markdown=False, required=name != CONTEXT, client=client)
            for name, title in titles
        ],
        questions=[question],
        guidelines=study.guidelines,
        distribution=rg.TaskDistribution(min_submitted=study.votes),
    )
