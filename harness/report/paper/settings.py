"""A run's settings as phrases, and a short account of the settings of many runs."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.runs import Run, setting_value
from harness.core.secrets import HIDDEN, masked
from harness.core.specs import DEFAULT_SELECTOR, GeneratedSpec, ProbeSpec
from harness.experiments.listing import as_typed
from harness.models.names import API
from harness.models.providers import PROVIDERS, ignored_settings, provider_of
from harness.report.names import setting_name
from harness.report.paper.prose import counted, listed, some_of
from harness.report.paper.sources import Sources

Settings = Mapping[str, str]
"""For each kind of setting, a phrase that completes "The run used ..."."""

_MOST_VALUES = 6
OWN_SENTENCES = {
    "source": ("examples drawn from ", "The examples were drawn from {}."),
    "select": ("examples chosen ", "The examples were chosen {}."),
    "reader": ("the reader ", "The harness's reader {} extracted the answer from each reply."),
}
"""These settings get a sentence of their own if they never vary. Each has the start of its phrase, and the sentence."""
_CONTEXTS = {"contexts": "word", "seed_contexts": "seed word"}
_NUMBERED = re.compile(r"(|.*? )(\d+(?:\.\d+)?)(| .*)")


def settings_of(run: Run, prompt: str, sources: Sources) -> Settings:
    """Only a run that the harness made has settings. `prompt` is the name of its prompt."""
    spec, found, unused = run.spec, {}, set[str]()
    if isinstance(spec, GeneratedSpec):
        files = run.provenance.prompting.example_files if run.provenance.prompting else {}
        found["prompt"] = f"the prompt {prompt}"
        found["examples"] = counted(spec.shots, "example") if spec.shots else "no examples"
        found["source"] = f"examples drawn from {sources.examples(files)}" if spec.shots and files else ""
        found["select"] = _selection(spec, sources)
        found |= _decoding(spec, run.model, sources)
        found["room"] = "a higher limit for replies that were cut off" if run.provenance.cut_replies else ""
        each = "one sample per reference" if spec.samples == "refs" else f"{spec.samples} samples per item"
        found["samples"] = "one sample per item" if spec.samples == 1 else each
        found["reader"] = "" if spec.by_likelihood else f"the reader “{spec.reader}”"
    if isinstance(spec, ProbeSpec):
        corpora = listed(map(sources.corpus, run.provenance.corpora or ()))
        neutral = len((run.details or {}).get("in_neutral_sentences", ()))
        if spec.is_static:
            found["corpus"] = f"frequencies from {corpora}" if corpora else ""
        elif corpora:
            others = f" (and a neutral one for {neutral:,} words or phrases that it lacks)" if neutral else ""
            found["corpus"] = f"sentences from {corpora}{others}"
        else:
            found["corpus"] = "one neutral sentence for each word or phrase" if neutral else "the task's own sentences"
        unused = {"neutral"} | ({"contexts"} if neutral and not corpora else set())
        if "special_tokens" in spec.model:
            found["special"] = "the model's special tokens" if spec.model["special_tokens"] else "no special tokens"
        found["start"] = "a start-of-text token" if spec.model.get("bos") else ""
    drawn = "" if run.provenance.limit_seed is None else " (drawn at random)"
    found["part"] = f"only {run.exam.limit:,} of the items{drawn}" if run.exam.limit else ""
    own = {key: value for key, value in masked(run.exam.task_settings).items() if key not in unused}
    found |= {f"task {key}": _option(key, value, sources) for key, value in own.items()}
    return {kind: phrase for kind, phrase in found.items() if phrase}


def _selection(spec: GeneratedSpec, sources: Sources) -> str:
    if not spec.shots:
        return ""
    how = "at random" if spec.selector == DEFAULT_SELECTOR else f"by the selector “{sources.draft.name(spec.selector)}”"
    return f"examples chosen {how}"


def _decoding(spec: GeneratedSpec, model: str, sources: Sources) -> dict[str, str]:
    if spec.by_likelihood:
        return {"choice": "the likelihood of each option to choose among them"}
    provider, has_responses = provider_of(spec.model, model), spec.model.get("api") == "responses"
    ignored = ignored_settings(provider, spec.model.get("model", ""), spec.decoding)
    given = as_typed({key: value for key, value in masked(spec.decoding).items() if key not in ignored})
    found = {"temperature": "the server's default temperature"} if spec.model.get("provider") == API else {}
    if provider and (has_responses or not PROVIDERS[provider].seed_field):
        found |= {"api": "the Responses API" if has_responses else "", "seed": "no seed in its requests"}
    for key, value in given.items():
        if key == "max_tokens":
            found[key] = f"a limit of {sources.draft.name(value)} output tokens"
        elif key == "one_line":
            found[key] = "early stopping after the answer" if value else ""
        elif key == "seed" and value is None:
            found[key] = "no seed in its requests"
        elif key != "decoding_version":
            found[key] = _option(key, value, sources)
    return {f"decoding {key}": phrase for key, phrase in found.items()}


def _option(key: str, value: Any, sources: Sources) -> str:
    """A setting that holds a key, or that was never set, is not mentioned."""
    if value is None or HIDDEN in str(value):
        return ""
    text = f"{value:g}" if isinstance(value, float) else setting_value(str(value))
    if key in _CONTEXTS:
        return f"up to {sources.draft.name(text)} sentences per {_CONTEXTS[key]}"
    name = {"top_p": "top-p", "top_k": "top-k"}.get(key) or setting_name(key)
    text = sources.draft.name(text)
    return f"{sources.draft.name(name)} {text if isinstance(value, int | float) else f'“{text}”'}"


def shared_by(runs: Sequence[Settings]) -> dict[str, str]:
    """The settings that all these runs have."""
    return {kind: phrase for kind, phrase in runs[0].items() if all(each.get(kind) == phrase for each in runs)}


def variations(runs: Sequence[Settings]) -> str:
    """What differs between these runs, without the claim that a combination was run if it was not."""
    distinct = list({tuple(sorted(each.items())): each for each in runs}.values())
    shared = shared_by(distinct)
    kinds = [kind for kind in dict.fromkeys(kind for each in distinct for kind in each) if kind not in shared]
    values = {kind: list(dict.fromkeys(each.get(kind, "") for each in distinct)) for kind in kinds}
    choices = [_alternatives(phrases) for phrases in values.values()]
    if len(choices) == 1:
        return choices[0]
    if len(distinct) <= 3:
        described = (listed(each[kind] for kind in kinds if kind in each) or "none of these" for each in distinct)
        return f"{len(distinct)} configurations: " + "; ".join(f"({at}) {d}" for at, d in enumerate(described, 1))
    is_grid = len(distinct) == math.prod(map(len, values.values()))
    return f"{'all ' * is_grid}{len(distinct):,} combinations of these settings: {'; '.join(choices)}"


def _alternatives(phrases: Sequence[str]) -> str:
    """Phrases that differ only in a number are joined, as in "temperature 0, 0.5 or 1"."""
    given = [phrase for phrase in phrases if phrase]
    plain = [{"no examples": "0 examples", "one example": "1 examples"}.get(phrase, phrase) for phrase in given]
    found = [match for phrase in plain if (match := _NUMBERED.fullmatch(phrase)) and "\x00" not in phrase]
    if len(found) == len(given) > 1 and len({(match[1], match[3]) for match in found}) == 1 and "“" not in given[0]:
        numbers = sorted((match[2] for match in found), key=float)
        many = f"{numbers[0]} to {numbers[-1]}"
        text = f"{found[0][1]}{listed(numbers, 'or') if len(numbers) <= _MOST_VALUES else many}{found[0][3]}"
    else:
        text = some_of(given, _MOST_VALUES, "or")
    return text if len(given) == len(phrases) else f"{text} (or without this setting)"
