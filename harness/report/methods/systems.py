"""The methods' account of the systems: which models answered, and with which settings."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from harness.analysis.listing import as_typed
from harness.analysis.names import model_name, setting_name
from harness.analysis.ranking import Board, BoardRow
from harness.core.records import PROBE_LEFT_OUT, digest
from harness.core.run_settings import setting_value
from harness.core.runs import DEFAULT_SELECTOR, FileSpec, GeneratedSpec, ProbeSpec, PublishedSpec, Run, seed_order
from harness.core.secrets import HIDDEN, masked
from harness.metrics.meaning import EMBEDDER
from harness.models.names import (
    API,
    BASELINE,
    LOCAL,
    PROVIDERS,
    SAME_MACHINE,
    UNTRAINED,
    ignored_settings,
    is_this_computer,
    provider_at,
    provider_of,
)
from harness.report.methods.prose import Draft, counted, listed, opening, some_of
from harness.report.methods.sources import Sources, task_name
from harness.runs.examples import SELECTORS

# A run's settings as phrases, and a short account of the settings of many runs.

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
    found["part"] = f"only {run.item_set.limit:,} of the items{drawn}" if run.item_set.limit else ""
    own = {key: value for key, value in masked(run.item_set.task_settings).items() if key not in unused}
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


_MOST_NAMES = 20
_MOST_GROUPS = 6
"""With more ways to set up a model than this, the text gives only the range of the settings."""
_MOST_PROMPTS, _LONGEST_PROMPT = 4, 700
_BASELINES = {
    "template": "The template baseline fills the compound's two nouns into one fixed frame.",
    "frequent": "The frequent baseline fills the compound's two nouns into the commonest frames of the training data.",
    "semeval": "The SemEval baseline fills the compound's two nouns into the fixed frames of SemEval-2013 Task 4.",
}


@dataclass(frozen=True)
class _System:
    """The runs of one model that differ only in their seed."""

    model: str
    settings: Settings


class Systems:
    def __init__(self, boards: Sequence[Board], sources: Sources) -> None:
        self.boards, self.sources, self.draft = boards, sources, sources.draft
        self.rows = [row for board in boards for row in board.all_rows]
        self.asked = [row for row in self.rows if _was_asked(row.run)]
        self._prompts = _prompt_names([row.run for row in self.asked], self.draft)
        self._models = _model_names([row.run for row in self.asked], self.draft)

    def paragraphs(self) -> list[list[str]]:
        asked, others = (
            [*self._models_asked(), *self._settings(), *self._selectors()],
            [*self._others(), *self._shortfalls()],
        )
        return [asked, others] if len(others) > 2 else [asked + others]

    def prompt_sentences(self) -> list[str]:
        """The prompts' own words, as long as they are few and short."""
        sentences = []
        for text, name in self._prompts.items():
            sentence = f"The prompt {name} reads: “{' / '.join(filter(None, map(self.draft.name, text.splitlines())))}”"
            if len(self._prompts) <= _MOST_PROMPTS and len(text) <= _LONGEST_PROMPT:
                sentences.append(f"{sentence}.")
            else:
                self.draft.comments.append(sentence)
        key = "In a prompt, a slash stands for a line break, and braces mark what is filled in for each item."
        return [*sentences, key] if sentences else []

    def _models_asked(self) -> list[str]:
        by_place: dict[str, dict[str, list[BoardRow]]] = defaultdict(lambda: defaultdict(list))
        for row in self.asked:
            by_place[_place(row.run, self.draft)][self._models[row.run.id]].append(row)
        sentences = []
        for place, models in by_place.items():
            described = [self._described(name, rows) for name, rows in models.items()]
            sentences.append(place.replace("{}", some_of(described, _MOST_NAMES), 1))
            if len(described) > _MOST_NAMES + 1:
                self.draft.comments += [f"Model: {self.draft.plain(each)}" for each in described[_MOST_NAMES:]]
        if days := sorted({row.run.created[:10] for row in self.asked if row.run.created}):
            when = f"on {days[0]}" if len(days) == 1 else f"between {days[0]} and {days[-1]}"
            sentences.append(f"The {'run was' if len(self.asked) == 1 else 'runs were'} started {when}.")
        return sentences

    def _described(self, name: str, rows: Sequence[BoardRow]) -> str:
        """A model with all that is stored on its version."""
        identities = [row.run.spec.model for row in rows if isinstance(row.run.spec, GeneratedSpec | ProbeSpec)]
        served = {reply.served_model for row in rows for reply in row.scored.result.replies.values()}
        snapshots = sorted({self.draft.name(each) for each in served if each})
        hashed = "with the checksum" if identities[0].get("model") in ("folder", "file") else "at revision"
        revisions = [self.draft.name(each["revision"])[:12] for each in identities if each.get("revision")]
        precisions = [self.draft.name(each["dtype"]) for each in identities if each.get("dtype")]
        is_local = identities[0].get("provider") == LOCAL
        parts = [
            name + (self.draft.cite_model(str(identities[0].get("model"))) if is_local else ""),
            f"(reported by the server as {some_of(snapshots, 4, 'or')})" if snapshots else "",
            f"{hashed} {some_of(revisions, 4, 'or')}" if revisions else "",
            f"in {listed(precisions, 'or')}" if precisions else "",
            self._training(rows[0].run),
        ]
        return " ".join(filter(None, parts))

    def _training(self, run: Run) -> str:
        if not (training := run.provenance.training):
            return ""
        name = self.draft.name
        parts = [
            "trained from random weights" if training.base == UNTRAINED else f"fine-tuned from {name(training.base)}",
            f"for {training.steps:,} steps" if training.steps else "",
            f"with new pairs from “{name(training.augment)}”" if training.augment else "",
            f"as a classifier with the objective “{name(training.objective)}”" if training.objective else "",
        ]
        return f"({' '.join(filter(None, parts))})"

    def _selectors(self) -> list[str]:
        used = {row.run.spec.selector for row in self.asked if isinstance(row.run.spec, GeneratedSpec)}
        if used.isdisjoint(SELECTORS.keys() - {DEFAULT_SELECTOR}):
            return []
        return [
            "The harness's selectors see only the input. They match its words and structure where a task has a "
            f"grammar{self.draft.cite('an2023')}, and otherwise compare English inputs by their vectors from "
            f"{self.draft.name(EMBEDDER)}{self.draft.cite_model(EMBEDDER)}."
        ]

    def _settings(self) -> list[str]:
        """Tasks on which the same systems ran share their sentences."""
        by_board = [(board, systems) for board in self.boards if (systems := self._systems(board))]
        every = [system.settings for _, systems in by_board for system in systems]
        own_sentences = {}
        for kind, (start, sentence) in OWN_SENTENCES.items():
            if len(phrases := {each[kind] for each in every if kind in each}) == 1:
                own_sentences[kind] = sentence.format(phrases.pop().removeprefix(start))
        tasks: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for board, systems in by_board:
            tasks[tuple(_account(systems, own_sentences))].append(task_name(board, self.draft))
        sentences = []
        for (first, *rest), names in tasks.items():
            is_everywhere = len(names) == len(self.boards)
            sentences += [_started(first) if is_everywhere else f"On {listed(names)}, {first}", *map(_started, rest)]
        return [*sentences, *own_sentences.values()]

    def _systems(self, board: Board) -> list[_System]:
        systems = []
        for row in board.rows + board.unranked:
            if _was_asked(run := row.run):
                prompt = self._prompts[run.spec.prompt] if isinstance(run.spec, GeneratedSpec) else ""
                seeds = self._seeds([member.run for member in row.members])
                systems.append(
                    _System(self._models[run.id], {**settings_of(run, prompt, self.sources), "seeds": seeds})
                )
        return systems

    def _seeds(self, runs: Sequence[Run]) -> str:
        seeds = list(dict.fromkeys(self.draft.name(run.seed) for run in sorted(runs, key=seed_order)))
        if len(seeds) == 1:
            return f"seed {seeds[0]}"
        return f"{len(seeds)} seeds" + (f" ({', '.join(seeds)})" if len(seeds) <= 10 else "")

    def _others(self) -> list[str]:
        """The systems that the harness did not prompt. Nothing is known of their decoding."""
        runs, name, sentences = [row.run for row in self.rows], self.draft.name, []
        published = defaultdict(list)
        for run in runs:
            if isinstance(run.spec, PublishedSpec):
                published[run.provenance.citation or ""].append(run.spec)
        for citation, specs in published.items():
            shots = listed(map(str, sorted({spec.shots for spec in specs})), "or")
            models = sorted({name(spec.model) for spec in specs}, key=lambda model: (model.casefold(), model))
            sentences += [
                f"The outputs of {counted(len(specs), 'run')} of {counted(len(models), 'model')} were generated and "
                f"published by{self.draft.cite_source([citation], in_text=True) or ' others'}, with {shots} examples "
                f"in the prompt: {some_of(models, _MOST_NAMES)}.",
                "We scored these outputs as published, and have no record of how they were decoded.",
            ]
        if files := [name(run.spec.file_name) for run in runs if isinstance(run.spec, FileSpec)]:
            sentences.append(
                f"The outputs of {counted(len(files), 'run')} were read from files ({some_of(files, 5)}), "
                "and the harness has no record of how they were produced."
            )
        baselines = dict.fromkeys(run.model.removeprefix(f"{BASELINE}:") for run in runs)
        sentences += [_BASELINES[each] for each in baselines if each in _BASELINES and _has_baseline(runs, each)]
        quoted = [paper["citation"] for board in self.boards if board.rows for paper in board.published]
        if quoted:
            authors = self.draft.cite_source(quoted, in_text=True)
            sentences.append(f"Rows marked as published quote figures from{authors}, which we did not measure.")
        return sentences

    def _shortfalls(self) -> list[str]:
        results = [row.scored.result for row in self.rows if _is_no_baseline(row.run)]
        prompting = [each for result in results if (each := result.run.provenance.prompting)]
        counts = {
            "remained incomplete, and received no rank": sum(not result.complete for result in results),
            "covered only a part of the split, and received no rank": sum(
                result.complete and bool(result.run.item_set.limit) for result in results
            ),
            "found fewer sentences than asked for some words": sum(
                bool(result.details.get("short_of_contexts")) for result in results
            ),
            "left some items out of a score, for lack of a sentence, a vector or a synonym": sum(
                any(PROBE_LEFT_OUT in score.counts for score in result.scores.values()) for result in results
            ),
            "had some prompts with fewer examples than stated": sum(bool(each.examples_dropped) for each in prompting),
            "used a model that was trained or selected on some of the items": sum(
                bool(each.seen_in_training) for each in prompting
            ),
        }
        return [f"{_runs(count)} {what}." for what, count in counts.items() if count]


