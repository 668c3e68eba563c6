"""Which stored run a command continues, and when it starts a new one.

A stored run's texts never change. So a command whose texts would contradict a stored run gets a run of its own,
which shares the other's answers.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from harness.core.progress import log
from harness.core.records import Item, Request, Sample
from harness.core.runs import GeneratedSpec, Run
from harness.models.protocols import with_limit
from harness.store.answers import Answers
from harness.store.workspace import Workspace

_Texts = dict[tuple[str, int], tuple[str | None, str, str]]
"""For each item and sample number: the key of the request, the text and the outcome."""


def choose_take(store: Workspace, run: Run, requests: Sequence[Request], fresh: bool) -> Run:
    """The newest take of this run, or with `fresh` a new one. A fresh take that was not finished is resumed."""
    # A co-author's conflicting answers have a negative take. Their later takes stand behind our own.
    answers, family = Answers(store), [each for each in store.runs(run.family) if each.take >= 0]
    family = [each for each in family if not each.provenance.beside_ours] or family
    *earlier, take = sorted({each.take for each in family}) or [0]
    if take not in answers.open_takes(run.family):
        take = fresh_take(store, run.family, requests, take) if fresh else take
    elif fresh:
        log.info("Resuming an unfinished run. Once it is complete, --fresh asks everything again.")
    elif earlier and not any(_texts(store.samples(each.id)) for each in family if each.take == take):
        log.warning("the last --fresh got no answer, so this is the run from before it. Add --fresh to ask again")
        take = earlier[-1]
    elif earlier:
        log.info("Resuming the run that --fresh began. `harness list` shows the earlier one too.")
    return replace(run, take=take)


def fresh_take(store: Workspace, family: str, requests: Sequence[Request], take: int) -> int:
    """The take that --fresh begins after this one. It has no answers, unless a change of model left some in it."""
    answers = Answers(store)
    if waiting := [each for each in answers.open_takes(family) if each > take]:
        return max(waiting)
    keys = [with_limit(request, limit).key for limit in answers.limits() for request in requests]
    return max(take, answers.unused_take([*keys, *(request.key for request in requests)]))


def choose_reading(
    store: Workspace, run: Run, samples: Iterable[Sample], *, more_to_come: bool, cut: Collection[str] = ()
) -> Run:
    """The run with the reader and the reading number under which these samples belong.

    `samples` are all that is known so far, read as `run` asks. `more_to_come` says that the others will be bought.
    `cut` has the keys of the replies that are asked for again.
    """
    spec, ours = _spec(run), _texts(samples)
    siblings = [
        (_spec(each), _texts(store.samples(each.id))) for each in store.runs(run.family) if each.take == run.take
    ]
    same_reader = [(other, theirs) for other, theirs in siblings if other.reader == spec.reader]
    for other, theirs in sorted(same_reader, key=lambda sibling: (-len(sibling[1]), not sibling[0].asked_again)):
        if theirs.items() <= ours.items() or (ours.items() <= theirs.items() and not more_to_come):
            return replace(run, spec=other)
    for other, theirs in siblings:
        if theirs == ours and not more_to_come:  # The reader changes no text, so it makes no second run.
            return replace(run, spec=other)
    for other, theirs in same_reader:
        successor = replace(run, spec=replace(other, asked_again=True))
        if all(text[0] in cut or ours.get(at) == text for at, text in theirs.items()) and not store.run(successor.id):
            return successor
    reading = 1 + max((other.reading for other, _ in same_reader), default=0)
    return replace(run, spec=replace(spec, reading=reading, asked_again=False))


def reading_warnings(store: Workspace, asked: Run, chosen: Run, *, reader_was_named: bool = True) -> list[str]:
    """What the user should be told of the run that `choose_reading` chose, before that run is stored."""
    reader, spec = _spec(asked).reader, _spec(chosen)
    if spec.reader != reader:
        same = f"the reader {reader} gives the very texts of run {chosen.id}, so no new run was made"
        return [same] if reader_was_named else []
    if chosen.replaces:
        news = f"run {chosen.replaces} holds cut-off replies. This run asks for them again, and takes its place"
        return [] if store.run(chosen.id) else [f"{news} in lists and reports. That run's texts stay as they are"]
    if spec.reading > 1 and not store.run(chosen.id):
        earlier = replace(chosen, spec=replace(spec, reading=spec.reading - 1))
        return [
            f"the texts differ from those of run {earlier.id}, perhaps because the task was edited, the reader was "
            "corrected or the token limit was set. They make a new run, and that one stays as it is"
        ]
    earlier_runs = [each.id for each in store.runs(chosen.family) if each.take == chosen.take]
    if earlier_runs and chosen.id not in earlier_runs and not reader_was_named:
        return [
            f"the default reader {spec.reader} reads the answers of run {earlier_runs[-1]} into a new run, "
            "and that one stays as it is. Use --set reader=NAME to choose the reader"
        ]
    return []


def register(store: Workspace, run: Run, wanted: Sequence[tuple[Item, int]], name: str | None) -> Run:
    """Store the run. A run that is there already keeps its provenance, and its name unless it is given one."""
    if before := store.run(run.id):
        run = replace(before, provenance=before.provenance.repeated(run.provenance), warnings=run.warnings)
    elif run.replaces and (replaced := store.run(run.replaces)):
        run = replace(run, name=replaced.name)
    store.save_run(replace(run, name=name or run.name), wanted)
    return store.find_run(run.id)


def _spec(run: Run) -> GeneratedSpec:
    assert run.spec.generated
    return run.spec.generated


def _texts(samples: Iterable[Sample]) -> _Texts:
    replied = (each for each in samples if each.outcome != "failed")
    return {(each.item, each.index): (each.request, each.text, each.outcome) for each in replied}
