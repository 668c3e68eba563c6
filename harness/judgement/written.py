"""A writing study's paraphrases as a run, to be scored and judged like any model's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from harness.core.errors import InputError, listing
from harness.core.hashing import digest
from harness.core.records import Sample
from harness.core.runs import Run
from harness.core.specs import WrittenSpec
from harness.core.text import short
from harness.data.rows import counted
from harness.judgement.questions import WRITING
from harness.runner.result import Result
from harness.runner.running import store_and_score
from harness.runner.settings import Settings
from harness.runner.setup import Setup
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace


def collect(store: Workspace, study: Study, name: str | None, metrics: str | None, read: Mapping[str, str]) -> Result:
    if not study.source:
        raise InputError(f"{study.name} collects verdicts, not paraphrases: see `harness annotate status`")
    task, data, split = (study.source[key] for key in ("task", "data", "split"))
    folder = store.db.folder
    setup = Setup(Settings(task=task, data=data, split=split, name=name, metrics=metrics, read=read, workspace=folder))
    if setup.dataset.hash != study.source["data_hash"]:
        raise InputError(
            f"{data} no longer gives the study's items. Put the earlier file back, "
            "or give the --read options that the study was made with"
        )
    texts, unfit = defaultdict[str, list[str]](list), list[str]()
    for vote in sorted(Ballots(store).counted(study.id), key=lambda vote: digest(vote.unit, vote.annotator)):
        unit = study.by_id[vote.unit]
        (texts[unit.input] if WRITING.accepts(vote.answer, unit) else unfit).append(vote.answer)
    if not texts:
        raise InputError(f"{study.name} has no paraphrases yet")
    items = [item for item in setup.items if item.input in texts]
    samples = [
        Sample(item.id, index, text, text, "ok") for item in items for index, text in enumerate(texts[item.input])
    ]
    texts_hash = digest([(sample.item, sample.text) for sample in samples])
    spec = WrittenSpec(setup.exam(items), study.id, texts_hash, study.votes)
    warnings = (*setup.dataset.warnings, *_gaps(study, [len(texts.get(unit.input, ())) for unit in study.items]))
    if unfit:
        shown = listing((repr(short(text)) for text in unfit), 5)
        warnings += (f"left out {counted(len(unfit), 'answer')} with no paraphrase: {shown}",)
    run = Run(f"people:{study.name}", f"people:{study.id}", spec, setup.provenance(), warnings)
    store.want_no_more(run.id)  # Store format 1 kept a run with gaps as an incomplete one.
    return store_and_score(setup, run, [(item, len(texts[item.input])) for item in items], samples)


def _gaps(study: Study, written: list[int]) -> Iterator[str]:
    """`written` has the number of paraphrases of each compound."""
    if short := sum(0 < number < study.votes for number in written):
        yield f"fewer than {study.votes} paraphrases were written for {counted(short, 'compound')} of {len(written):,}"
    if none := written.count(0):
        yield f"left out {counted(none, 'compound')} of {len(written):,}, for which nothing was written"
