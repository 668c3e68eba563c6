"""Push a study to Argilla 2.8 and pull its votes. Both are safe to repeat."""

import html
import os
import secrets
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from harness.core.errors import HarnessError, InputError, brief
from harness.core.text import tidy
from harness.people.names import annotator_name
from harness.people.questions import question_of
from harness.store.studies import CurrentVotes, Study, Unit, Vote
from harness.store.votes import Ballots

QUESTION = "answer"


class Remote:
    """The data set's name and its record ids come from content, so neither names a model."""

    def __init__(self, study: Study, url: str | None, workspace: str) -> None:
        self.study, self.workspace, self.name = study, workspace, f"compounds-{study.id}"
        self.url = (url or os.environ.get("ARGILLA_API_URL", "")).rstrip("/")
        self._key = os.environ.get("ARGILLA_API_KEY", "").strip()
        if not self.url or not self._key:
            raise InputError("set ARGILLA_API_URL (or --url) and ARGILLA_API_KEY; docs/people.md has the steps")
        try:
            import argilla
        except ImportError as error:
            raise InputError("this needs Argilla's SDK: pip install 'argilla==2.8.*' requests") from error
        self.rg: Any = argilla

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            # The SDK warns where it returns None, and may log to stdout, which --json needs for itself.
            with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
                yield self.rg.Argilla(api_url=self.url, api_key=self._key, retries=1)
        except HarnessError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {brief(error)}".replace(self._key, "[key]")
            raise HarnessError(f"Argilla at {self.url.rpartition('@')[2]}: {cause}") from None

    def push(self, annotators: Sequence[str], announce: Callable[[str, str], None]) -> dict[str, Any]:
        """`announce` gets each new account's password at once: it is stored nowhere."""
        with self._connected() as client:
            space = client.workspaces(self.workspace) or self.rg.Workspace(name=self.workspace, client=client).create()
            dataset = client.datasets(self.name, workspace=space)
            if dataset is None:
                dataset = self.rg.Dataset(self.name, workspace=space, settings=self._settings(client), client=client)
                dataset.create()
            present = {record.id for record in dataset.records(with_responses=False, with_suggestions=False)}
            new = [unit for unit in self.study.units if unit.id not in present]
            if new:  # an upsert would keep old votes under whatever text came, so nothing is sent twice
                dataset.records.log([self.rg.Record(id=unit.id, fields=self._fields(unit)) for unit in new])
            members = {user.username for user in space.users}
            for name in annotators:
                if (user := client.users(name)) is None:
                    password = secrets.token_urlsafe(12)
                    user = self.rg.User(username=name, password=password, role="annotator", client=client).create()
                    announce(name, password)
                if name not in members:
                    user.add_to_workspace(space)
            link = f"{self.url}/dataset/{dataset.id}/annotation-mode"
        return {"study": self.study.id, "dataset": self.name, "link": link, "added": len(new), "known": len(present)}

    def _fields(self, unit: Unit) -> dict[str, str]:
        """Argilla renders even plain fields as HTML."""
        texts = question_of(self.study).texts(unit)
        return {name: html.escape(text, quote=False) for name, text in texts.items() if text}

    def _settings(self, client: Any) -> Any:
        rg, study, asked = self.rg, self.study, question_of(self.study)
        if asked.options:
            question = rg.LabelQuestion(QUESTION, asked.labels(study.language), title=study.question, client=client)
        else:
            question = rg.TextQuestion(QUESTION, title=study.question, client=client)
        titles = asked.titles(study.language)
        return rg.Settings(
            fields=[rg.TextField(name, title=titles[name], use_markdown=False, client=client) for name in asked.fields],
            questions=[question],
            guidelines=study.guidelines,
            distribution=rg.TaskDistribution(min_submitted=study.votes),
        )

    def responses(self) -> dict[tuple[str, str], str | None]:
        """By (unit, annotator): a submitted answer, or None for a draft or a discarded one."""
        with self._connected() as client:
            dataset = client.workspaces(self.workspace) and client.datasets(self.name, workspace=self.workspace)
            if not dataset:
                raise InputError(f"{self.name} is not in Argilla's workspace {self.workspace}: push the study first")
            names = {user.id: annotator_name(user.username) for user in client.users}
            found = {}
            for record in dataset.records(batch_size=500, with_responses=True, with_suggestions=False):
                for response in record.responses if record.id in self.study.by_id else ():
                    if response.question_name == QUESTION and response.user_id in names:
                        answer = tidy(str(response.value)) if response.status == "submitted" else ""
                        found[record.id, names[response.user_id]] = answer or None
            return found

    def pull(self, ballots: Ballots) -> dict[str, Any]:
        """A vote that was changed or discarded there changes here. A deleted record or account loses none."""
        responses = self.responses()

        def decide(standing: CurrentVotes) -> Iterator[Vote]:
            for (unit, name), answer in responses.items():
                old = standing.of(name).get(unit)
                live = old if old and old.action == "vote" else None
                if live and live.source != "argilla":
                    continue
                if answer and (not live or live.answer != answer):
                    yield Vote(unit, name, answer, "argilla")
                elif live and not answer:
                    yield Vote(unit, name, "", "argilla", "undo")

        rows = ballots.cast(self.study, decide)
        added = [vote for vote in rows if vote.action == "vote"]
        return {
            "study": self.study.id,
            "added": len(added),
            "known": sum(map(bool, responses.values())) - len(added),
            "withdrawn": len(rows) - len(added),
            "surplus": ballots.surplus_among(self.study, added),
        }
