"""The boundary of what is published. A report and an archive read the store only through it.

Everything here lists what may pass. A table, a column, a note or a model's setting that is not listed stays private.
Ids, figures and the texts under study pass as they are. Names and messages lose their paths and addresses, and
people get pseudonyms.
"""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from harness.core.errors import UNREADABLE
from harness.core.records import LIMIT_FIELDS, AboutScore, digest
from harness.core.runs import Run, spec_from_stored
from harness.core.secrets import Redactor, masked, secrets_in, withheld
from harness.core.signatures import Signature
from harness.core.text import HAN
from harness.models.budget import price_of_run
from harness.models.names import PROVIDERS, SAME_MACHINE, is_this_computer, provider_at
from harness.overlap.scan import Scope
from harness.runs.rescoring import NOT_IMPORTED, is_code
from harness.store.database import Database
from harness.store.migrations import schema
from harness.store.studies import Study, person
from harness.store.votes import MODEL_SOURCE, Ballots, Participant, Participants
from harness.store.workspace import Workspace

_TABLES = {
    "items": "id, input, refs, meta",
    "datasets": "hash, items",
    "prompts": "id, prompt",
    "open_takes": "family, take",
    "run_items": "run, position, item, wanted",
    "samples": "run, item, position, raw, text, outcome, request, suspect, "
    "CASE WHEN error IS NOT NULL THEN 'the request failed' END AS error",
    "answers": "request, take, prompt, position, text, finish, prompt_tokens, completion_tokens, cached_tokens, "
    "reasoning_tokens, created, identity(model) AS model, decoding(params) AS params, usage(details) AS details, "
    "scrubbed(served_model) AS served_model, scrubbed(fingerprint) AS fingerprint",
    "scores": "run, value, low, high, per_item, aggregator, matches, lower_is_better, counts, texts, "
    "CASE WHEN about IS NOT NULL THEN coalesce(about(about), 'damaged') END AS about, "
    "scrubbed(name) AS name, scrubbed(signature) AS signature, scrubbed(coverage_of) AS coverage_of, "
    "scrubbed(part_of) AS part_of, unless_code(scorer_source) AS scorer_source",
    "records": "run, probe_rows(rows) AS rows",
    "overlaps": "run, counts, scope_key(scope) AS corpus, scope(scope) AS scope",
    "votes": "study, question, unit, input, text, human, action, answer, created, seconds, scrubbed(source) AS source, "
    "CASE WHEN human THEN pseudonym(study, annotator) ELSE scrubbed(annotator) END AS annotator",
}
"""The large tables, as SQL. Runs, studies and their people are rebuilt row by row. Damage must stay visible."""
_SPEC = "task task_version data_hash split items limit prompt shots examples_hash seed samples reader reading \
asked_again answers columns_hash predictions corpora fitted_on"
_NOTES = "language data_note baselines columns beside about cluster examples_dropped seen_in_training missing probe \
limit_seed citation generated_by_others beside_ours cut_replies versions later_versions reader"
_SCRUBBED_NOTES = "data data_files metrics prompt_name example_files training predictions_file unknown corpora price \
judge_costs warnings details shown"
_DESIGN = "kind votes seed units drawn matches language panel stored_version data_language"
_USAGE = "cache_write_tokens tier charge reasoning_bytes"
_IDENTITY = "provider model api revision dtype plugin frames study source"
_DECODING = f"seed random_seed {' '.join(LIMIT_FIELDS)} stop logit_bias choose choices reasoning_effort reasoning \
thinking chat_template_kwargs verbosity service_tier"
"""The settings of a model that may pass with any value. Any other passes only as a truth value or a small number."""
_SMALL = 100_000

