"""Find where each of a co-author's runs and answers belongs in this workspace, and add them there.

A run keeps its id wherever it can. One that contradicts ours gets a negative take, since --fresh counts upward.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from harness.core.errors import listing
from harness.core.records import digest
from harness.core.runs import Run
from harness.core.text import counted
from harness.sharing.archiving import COUNTS_OF_SHARDS, FOR_A_STUDY
from harness.sharing.publishing import in_json, without_paths
from harness.store.answers import Answers
from harness.store.workspace import Workspace

Row = dict[str, Any]
Slot = tuple[str, int]
"""The key of a request and a take."""
Said = tuple[str, str]
"""The text of an answer, and how it ended."""
_SAME_SCORE = 1e-6
"""Two computers may round a score differently by this much."""
_OTHER_ANSWERS = "of their judges' replies, or of other answers that no run uses, differ from ours, which are kept"


class Places:
    """The constructor works everything out, and writes nothing."""

    def __init__(self, ours: Workspace, theirs: Workspace) -> None:
        self._ours, self._theirs = ours, theirs
        requests = theirs.db.column("SELECT DISTINCT request FROM answers")
        self._said, self._held = _answers(theirs, requests), _answers(ours, requests)
        self.runs: dict[str, Run] = {}
        """By their id, the run with the spec and the take that it has here."""
        self.conflicts: list[tuple[str, str]] = []
        """Each conflict in words, with where --keep-both puts their side of it."""
        self._new_takes: dict[Slot, list[int]] = defaultdict(list)
        """For each of their answers, the takes under which it is to be added."""
        self._taken: set[str] = set()
        self._of_runs: set[Slot] = set()
        self._place_runs()
        differing = 0
        for slot, said in self._said.items():
            if slot not in self._of_runs and self._held.get(slot, said) != said:
                differing += 1
            # A moved run's answers to requests that we never sent also stay where a later command looks for them.
            if slot not in self._of_runs or slot[1] >= 0:
                self._place_answer(slot, slot[1])
        self.warnings = [f"{differing:,} {_OTHER_ANSWERS}"] if differing else []

    def add_answers(self) -> int:
        """Returns how many were new. One that is stored under two takes counts once."""
        _copy_rows(self._ours, self._theirs, "prompts")
        added = 0
        for page in self._theirs.db.pages("answers"):
            new = [(row, takes) for row in page if (takes := self._new_takes.get((row["request"], row["take"])))]
            self._ours.db.insert("answers", [row | {"take": take} for row, takes in new for take in takes])
            added += len(new)
        return added

    def _place_runs(self) -> None:
        stored = {run.id: run for run in self._ours.runs()}
        waiting = [run for run in self._theirs.runs() if not (run.id in stored and self._try(run, [run]))]
        by_origin = defaultdict(list)
        for run in stored.values() if waiting else ():
            for origin in _origins(run):
                by_origin[origin].append(run)
        waiting = [run for run in waiting if not self._try(run, self._twins(run, by_origin))]
        waiting = [run for run in waiting if not self._try(run, [run])]
        for run in waiting:
            cause = self._contradiction(run, run) or "this workspace has another run under its id"
            self._try(run, (replace(run, take=take) for take in count(-1, -1)))
            place = f"run {self.runs[run.id].id}, marked 'imported {-self.runs[run.id].take}'"
            self.conflicts.append((f"run {run.id} ({run.name}): {cause}", place))

    def _twins(self, run: Run, by_origin: dict[str, list[Run]]) -> Iterator[Run]:
        """Our runs that are this run under another id, because an archive or --keep-both changed either."""
        for other in (each for origin in _origins(run) for each in by_origin[origin]):
            was_moved = min(run.take, other.take) < 0
            if other.take == run.take or (
                was_moved and _texts(self._ours, other.id).keys() & _texts(self._theirs, run.id).keys()
            ):
                yield replace(run, spec=other.spec, take=other.take)

    def _try(self, run: Run, places: Iterable[Run]) -> bool:
        """Take the first of these places that is free and contradicts nothing."""
        for place in places:
            if place.id not in self._taken and not self._contradiction(run, place):
                self.runs[run.id] = place
                self._taken.add(place.id)
                for request in Answers(self._theirs).keys_of(run):
                    self._of_runs.add((request, run.take))
                    self._place_answer((request, run.take), place.take)
                return True
        return False

    def _place_answer(self, slot: Slot, take: int) -> None:
        if slot in self._said and (slot[0], take) not in self._held:
            self._held[slot[0], take] = self._said[slot]
            self._new_takes[slot].append(take)

    def _contradiction(self, run: Run, place: Run) -> str:
        """What speaks against storing their run as `place`, if anything does."""
        ours = _texts(self._ours, place.id)
        theirs = _texts(self._theirs, run.id) if ours else {}
        if unlike := [key for key, text in theirs.items() if ours.get(key, text) != text]:
            [compound] = self._theirs.db.column("SELECT input FROM items WHERE id = ?", (unlike[0][0],))
            (our_text, our_raw, _), (their_text, their_raw, _) = ours[unlike[0]], theirs[unlike[0]]
            both = _both(our_text, their_text) if our_text != their_text else _both(our_raw, their_raw)
            return f"{len(unlike):,} of its {len(theirs):,} texts differ from ours. For {compound!r}, {both}"
        keys = Answers(self._theirs).keys_of(run)
        pairs = [(self._held.get((key, place.take)), self._said.get((key, run.take))) for key in keys]
        if other := [(held[0], said[0]) for held, said in pairs if held and said and held != said]:
            return (
                f"{len(other):,} of its {len(pairs):,} answers differ from ours to the same requests. "
                f"In one case, {_both(*other[0])}"
            )
        return ""


class RunMerge:
    """It works inside the import's transaction, once their runs have the ids that they will have here."""

    def __init__(self, ours: Workspace, theirs: Workspace) -> None:
        self.ours, self.theirs = ours, theirs
        self.warnings: list[str] = []
        references = dict(ours.db.query("SELECT id, refs FROM items"))
        self._reordered = {
            item: list(map(json.loads(references[item]).index, json.loads(refs)))
            for item, refs in theirs.db.query("SELECT id, refs FROM items")
            if references.get(item, refs) != refs
        }
        """For an item whose references are in another order here, our position for each of theirs."""

    def merge(self) -> list[str]:
        """Returns the warnings."""
        ours, theirs = self.ours.db, self.theirs.db
        _copy_rows(self.ours, self.theirs, "items")
        stored = {row["id"]: row for row in ours.rows("SELECT * FROM runs")}
        begun = {(row["family"], row["take"]) for row in stored.values()}
        own = [run for run in self.ours.runs() if run.take >= 0 and not run.provenance.beside_ours]
        newest = {run.family: run.take for run in sorted(own, key=lambda run: run.take)}
        incoming = theirs.rows("SELECT * FROM runs ORDER BY rowid")
        for row in incoming:
            if row["id"] in stored:
                self._add_to(stored[row["id"]], row)
            else:
                self._add(self._beside_ours(row, newest))
        takes = [row for row in theirs.rows("SELECT * FROM open_takes") if (row["family"], row["take"]) not in begun]
        ours.insert("open_takes", takes, "DO NOTHING")
        for table in ("records", "datasets", *COUNTS_OF_SHARDS):
            _copy_rows(self.ours, self.theirs, table)
        # Of two counts in one corpus, the one that could read more shards is kept.
        ours.define("shards_read", lambda scope: json.loads(scope)["counted"])
        update = "(run, corpus) DO UPDATE SET scope = excluded.scope, counts = excluded.counts"
        is_better = "shards_read(excluded.scope) > shards_read(overlaps.scope)"
        _copy_rows(self.ours, self.theirs, "overlaps", f"{update} WHERE {is_better}")
        names = {row["name"] for row in stored.values() if row["name"] != row["model"]}
        if shared := sorted({row["name"] for row in incoming if row["id"] not in stored} & names):
            self.warnings.append(
                f"several runs are now called {listing(shared)}. Give such a run by its id, or use `harness rename`"
            )
        return self.warnings

    def _beside_ours(self, row: Row, newest: dict[str, int]) -> Row:
        """A command continues the newest take of its run, and an import must not change which that is."""
        if row["take"] <= newest.get(row["family"], row["take"]):
            return row
        label = f"run {row['id']} ({row['name']})"
        self.warnings.append(f"{label} is their --fresh take of one of ours, which our command still gives")
        return row | {"info": json.dumps(json.loads(row["info"]) | {"beside_ours": True})}

    def _add(self, row: Row) -> None:
        self.ours.db.insert("runs", [row])
        for table in ("run_items", "samples"):
            self.ours.db.insert(table, self.theirs.db.rows(f"SELECT * FROM {table} WHERE run = ?", (row["id"],)))
        self.ours.db.insert("scores", self._their_scores(row["id"]))

    def _add_to(self, ours: Row, theirs: Row) -> None:
        """Scores and the task's figures cover a run's texts, so they hold only for a side that has all the texts."""
        run, label = ours["id"], f"run {ours['id']} ({ours['name']})"
        our_texts, their_texts = set(_texts(self.ours, run)), set(_texts(self.theirs, run))
        info, their_info = json.loads(ours["info"]), json.loads(theirs["info"])
        our_scores = {name for name, _ in self.ours.scores(run, intervals=False)}
        if not their_texts <= our_texts:
            self.ours.save_samples(run, self.theirs.samples(run))  # This drops our scores.
            info.pop("details", None)
            info["warnings"] = their_info["warnings"]
            gained = counted(len(their_texts - our_texts), "text")
            self.warnings.append(f"{label} was incomplete, and has gained {gained}")
        if our_texts <= their_texts:
            self._add_scores(run, label)
            if "details" in their_info:
                info.setdefault("details", their_info["details"])
            if costs := their_info.get("judge_costs"):
                info["judge_costs"] = {**costs, **(info.get("judge_costs") or {})}
        if lost := sorted(our_scores - {name for name, _ in self.ours.scores(run, intervals=False)}):
            self.warnings.append(
                f"{label}: the scores {listing(lost)} covered only the earlier texts. "
                f"`harness rescore {run} --metrics ...` adds them again"
            )
        prices = [each.get("price") or {} for each in (info, their_info)]
        if all(prices) and len({(price["input"], price["output"]) for price in prices}) > 1:
            self.warnings.append(f"{label} has another price on their side, and keeps ours")
        info |= {key: their_info[key] for key in ("price", "data_note") if their_info.get(key) and not info.get(key)}
        if cut := their_info.get("cut_replies"):
            info["cut_replies"] = sorted({*cut, *info.get("cut_replies", ())})
        hidden = theirs["hidden"] if ours["hidden"] == FOR_A_STUDY else ours["hidden"]
        if (info, hidden) != (json.loads(ours["info"]), ours["hidden"]):
            self.ours.db.write("UPDATE runs SET info = ?, hidden = ? WHERE id = ?", (json.dumps(info), hidden, run))
        self.ours.db.write("UPDATE run_items SET user_columns = ? WHERE run = ? AND position = ?", *self._columns(run))

    def _columns(self, run: str) -> Iterator[tuple[str, str, int]]:
        """Our columns of the user's file, with the further ones that they have."""
        sql = "SELECT item, position, user_columns FROM run_items WHERE run = ?"
        theirs = {item: json.loads(columns) for item, _, columns in self.theirs.db.query(sql, (run,)) if columns}
        for item, position, stored in self.ours.db.query(sql, (run,)) if theirs else ():
            ours = json.loads(stored or "{}")
            if more := {name: value for name, value in theirs.get(item, {}).items() if name not in ours}:
                yield json.dumps(ours | more), run, position

    def _add_scores(self, run: str, label: str) -> None:
        """Of one name's scores the last is shown, so theirs go before ours."""
        sound = {(name, score.signature) for name, score in self.ours.scores(run, intervals=False)}
        rows = self.ours.db.rows("SELECT * FROM scores WHERE run = ? ORDER BY rowid", (run,))
        rows = [row for row in rows if (row["name"], row["signature"]) in sound]
        ours, new, unlike = {(row["name"], row["signature"]): row["value"] for row in rows}, [], []
        for row in self._their_scores(run):
            if (value := ours.get((row["name"], row["signature"]))) is None:
                new.append(row)
            elif abs(value - row["value"]) > _SAME_SCORE:
                unlike.append(f"{row['name']} is {value:.6g} here and {row['value']:.6g} there")
        if unlike:
            self.warnings.append(f"{label} keeps our scores: {listing(unlike)}")
        if new:
            for name in dict.fromkeys(row["name"] for row in new):
                place = next((at for at, row in enumerate(rows) if row["name"] == name), len(rows))
                rows[place:place] = [row for row in new if row["name"] == name]
            self.ours.db.write("DELETE FROM scores WHERE run = ?", (run,))
            self.ours.db.insert("scores", rows)

    def _their_scores(self, run: str) -> list[Row]:
        rows = self.theirs.db.rows("SELECT * FROM scores WHERE run = ? ORDER BY rowid", (run,))
        for row in rows if self._reordered else ():
            matches = json.loads(row["matches"])
            for item in matches.keys() & self._reordered.keys():
                ours = self._reordered[item]
                matches[item] = [(value, at if at is None else ours[at]) for value, at in matches[item]]
            row["matches"] = json.dumps(matches)
        return rows