def _runs(count: int) -> str:
    return "One run" if count == 1 else f"A total of {count:,} runs"


def _is_no_baseline(run: Run) -> bool:
    return not run.model.startswith(f"{BASELINE}:")


def _has_baseline(runs: Sequence[Run], name: str) -> bool:
    return any(run.model == f"{BASELINE}:{name}" for run in runs)


def _was_asked(run: Run) -> bool:
    return isinstance(run.spec, GeneratedSpec | ProbeSpec) and _is_no_baseline(run)


def _started(sentence: str) -> str:
    """A model's name keeps its spelling at the start of a sentence."""
    return opening(sentence) if sentence.startswith(("the ", "all ", "each ", "between ")) else sentence


def _account(systems: Sequence[_System], said: Collection[str]) -> list[str]:
    """Sentences without their first capital: what all systems share, and then what each group of models adds.

    The kinds of setting in `said` are left out.
    """
    shared = shared_by([system.settings for system in systems])
    shared, said = {kind: text for kind, text in shared.items() if kind not in said}, {*said, *shared}
    by_model = defaultdict(list)
    for system in systems:
        by_model[system.model].append({kind: text for kind, text in system.settings.items() if kind not in said})
    groups = defaultdict(list)
    for model, own in by_model.items():
        groups[frozenset(tuple(sorted(each.items())) for each in own)].append(model)

    subject = f"the runs of {listed(by_model)}" if len(by_model) <= 3 else f"all {len(by_model)} models"
    sentences = [f"{subject} used {listed(shared.values())}."] if shared else []
    if len(groups) > _MOST_GROUPS:
        every = [each for own in by_model.values() for each in own]
        return [*sentences, f"between them, the {len(by_model)} models used {variations(every)}."]
    for models in groups.values():
        own = by_model[models[0]]
        who = "each model" if len(groups) == 1 and len(models) > 1 else some_of(models, _MOST_NAMES)
        who = "the model" if len(by_model) == 1 and shared else who
        if common := shared_by(own):
            sentences.append(f"{who} {'also ' * bool(shared)}used {listed(common.values())}.")
        if any(each != common for each in own):
            is_plural = len(groups) > 1 and len(models) > 1
            sentences.append(f"{who} {'were each' if is_plural else 'was'} run with {variations(own)}.")
    return sentences