_LETTER = rf"[^\W{HAN}]"
"""Chinese has no spaces, so a path or an address may stand right beside one of its characters."""
_STOPS = "。，；：！？、（）“”"
_ROOT = r"(?:file://|~[\w.-]*|\.\.?|[A-Z]:|[a-z]:(?=\\)|\\)?[/\\]"
_FOLDER = rf"""(?:(?!\.[a-z]*,?\s[a-z])[^/\\\n"|:;{_STOPS}])*[^/\\\s"'|:;(\[={_STOPS}][/\\]+"""
"""A folder's name may hold spaces, since a slash shows where it ends. It stops where a file's name has ended."""
_LAST = rf"""[^/\\\s"'|:;,()\[\]{_STOPS}]+[/\\]?"""
_NO_PORT = r"(?!(?<=:)\d+/)"
_ENDING = r"\.(?:py|txt|md|pdf|[ct]sv|jsonl?|xlsx|parquet|toml|gguf|bin|vec|safetensors|gz|zst|bz2|xz)(?![A-Za-z\d_])"
_RELATIVE_FILE = rf"(?<!\w){_NO_PORT}[\w.~+-]+[/\\](?:[\w.~+@-]+[/\\])*[\w.~+@-]+{_ENDING}"
_NOT_IN_A_WORD = rf"(?<!{_LETTER})(?<![/\\.~+@\]}}<-])(?!(?<=\w)[/\\][^A-Za-z])"
"""This keeps the slash in a hub's name, in a fraction and between Chinese words."""
_PATH = rf"{_ROOT}(?![/\\\s])(?:(?:{_FOLDER})+{_LAST}|[\w-]+\.\w+)|{_RELATIVE_FILE}"
_HOME = re.compile(r"(?:.*[/\\](?:home|Users)[/\\]+|~)[^/\\]*")
_REST = rf"""[^\s"'|<>{_STOPS}]*[^\s"'|<>.,;:){_STOPS}]"""
_ADDRESS = (
    rf"(?<!{_LETTER})(?<![.+-])(?:(?!file:)[A-Za-z][A-Za-z\d+]*://{_REST}|www\.{_REST}"
    rf"|(?:{_LETTER}|[.+-])+@(?:[A-Za-z\d-]+\.)+[A-Za-z]{{2,}}"
    rf"|(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d+)?|(?:[A-Za-z\d-]+\.){{2,}}[a-z]+:\d+)(?:/{_REST})?(?!{_LETTER}))"
)
"""A URL, an e-mail address, an IP address, or a host with its port."""
_NUMBER = re.compile(r"~\d+\b")
_PSEUDONYM = re.compile(r"anon_[0-9a-f]{10}")


def show_only_public(store: Workspace) -> None:
    """From now on, this connection reads only what may be published. The stored data does not change."""
    db, public = store.db, _Public(store)
    rebuilt = public.rebuilt_tables()
    for name, function in public.functions().items():
        db.define(name, cache(_unless_damaged(function)))
    for table, columns in schema().items():
        if table not in _TABLES:
            db.query(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table} WHERE 0")
            for row in rebuilt.get(table, ()):
                db.query(f"INSERT INTO temp.{table} VALUES ({', '.join('?' * len(columns))})", [*map(row.get, columns)])
            continue
        listed = {part.split()[-1] for part in _TABLES[table].split(",")}
        others = [f"NULL AS {name}" for name in columns if name not in listed]
        place = [] if table in ("run_items", "samples") else ["rowid AS rowid"]
        select = f"SELECT {', '.join([_TABLES[table], *others, *place])} FROM main.{table}"
        if table == "votes":  # They are searched by annotator, so they are worked out once.
            db.query(f"CREATE TEMP TABLE votes AS SELECT * FROM ({select}) WHERE annotator IS NOT NULL")
            db.query("CREATE INDEX temp.public_votes ON votes (study)")
        else:
            db.query(f"CREATE TEMP VIEW {table} AS {select}")


def _unless_damaged(function: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*values: Any) -> Any:
        with suppress(*UNREADABLE):
            return None if None in values else function(*values)
        return None

    return guarded


def _only(stored: Mapping[str, Any], names: str) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name in names.split()}


