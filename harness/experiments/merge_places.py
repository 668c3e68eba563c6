"""Where each of a co-author's runs and answers belongs in this workspace, and which of them contradict ours.

A run keeps its id wherever it can. One that contradicts ours gets a negative take, since --fresh counts upward.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from harness.core.hashing import digest
from harness.core.runs import Run
from harness.experiments.scrubbing import in_json, without_paths
from harness.store.database import Database, in_batches
from harness.store.workspace import Workspace

Slot = tuple[str, int]
"""The key of a request and a take."""
Said = tuple[str, str]
"""The text of an answer, and how it ended."""


@dataclass(frozen=True)
class _Text:
    raw: str
    text: str
    outcome: str


@dataclass(frozen=True)
class RunConflict:
    run: Run
    moved: Run
    """The run under the take that --keep-both gives it."""
    cause: str


class _Incoming:
    def __init__(self, theirs: Workspace, run: Run) -> None:
        self.db, self.run = theirs.db, run

    @cached_property
    def requests(self) -> list[str]:
        sql = "SELECT DISTINCT request FROM samples WHERE run = ? AND request IS NOT NULL"
        return [request for (request,) in self.db.query(sql, (self.run.id,))] + [*self.run.provenance.cut_replies]


class Places:
    """The constructor works everything out, and writes nothing."""

    def __init__(self, ours: Workspace, theirs: Workspace) -> None:
        self._ours, self._theirs = ours, theirs
        requests = [request for (request,) in theirs.db.query("SELECT DISTINCT request FROM answers")]
        self._said, self._held = _answers(theirs.db, requests), _answers(ours.db, requests)
        self.runs: dict[str, Run] = {}
        """By their id, the run with the spec and the take that it has here."""
        self.conflicts: list[RunConflict] = []
        self.new_takes: dict[Slot, list[int]] = defaultdict(list)
        """For each of their answers, the takes under which it is to be added."""
        self.differing = 0
        """The number of their answers that are no run's, as a judge's are, and that differ from ours."""
        self._taken: set[str] = set()
        self._of_runs: set[Slot] = set()
        self._place_runs()
        for slot, said in self._said.items():
            if slot not in self._of_runs:
                self.differing += self._held.get(slot, said) != said
            # A moved run's answers to requests that we never sent also stay where a later command looks for them.
            if slot not in self._of_runs or slot[1] >= 0:
                self._place_answer(slot, slot[1])

    def _place_runs(self) -> None:
        stored = {run.id: run for run in self._ours.runs()}
        waiting = [_Incoming(self._theirs, run) for run in self._theirs.runs()]
        waiting = [each for each in waiting if not (each.run.id in stored and self._try(each, [each.run]))]
        by_origin = defaultdict(list)
        for run in stored.values() if waiting else ():
            for origin in _origins(run):
                by_origin[origin].append(run)
        waiting = [each for each in waiting if not self._try(each, self._twins(each, by_origin))]
        waiting = [each for each in waiting if not self._try(each, [each.run])]
        for each in waiting:
            cause = self._contradiction(each, each.run) or "this workspace has another run under its id"
            self._try(each, (replace(each.run, take=take) for take in count(-1, -1)))
            self.conflicts.append(RunConflict(each.run, self.runs[each.run.id], cause))

    def _twins(self, incoming: _Incoming, by_origin: dict[str, list[Run]]) -> Iterator[Run]:
        """Our runs that are this run under another id, because an archive or --keep-both changed either."""
        run = incoming.run
        for other in (each for origin in _origins(run) for each in by_origin[origin]):
            was_moved = min(run.take, other.take) < 0
            if other.take == run.take or (
                was_moved and _texts(self._ours.db, other.id).keys() & _texts(incoming.db, run.id).keys()
            ):
                yield replace(run, spec=other.spec, take=other.take)

    def _try(self, incoming: _Incoming, places: Iterable[Run]) -> bool:
        """Take the first of these places that is free and contradicts nothing."""
        for place in places:
            if place.id not in self._taken and not self._contradiction(incoming, place):
                self.runs[incoming.run.id] = place
                self._taken.add(place.id)
                for request in incoming.requests:
                    self._of_runs.add(slot := (request, incoming.run.take))
                    self._place_answer(slot, place.take)
                return True
        return False

    def _place_answer(self, slot: Slot, take: int) -> None:
        if slot in self._said and (slot[0], take) not in self._held:
            self._held[slot[0], take] = self._said[slot]
            self.new_takes[slot].append(take)

    def _contradiction(self, incoming: _Incoming, place: Run) -> str:
        """What speaks against storing the run as `place`, if anything does."""
        ours = _texts(self._ours.db, place.id)
        theirs = _texts(incoming.db, incoming.run.id) if ours else {}
        if unlike := [key for key, text in theirs.items() if ours.get(key, text) != text]:
            [(compound,)] = incoming.db.query("SELECT input FROM items WHERE id = ?", (unlike[0][0],))
            here, there = ours[unlike[0]], theirs[unlike[0]]
            pair = (here.text, there.text) if here.text != there.text else (here.raw, there.raw)
            return f"{len(unlike):,} of its {len(theirs):,} texts differ from ours. For {compound!r}, {_both(*pair)}"
        pairs = [(self._held.get((k, place.take)), self._said.get((k, incoming.run.take))) for k in incoming.requests]
        if other := [(held[0], said[0]) for held, said in pairs if held and said and held != said]:
            return (
                f"{len(other):,} of its {len(pairs):,} answers differ from ours to the same requests. "
                f"In one case, {_both(*other[0])}"
            )
        return ""


def _both(ours: str, theirs: str) -> str:
    return f"we have {ours[:60]!r} and they have {theirs[:60]!r}"


def _origins(run: Run) -> list[str]:
    """One of these is equal for two copies of a run, whatever their take.

    The second is for an anonymous archive of store format 2, in which a run that held a path has another family.
    """
    spec = in_json(run.spec.to_stored() | {"reading": 1}, without_paths)
    return [digest(run.family, spec.get("reader"), spec.get("asked_again"), run.created), digest(spec, run.created)]


def _texts(db: Database, run: str) -> dict[tuple[str, int], _Text]:
    sql = "SELECT item, position, raw, text, outcome FROM samples WHERE run = ? AND outcome != 'failed'"
    return {(item, position): _Text(*text) for item, position, *text in db.query(sql, (run,))}


def _answers(db: Database, requests: Iterable[str]) -> dict[Slot, Said]:
    """Where a request was answered twice in one take, the first answer counts."""
    found: dict[Slot, Said] = {}
    for slots, batch in in_batches(requests):
        sql = f"SELECT request, take, text, finish FROM answers WHERE request IN ({slots}) ORDER BY rowid DESC"
        found |= {(request, take): (text, finish) for request, take, text, finish in db.query(sql, batch)}
    return found