def _copy_rows(ours: Workspace, theirs: Workspace, table: str, on_conflict: str = "DO NOTHING") -> None:
    for page in theirs.db.pages(table):
        ours.db.insert(table, page, on_conflict)


def _both(ours: str, theirs: str) -> str:
    return f"we have {ours[:60]!r} and they have {theirs[:60]!r}"


def _origins(run: Run) -> list[str]:
    """One of these is equal for two copies of a run, whatever their take.

    The second is for an anonymous archive of store format 2, in which a run that held a path has another family.
    """
    spec = in_json(run.spec.to_stored() | {"reading": 1}, without_paths)
    return [digest(run.family, spec.get("reader"), spec.get("asked_again"), run.created), digest(spec, run.created)]


def _texts(store: Workspace, run: str) -> dict[tuple[str, int], tuple[str, str, str]]:
    """By item and position, each sample's text, raw reply and outcome."""
    sql = "SELECT item, position, text, raw, outcome FROM samples WHERE run = ? AND outcome != 'failed'"
    return {row[:2]: row[2:] for row in store.db.query(sql, (run,))}


def _answers(store: Workspace, requests: Iterable[str]) -> dict[Slot, Said]:
    """Where a request was answered twice in one take, the first answer counts."""
    sql = "SELECT request, take, text, finish FROM answers WHERE request IN ({}) ORDER BY rowid DESC"
    return {row[:2]: row[2:] for row in store.db.by_keys(sql, requests)}