class _Public:
    def __init__(self, store: Workspace) -> None:
        self.store, self.runs, self.studies = store, store.runs(), Ballots(store).studies()
        self.people = {study.id: people_of(store.db, study.id) for study in self.studies}
        names = [name for run in self.runs for name in (run.model.partition(":")[2], _prompt_name(run))]
        self._scrubber = Scrubber(self._known_paths(), names)
        self._redactor = Redactor(secrets_in([run.item_set.task_settings for run in self.runs]))

    def scrubbed(self, value: Any) -> Any:
        return in_json(value, lambda text: self._scrubber.text(self._redactor(text)))

    def functions(self) -> dict[str, Callable[..., Any]]:
        """Those that `_TABLES` calls."""

        def on_json(change: Callable[[Any], Any]) -> Callable[[str], str]:
            return lambda text: json.dumps(change(json.loads(text)))

        return {
            "scrubbed": self.scrubbed,
            "identity": on_json(self._identity),
            "decoding": on_json(lambda params: self._settings(params, _DECODING)),
            "usage": on_json(lambda details: _only(details, _USAGE)),
            "about": on_json(self._about_score),
            "unless_code": _unless_code,
            "probe_rows": lambda rows: zlib.compress(on_json(self.scrubbed)(zlib.decompress(rows).decode()).encode()),
            "scope": on_json(self.scrubbed),
            "scope_key": lambda scope: Scope(**self.scrubbed(json.loads(scope))).key,
            "pseudonym": lambda study, name: self.people[study][person(name)].pseudonym,
        }

    def rebuilt_tables(self) -> dict[str, list[dict[str, Any]]]:
        tables: dict[str, list[dict[str, Any]]] = {"runs": [], "studies": [], "participants": [], "excluded": []}
        hidden = dict(self.store.db.query("SELECT id, hidden FROM runs"))
        for run in self.runs:
            with self.store.sparing("run", run.id):
                tables["runs"].append(self._run(run) | {"hidden": hidden[run.id]})
        for study in self.studies:
            with self.store.sparing("study", study.id):
                people, excluded = self.people[study.id], set(map(person, Ballots(self.store).excluded(study.id)))
                tables["participants"] += [
                    _participant(each, people[person(each.annotator)].pseudonym).to_stored(study.id)
                    for each in Participants(self.store.db, study.id).all()
                    if each.crowd and person(each.annotator) in people
                ]
                names = [each.pseudonym for key, each in people.items() if key in excluded]
                tables["excluded"] += [{"study": study.id, "annotator": name} for name in names]
                tables["studies"].append(self._study(study))
        return tables

    def _settings(self, settings: Mapping[str, Any], listed: str) -> dict[str, Any]:
        def may_pass(name: str, value: Any) -> bool:
            return name in listed.split() or value is None or (isinstance(value, int | float) and abs(value) < _SMALL)

        return {
            self.scrubbed(name): self.scrubbed(value) if may_pass(name, value) else withheld(value)
            for name, value in masked(settings).items()
        }

    def _identity(self, model: Mapping[str, Any]) -> dict[str, Any]:
        address = {"endpoint": _endpoint(str(model["endpoint"]))} if "endpoint" in model else {}
        return self._settings(model, _IDENTITY) | address

    def _about_score(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """A plugin's words pass as they are. The keys are parts of signatures and scores' names, and follow those."""
        about = {name: stored.get(name, usual) for name, usual in asdict(AboutScore()).items()}
        for name in ("sentences", "parts"):
            about[name] = {self.scrubbed(key): words for key, words in about[name].items()}
        return about

    def _run(self, run: Run) -> dict[str, Any]:
        spec = run.spec.to_stored()
        public = _only(spec, _SPEC) | self.scrubbed(masked(_only(spec, "task_settings")) | _only(spec, "select"))
        public["model"] = self._identity(spec["model"])
        public["decoding"] = self._settings(spec.get("decoding", {}), _DECODING)
        if public["model"].get("endpoint") != spec["model"].get("endpoint"):  # The address may decide the price.
            run = replace(run, provenance=replace(run.provenance, price=price_of_run(run)))
        row = run.disguised(spec_from_stored(public)).to_stored()
        notes = json.loads(row["info"])
        return {
            **_only(row, "id family take task spec created detail_labels"),
            **self.scrubbed(_only(row, "name model")),
            "info": json.dumps(_only(notes, _NOTES) | self.scrubbed(_only(notes, _SCRUBBED_NOTES))),
            "task_source": row["task_source"] and _unless_code(row["task_source"]),
        }

    def _study(self, study: Study) -> dict[str, Any]:
        """The guidelines often say whom to write to."""
        stored = json.loads(study.design)
        design = _only(stored, _DESIGN) | self.scrubbed(_only(stored, "source"))
        design |= {name: _word_by_word(stored[name], self.scrubbed) for name in ("question", "guidelines")}
        if (design["question"], design["guidelines"]) != (study.question, study.guidelines):
            design["stored_version"] = study.question_version
        [created] = self.store.db.column("SELECT created FROM studies WHERE id = ?", (study.id,))
        row = {"id": study.id, "name": self.scrubbed(study.name), "design": json.dumps(design, sort_keys=True)}
        return row | {"created": created, "terms": json.dumps(asdict(study.terms))}

    def _known_paths(self) -> Iterator[str]:
        """The texts that are paths for certain, whatever they look like."""
        for run in self.runs:
            if run.spec.identity.get("model") in ("folder", "file"):
                yield run.model.partition(":")[2]
            if run.model.endswith(".py"):
                yield run.model
            yield from (_prompt_name(run), *filter(is_code, run.provenance.task.metrics))
            settings = list(map(str, run.item_set.task_settings.values()))
            yield from filter(_is_a_files_path, [*settings, str(run.spec.to_stored()["model"].get("model", ""))])
            yield from filter(os.path.exists, [run.name, *settings])
        for name in self.store.db.column("SELECT DISTINCT name FROM scores WHERE name GLOB 'evaluate:*'"):
            if os.path.exists(script := name.removeprefix("evaluate:")):  # noqa: PTH110
                yield from (script, f"{script}_coverage")
        for study in self.studies:
            yield from study.source.values()
        sql = "SELECT DISTINCT annotator FROM votes JOIN answers ON request = substr(source, ?) WHERE instr(model, ?)"
        for signature in self.store.db.column(sql, (len(MODEL_SOURCE) + 1, '"model": "folder"')):
            yield Signature.parse(signature).judge.partition(":")[2]


def _prompt_name(run: Run) -> str:
    return run.provenance.prompting.prompt_name if run.provenance.prompting else ""


def _unless_code(source: str) -> str:
    return NOT_IMPORTED if is_code(source) else source


def _participant(own: Participant, name: str) -> Participant:
    times: dict[str, Any] = {"started": own.started, "finished": own.finished, "last_seen": own.last_seen}
    return Participant(name, own.state, own.crowd, name, **times, quota=own.quota, given=own.given)


def _endpoint(url: str) -> str:
    """Only a provider's public address passes. Of any other, the provider and whether it was this computer do."""
    provider, is_here = provider_at(url), is_this_computer(urlsplit(url).hostname or "")
    if not is_here and any(url == each.url for each in PROVIDERS.values()):
        return url
    return withheld(url, *([f"at {provider}"] if provider else []), *([SAME_MACHINE] if is_here else []))


# Paths and addresses


class Scrubber:
    """Cuts each path in a text down to its last part, and withholds each address.

    Two paths never get one label, so that two models in folders of one name remain two: best and best~2.
    """

    def __init__(self, known: Iterable[str] = (), taken: Iterable[str] = ()) -> None:
        """`known` are paths that their form does not give away, such as models/best, which could be a hub's name.

        `taken` are names that are in use, and that no path may become.
        """
        paths = sorted({path for path in known if re.search(r"[/\\].", path)}, key=len, reverse=True)
        literal = [rf"{re.escape(path)}(?![\w/\\-])" for path in paths]
        self._pattern = re.compile(f"(?P<address>{_ADDRESS})|{_NOT_IN_A_WORD}(?:{'|'.join([*literal, _PATH])})")
        self._labels: dict[str, dict[str, str]] = {name: {name: name} for name in taken}

    def text(self, text: str) -> str:
        return self._pattern.sub(self._label, text) if re.search(r"[./\\]", text) else text

    def _label(self, match: re.Match[str]) -> str:
        if match["address"]:
            return withheld(match[0])
        path = match[0].rstrip("/\\")
        last = "home" if _HOME.fullmatch(path) else re.split(r"[/\\]", path)[-1]
        labels = self._labels.setdefault(last, {})
        return labels.setdefault(path, f"{last}~{len(labels) + 1}" if labels else last)


def _word_by_word(prose: str, change: Callable[[str], str]) -> str:
    """In running text, a path must not take the words with it that stand before it, or up to a later slash."""
    return "".join(map(change, re.split(rf"(?=\s)|(?<=[{HAN}])(?=/[A-Za-z])", prose)))


def in_json(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every text in it changed, keys included."""
    if isinstance(value, Mapping):
        return {change(key): in_json(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [in_json(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def without_paths(text: str) -> str:
    """Equal for a text and for what any archive's scrubber has made of it."""
    return _NUMBER.sub("", Scrubber([text] if _is_a_files_path(text) else []).text(text))


def _is_a_files_path(text: str) -> bool:
    """Whether a whole setting reads as the path of a file. Its first folder may hold spaces."""
    return bool(re.fullmatch(rf"[^\n|:]+{_ENDING}", text))


def has_path(text: str) -> bool:
    return Scrubber().text(text) != text


# Pseudonyms


@dataclass(frozen=True)
class VoteRow:
    """A person's row of votes. Copies of it in other workspaces are equal to it."""

    unit: str
    action: str
    answer: str
    source: str
    created: str
    seconds: float | None
    rowid: int = field(compare=False)


@dataclass
class Person:
    name: str
    """The name that they had first."""
    rows: list[VoteRow] = field(default_factory=list)
    joined: str = ""
    """When they joined from a crowd, if they did."""
    pseudonym: str = ""

    @property
    def is_anonymous(self) -> bool:
        return bool(_PSEUDONYM.fullmatch(self.name))


def people_of(db: Database, study: str) -> dict[str, Person]:
    """Everyone who has answered or has joined from a crowd, by `person` of their name."""
    people: dict[str, Person] = {}
    for joined in Participants(db, study).all():
        if joined.crowd:
            people.setdefault(person(joined.annotator), Person(joined.annotator, joined=joined.started))
    columns = "annotator, unit, action, answer, source, created, seconds, rowid"
    for name, *row in db.query(f"SELECT {columns} FROM votes WHERE study = ? AND human ORDER BY rowid", (study,)):
        people.setdefault(person(name), Person(name)).rows.append(VoteRow(*row))
    taken = {each.name for each in people.values() if each.is_anonymous}
    for each in people.values():
        each.pseudonym = each.name if each.is_anonymous else _pseudonym(each, taken)
        taken.add(each.pseudonym)
    return people


def _pseudonym(someone: Person, taken: set[str]) -> str:
    """It follows from the first thing that the study stored of the person, so no guess at a name can confirm it.

    Later votes do not change it, and every workspace that has the person's rows can work it out.
    """
    first = [(row.unit, row.action, row.answer, row.source, row.created, row.seconds) for row in someone.rows[:1]]
    names = (f"anon_{digest(someone.joined or first, number, length=10)}" for number in count())
    return next(name for name in names if name not in taken)
