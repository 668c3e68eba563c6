"""A writing study's paraphrases as a run, to be scored and judged like any model's."""

from collections import defaultdict
from dataclasses import replace

from harness.core.errors import InputError
from harness.core.hashing import digest
from harness.core.records import Sample
from harness.runner.api import store_and_score
from harness.runner.plan import Setup
from harness.runner.result import Result
from harness.runner.settings import Settings
from harness.store.votes import Ballots, Study
from harness.store.workspace import Workspace


def collect(store: Workspace, study: Study, name: str | None, metrics: str | None) -> Result:
    if study.kind != "write":
        raise InputError(f"{study.name} collects verdicts, not paraphrases: see `harness annotate status`")
    task, data, split = (study.source[key] for key in ("task", "data", "split"))
    setup = Setup(Settings(task=task, data=data, split=split, name=name, metrics=metrics, workspace=store.db.folder))
    if setup.dataset().hash != study.source["data_hash"]:
        raise InputError(f"{data} has changed since the study was made; put the earlier file back")
    asked = {unit.input for unit in study.units}
    setup.chosen = [item for item in setup.items() if item.input in asked]
    texts = defaultdict(list)
    for vote in sorted(Ballots(store).counted(study.id), key=lambda vote: digest(vote.unit, vote.annotator)):
        texts[study.by_id[vote.unit].input].append(vote.answer)
    if not texts:
        raise InputError(f"{study.name} has no paraphrases yet")
    samples = [
        Sample(item.id, index, text, text, "ok")
        for item in setup.items()
        for index, text in enumerate(texts[item.input][: study.votes])
    ]
    spec = {
        "model": {"provider": "people", "study": study.id},
        "predictions": digest([(sample.item, sample.text) for sample in samples]),
        "samples": study.votes,
    }
    run = replace(setup.new_run(f"people:{study.id}", spec, {}), name=f"people:{study.name}")
    return store_and_score(setup, run, [(item, study.votes) for item in setup.items()], samples)