def _place(run: Run, draft: Draft) -> str:
    """A sentence that says how the model was reached. Of an address it has only the host, which holds no key."""
    identity = run.spec.model if isinstance(run.spec, GeneratedSpec | ProbeSpec) else {}
    if isinstance(run.spec, ProbeSpec):
        return (
            "We probed the static word vectors in {}." if run.spec.is_static else "We probed the hidden states of {}."
        )
    if identity.get("provider") == LOCAL:
        return "We ran {} with the Transformers library."
    if identity.get("provider") != API or "plugin" in identity:
        return "We ran {} through a plugin."
    host = urlsplit(endpoint := str(identity.get("endpoint", ""))).hostname or ""
    if host == "api.openai.com":
        return "We queried {} through OpenAI's API."
    if is_this_computer(host) or SAME_MACHINE in endpoint:
        return f"We queried {{}} through an OpenAI-compatible server {SAME_MACHINE}."
    where = host or (provider_at(endpoint) or "").capitalize()
    return f"We queried {{}} through an OpenAI-compatible server{where and f' at {draft.name(where)}'}."


def _model_names(runs: Sequence[Run], draft: Draft) -> dict[str, str]:
    """By run. Models that share a name, but not their weights or their server, are numbered."""
    names, variants = {}, defaultdict[str, list[tuple[object, ...]]](list)
    for run in runs:
        identity = run.spec.model if isinstance(run.spec, GeneratedSpec | ProbeSpec) else {}
        is_on_hub = identity.get("provider") == LOCAL and identity.get("model") != "folder"
        name = draft.name(identity["model"] if is_on_hub else model_name(run))
        variant = tuple(identity.get(key) for key in ("endpoint", "revision", "plugin"))
        if variant not in variants[name]:
            variants[name].append(variant)
        names[run.id] = name, variants[name].index(variant) + 1
    return {run: name if len(variants[name]) == 1 else f"{name} no. {at}" for run, (name, at) in names.items()}


def _prompt_names(runs: Sequence[Run], draft: Draft) -> dict[str, str]:
    """By the prompt's text. A file that was edited and kept its name has several versions."""
    names: dict[str, str] = {}
    for run in runs:
        if isinstance(run.spec, GeneratedSpec) and run.provenance.prompting:
            name = run.provenance.prompting.prompt_name.replace("\\", "/").rpartition("/")[2]
            names.setdefault(run.spec.prompt, f"“{draft.name(name)}”")
    taken = list(names.values())
    return {
        text: name if taken.count(name) == 1 else f"{name} (version {digest(text, length=4)})"
        for text, name in names.items()
    }
