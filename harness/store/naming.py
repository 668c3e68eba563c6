"""Which stored runs a name, a group's id or the start of a run's id means."""

from collections import Counter
from collections.abc import Sequence

from harness.core.errors import InputError, listing
from harness.core.progress import log
from harness.core.runs import Run, differences
from harness.core.specs import DEFAULT_READER, GeneratedSpec


def fitting(reference: str, runs: Sequence[Run], preferred: set[str]) -> list[Run]:
    """If any run whose id is `preferred` fits, no other does."""
    named = [run for run in runs if run.name == reference]
    found = named or [run for run in runs if run.group == reference]
    found = found or [run for run in runs if reference and run.id.startswith(reference)]
    found = [run for run in found if run.id in preferred] or found
    return _usual_reading(found) if named else found


def _usual_reading(namesakes: list[Run]) -> list[Run]:
    """Where the runs of one name only read the same answers differently, the name means the default reader's."""
    usual = [run for run in namesakes if isinstance(run.spec, GeneratedSpec) and run.spec.reader == DEFAULT_READER]
    if len(namesakes) < 2 or len(usual) != 1 or len({(run.family, run.take) for run in namesakes}) > 1:
        return namesakes
    log.info("Several readings of the same answers have this name. It means %s, by the default reader.", usual[0].id)
    return usual


def ambiguous(reference: str, found: Sequence[Run]) -> InputError:
    choices = listing(f"{run.id} ({_in_brief(run, found)})" for run in found)
    seeds = Counter(run.group for run in found)
    groups = [group for group, count in seeds.items() if count > 1] if len(seeds) > 1 else []
    more = f". Their groups of seeds are {listing(groups)}" if groups else ""
    return InputError(f"{reference!r} fits {len(found)} runs. Give one id: {choices}{more}")


def _in_brief(run: Run, namesakes: Sequence[Run]) -> str:
    limit = [run.limit_label] if run.exam.limit else []
    data = f"{run.provenance.data.name}/{run.exam.split}, version {run.exam.data_hash[:4]}"
    is_on_other_data = any(each.exam.data_hash != run.exam.data_hash for each in namesakes if each.task == run.task)
    return ", ".join([run.task, *([f"data {data}"] if is_on_other_data else []), *limit, *differences(run, namesakes)])
