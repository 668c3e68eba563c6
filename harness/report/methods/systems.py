"""The methods' account of the systems: which models answered, and with which settings."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness.analysis.groups import grouped
from harness.analysis.names import model_name, task_if_shipped
from harness.analysis.ranking import Board, BoardRow, peoples_line
from harness.core.provenance import Prompting
from harness.core.records import PROBE_LEFT_OUT
from harness.core.run_settings import (
    file_of,
    is_baseline_model,
    setting_heading,
    setting_value,
    settings_of,
    typed_name,
    varying,
)
from harness.core.runs import DEFAULT_SELECTOR, NUMBER_READER, GeneratedSpec, Run
from harness.core.secrets import HIDDEN, masked
from harness.core.text import capitalised, joined, with_full_stop
from harness.metrics.meaning import EMBEDDER
from harness.models import names
from harness.report.methods.prose import Draft, listed, so_many, some_of
from harness.report.methods.sources import corpus_name, source_of_examples, task_name
from harness.runs.examples import SELECTORS

_MOST_NAMES, _MOST_VALUES = 20, 6
_MOST_GROUPS = 6
"""With more ways to set up a model than this, the text gives only the range of the settings."""
_MOST_PROMPTS, _LONGEST_PROMPT = 4, 700
_BASELINES = {
    "baseline:template": "The template baseline fills the compound's two nouns into one fixed frame.",
    "baseline:frequent": (
        "The frequent baseline fills the compound's two nouns into the commonest frames of the training data."
    ),
    "baseline:semeval": (
        "The SemEval baseline fills the compound's two nouns into the fixed frames of SemEval-2013 Task 4."
    ),
}
_OWN_SENTENCES = {
    "source": "The examples were drawn from {}.",
    "selection": "The examples were chosen by {}.",
    "reader": "The reader {} extracted the answer from each reply.",
}
"""These settings get a sentence of their own if they never vary."""
_OPTIONS = {
    "contexts": "up to {} sentence(s) per word",
    "seed_contexts": "up to {} sentence(s) per seed word",
    "max_tokens": "a limit of {} output token(s)",
}


class _Phrase(NamedTuple):
    """It completes "The model used". Its value stands apart, so that several phrases can share the other words."""

    form: str
    """The value replaces {}, and (s) marks a noun that the value counts."""
    value: float | str = ""

    def __str__(self) -> str:
        text = f"{self.value:g}" if isinstance(self.value, float) else str(self.value)
        text = {"0": "no", "1": "one"}.get(text, text) if "(s)" in self.form else text
        return self.form.replace("(s)", "" if text == "one" else "s").replace("{}", text, 1)


_NO_SEED = _Phrase("no seed in its requests")
_Phrases = Mapping[str, _Phrase]
"""A system's settings, by their kind."""


class Systems:
    def __init__(self, boards: Sequence[Board], draft: Draft) -> None:
        self.boards, self.draft = boards, draft
        self.rows = [row for board in boards for row in board.all_rows]
        self.asked = [row for row in self.rows if row.run.spec.identity and not is_baseline_model(row.run)]
        self._models = _model_names([row.run for row in self.asked], draft)
        by_prompt = {spec.prompt: row.run for row in self.asked if (spec := row.run.spec.generated)}
        labels = (draft.name(own["prompt"].words) for own in settings_of(list(by_prompt.values())))
        self._prompts = dict(zip(by_prompt, labels, strict=True))

    def paragraphs(self) -> list[list[str]]:
        asked = [*self._models_asked(), *self._settings(), *self._selectors()]
        others = [*self._others(), *self._shortfalls()]
        return [asked, others] if len(others) > 2 else [asked + others]

    def prompt_sentences(self) -> list[str]:
        """The prompts' own words, as long as they are few and short."""
        sentences = []
        for text, name in self._prompts.items():
            sentence = f"The {name} reads: “{joined(' / ', *map(self.draft.name, text.splitlines()))}”"
            if len(self._prompts) <= _MOST_PROMPTS and len(text) <= _LONGEST_PROMPT:
                sentences.append(with_full_stop(sentence))
            else:
                self.draft.comments.append(sentence)
        key = "In a prompt, a slash stands for a line break, and braces mark what is filled in for each item."
        return [*sentences, key] if sentences else []

    def _models_asked(self) -> Iterator[str]:
        for place, there in grouped(self.asked, lambda row: _place(row.run, self.draft)).items():
            models = grouped(there, lambda row: self._models[row.run.id])
            described = [self._described(name, rows) for name, rows in models.items()]
            yield place.replace("{}", some_of(described, _MOST_NAMES), 1)
            self.draft.comments += [f"Model: {self.draft.plain(each)}" for each in described[_MOST_NAMES:]]
        if days := sorted({row.run.created[:10] for row in self.asked if row.run.created}):
            when = f"on {days[0]}" if len(days) == 1 else f"between {days[0]} and {days[-1]}"
            yield f"{'This run was' if len(self.asked) == 1 else 'These runs were'} started {when}."

    def _described(self, model: str, rows: Sequence[BoardRow]) -> str:
        """A model with all that is stored on its version and its training."""
        name, identities = self.draft.name, [row.run.spec.identity for row in rows]
        if identities[0].get("provider") == names.LOCAL:
            model += self.draft.cite_model(str(identities[0].get("model")))
        replies = (reply for row in rows for reply in row.scored.result.replies.values())
        model += as_served({reply.served_model for reply in replies}, self.draft)
        if revisions := [name(each["revision"])[:12] for each in identities if each.get("revision")]:
            hashed = "with the checksum" if identities[0].get("model") in ("folder", "file") else "at revision"
            model += f" {hashed} {some_of(revisions, 4, 'or')}"
        if precisions := [name(each["dtype"]) for each in identities if each.get("dtype")]:
            model += f" in {listed(precisions, 'or')}"
        if not (training := rows[0].run.provenance.training):
            return model
        is_new = training.base == names.UNTRAINED
        parts = [
            "trained from random weights" if is_new else f"fine-tuned from {name(training.base)}",
            f"for {so_many(training.steps, 'step')}" if training.steps else "",
            f"with new pairs from “{name(training.augment)}”" if training.augment else "",
            f"as a classifier with the objective “{name(training.objective)}”" if training.objective else "",
        ]
        return f"{model} ({joined(' ', *parts)})"

    def _selectors(self) -> Iterator[str]:
        used = {spec.selector for row in self.asked if (spec := row.run.spec.generated)}
        if used & (SELECTORS.keys() - {DEFAULT_SELECTOR}):
            yield (
                "The harness's selectors see only the input. They match its words and structure where a task has a "
                f"grammar{self.draft.cite('an2023')}, and otherwise compare English inputs by their vectors from "
                f"{EMBEDDER}{self.draft.cite_model(EMBEDDER)}."
            )

    def _settings(self) -> Iterator[str]:
        """Tasks on which the same systems ran share their sentences."""
        by_board = [(board, systems) for board in self.boards if (systems := self._systems(board))]
        every = [phrases for _, systems in by_board for _, phrases in systems]
        own_sentences = {}
        for kind, sentence in _OWN_SENTENCES.items():
            if len(values := {each[kind].value for each in every if kind in each}) == 1:
                own_sentences[kind] = sentence.format(values.pop())
        for (first, *rest), on in grouped(by_board, lambda each: tuple(_account(each[1], own_sentences))).items():
            tasks = listed(task_name(board, self.draft) for board, _ in on)
            start = _started(first) if len(on) == len(self.boards) else f"On {tasks}, {first}"
            yield " ".join([start, *map(_started, rest)])
        yield from own_sentences.values()

    def _systems(self, board: Board) -> list[tuple[str, _Phrases]]:
        """The model and the settings of each row that the harness asked or probed."""
        rows = [row for row in board.rows + board.unranked if row.run.id in self._models]
        has_parts = any(row.run.item_set.limit for row in rows)
        return [(self._models[row.run.id], self._phrases(row, has_parts)) for row in rows]

    def _phrases(self, row: BoardRow, has_parts: bool) -> _Phrases:
        run, unsaid = row.run, {"language"}
        if spec := run.spec.generated:
            found = _of_prompting(run, spec, self._prompts[spec.prompt], self.draft)
        else:
            found = _of_probe(run, self.draft)
            is_all_neutral = (run.details or {}).get("in_neutral_sentences") and not run.provenance.corpora
            unsaid |= {"neutral", "contexts"} if is_all_neutral else {"neutral"}
        found["part"] = _Phrase("all the items") if has_parts else None
        if limit := run.item_set.limit:
            evenly = f", evenly by {strata}" if (strata := task_if_shipped(run).strata) else ""
            drawn = "" if run.provenance.limit_seed is None else f" (drawn at random{evenly})"
            found["part"] = _Phrase(f"only {{}} of the items{drawn}", limit)
        for key, value in masked(run.item_set.task_settings).items():
            found[f"task {key}"] = None if key in unsaid else _option(key, value, self.draft)
        seeds = dict.fromkeys(self.draft.name(member.run.seed) for member in row.members)
        several = _Phrase("{} seeds" + (f" ({', '.join(seeds)})" if len(seeds) <= 10 else ""), len(seeds))
        found["seeds"] = several if len(seeds) > 1 else _option("seed", run.seed, self.draft)
        return {kind: phrase for kind, phrase in found.items() if phrase}

    def _others(self) -> Iterator[str]:
        """The systems that the harness did not prompt. Nothing is known of their decoding."""
        runs, name = [row.run for row in self.rows], self.draft.name
        published = [run for run in runs if run.spec.is_published]
        for citation, cited in grouped(published, lambda run: run.provenance.citation or "").items():
            specs = [run.spec.to_stored() for run in cited]
            shots = listed(sorted({spec["shots"] for spec in specs if "shots" in spec}), "or")
            models = sorted({name(spec["model"]["model"]) for spec in specs}, key=lambda each: (each.casefold(), each))
            yield (
                f"The outputs of {so_many(len(specs), 'run')} of {so_many(len(models), 'model')} were generated and "
                f"published by{self.draft.cite_source([citation], in_text=True) or ' others'}"
                f"{shots and _Phrase(', with {} example(s) in the prompt', shots)}: {some_of(models, _MOST_NAMES)}."
            )
        if published:
            yield "We used these outputs as published, and have no record of how they were decoded."
        if files := [name(file) for file in map(file_of, runs) if file]:
            yield (
                f"The outputs of {so_many(len(files), 'run')} were supplied ready-made ({some_of(files, 5)}), "
                "and the harness has no record of how they were produced."
            )
        baselines = _BASELINES | {key: name(own) for each in self.boards for key, own in each.about.baselines.items()}
        yield from (baselines[run.model] for run in runs if run.model in baselines)
        yield from (name(each.about.people) for each in self.boards if peoples_line(each.rows or each.unranked))
        if quoted := [paper["citation"] for board in self.boards if board.rows for paper in board.published]:
            authors = self.draft.cite_source(quoted, in_text=True)
            yield f"Rows marked as published quote figures from{authors}, which we did not measure."

    def _shortfalls(self) -> list[str]:
        found = Counter[str]()
        for result in (row.scored.result for row in self.rows if not is_baseline_model(row.run)):
            prompting = result.run.provenance.prompting or Prompting("", {}, {}, ())
            left_out = any(PROBE_LEFT_OUT in score.counts for score in result.scores.values())
            facts = {
                "remained incomplete, and received no rank": not result.complete,
                "covered only a part of the split, and received no rank": result.complete and result.run.item_set.limit,
                "found fewer sentences than asked for some words": result.details.get("short_of_contexts"),
                "left some items out of a score, for lack of a sentence, a vector, a token or a synonym": left_out,
                "had some prompts with fewer examples than stated": prompting.examples_dropped,
                "used a model that was trained or selected on some of the items": prompting.seen_in_training,
            }
            found.update(what for what, is_so in facts.items() if is_so)
        return [f"{'One run' if n == 1 else f'A total of {n:,} runs'} {what}." for what, n in found.items()]


def as_served(served: Iterable[str | None], draft: Draft) -> str:
    snapshots = sorted(map(draft.name, filter(None, served)))
    return f" (reported by the server as {some_of(snapshots, 4, 'or')})" if snapshots else ""


def _of_prompting(run: Run, spec: GeneratedSpec, prompt: str, draft: Draft) -> dict[str, _Phrase | None]:
    found: dict[str, _Phrase | None] = {"prompt": _Phrase("the {}", prompt)}
    found["shots"] = _Phrase("{} example(s)", spec.shots)
    if spec.shots and run.provenance.prompting and (files := run.provenance.prompting.example_files):
        found["source"] = _Phrase("{} as the source of examples", source_of_examples(files, draft))
    if spec.shots:
        by = "a random draw" if spec.selector == DEFAULT_SELECTOR else f"the selector “{draft.name(spec.selector)}”"
        found["selection"] = _Phrase("{} to choose the examples", by)
    if spec.by_likelihood and spec.reader == NUMBER_READER:
        found["choice"] = _Phrase("the mean of the scale's numbers, weighted by their likelihood, as the rating")
    elif spec.by_likelihood:
        found["choice"] = _Phrase("the likelihood of each option to choose among them")
    else:
        found |= {f"decoding {key}": phrase for key, phrase in _of_decoding(spec, run.model, draft).items()}
        found["reader"] = _Phrase("the reader {}", f"“{draft.name(spec.reader)}”")
    if run.provenance.cut_replies:
        found["room"] = _Phrase("a higher limit for replies that were cut off")
    if spec.answers:
        found["samples"] = _Phrase("one request per item for a list of {} answer(s)", spec.answers)
    elif spec.samples == "refs":
        found["samples"] = _Phrase("one sample per reference")
    else:
        found["samples"] = _Phrase("{} sample(s) per item", spec.samples)
    return found


def _of_decoding(spec: GeneratedSpec, model: str, draft: Draft) -> dict[str, _Phrase | None]:
    provider, has_responses = names.provider_of(spec.model, model), spec.model.get("api") == "responses"
    ignored = {*names.ignored_settings(provider, spec.model.get("model", ""), spec.decoding), "decoding_version"}
    found: dict[str, _Phrase | None] = {}
    if spec.model.get("provider") == names.API:
        found["temperature"] = _Phrase("the server's default temperature")
    if provider and (has_responses or not names.PROVIDERS[provider].seed_field):
        found |= {"api": _Phrase("the Responses API") if has_responses else None, "seed": _NO_SEED}
    for key, value in masked(spec.decoding).items():
        if key == "one_line":
            found[key] = _Phrase("early stopping after the answer") if value else None
        elif key not in ignored:
            found[typed_name(key)] = _NO_SEED if key == "seed" and value is None else _option(key, value, draft)
    return found


def _of_probe(run: Run, draft: Draft) -> dict[str, _Phrase | None]:
    corpora, identity = listed(corpus_name(name, draft) for name in run.provenance.corpora or ()), run.spec.identity
    neutral = len((run.details or {}).get("in_neutral_sentences", ()))
    if run.spec.is_static:
        corpus = corpora and f"frequencies from {corpora}"
    elif corpora:
        lacking = so_many(neutral, "word or phrase", "words or phrases")
        corpus = f"sentences from {corpora}" + (f" (and a neutral one for {lacking} that it lacks)" if neutral else "")
    else:
        corpus = "one neutral sentence for each word or phrase" if neutral else "the task's own sentences"
    special = {True: "the model's special tokens", False: "no special tokens"}.get(identity.get("special_tokens", ""))
    found = {"corpus": corpus, "special": special, "start": "a start-of-text token" if identity.get("bos") else ""}
    return {kind: _Phrase("{}", text) for kind, text in found.items() if text}


def _option(key: str, value: Any, draft: Draft) -> _Phrase | None:
    """A setting that holds a key, or that was never set, is not mentioned."""
    if value is None or HIDDEN in str(value):
        return None
    heading = draft.name(setting_heading(key))
    if type(value) in (int, float):
        return _Phrase(_OPTIONS.get(typed_name(key), f"{heading} {{}}"), value)
    return _Phrase(f"{heading} {{}}", f"“{draft.name(setting_value(str(value)))}”")


def _started(sentence: str) -> str:
    """A model's name keeps its spelling at the start of a sentence."""
    return capitalised(sentence) if sentence.startswith(("each ", "between ")) else sentence


def _account(systems: Sequence[tuple[str, _Phrases]], said: Collection[str]) -> Iterator[str]:
    """In lower case, what all systems share and what each group of models adds, less the kinds of setting `said`."""
    shared = {kind: phrase for kind, phrase in _shared([own for _, own in systems]).items() if kind not in said}
    by_model: dict[str, list[_Phrases]] = defaultdict(list)
    for model, phrases in systems:
        by_model[model].append({kind: each for kind, each in phrases.items() if kind not in (*said, *shared)})
    groups = grouped(by_model, lambda model: frozenset(frozenset(each.items()) for each in by_model[model]))

    everyone = _each_of(by_model) if len(by_model) <= 3 else f"each of the {len(by_model)} models"
    if shared:
        yield f"{everyone} used {listed(shared.values())}."
    if len(groups) > _MOST_GROUPS:
        yield f"between them, the {len(by_model)} models used {_variations([*chain(*by_model.values())])}."
        return
    for models in groups.values():
        own, who = by_model[models[0]], "each model" if len(models) == len(by_model) > 1 else _each_of(models)
        if common := _shared(own):
            yield f"{who} {'also used' if shared else 'used'} {listed(common.values())}."
        if any(each != common for each in own):
            yield f"{who} was run with {_variations(own)}."


def _each_of(models: Collection[str]) -> str:
    return f"{'each of ' if len(models) > 1 else ''}{some_of(models, _MOST_NAMES)}"


def _shared(systems: Sequence[_Phrases]) -> _Phrases:
    differing = varying(systems)
    return {kind: phrase for kind, phrase in systems[0].items() if kind not in differing}


def _variations(systems: Sequence[_Phrases]) -> str:
    """What differs between these systems, without the claim that a combination was run if it was not."""
    distinct = list({frozenset(each.items()): each for each in systems}.values())
    values = {kind: list(dict.fromkeys(each.get(kind) for each in distinct)) for kind in varying(distinct)}
    if len(choices := list(map(_alternatives, values.values()))) == 1:
        return choices[0]
    if len(distinct) <= 3:
        described = (listed(each[kind] for kind in values if kind in each) or "none of these" for each in distinct)
        return f"{len(distinct)} configurations: " + "; ".join(f"({at}) {d}" for at, d in enumerate(described, 1))
    is_grid = len(distinct) == math.prod(map(len, values.values()))
    return f"{'all ' if is_grid else ''}{len(distinct):,} combinations of these settings: {'; '.join(choices)}"


def _alternatives(phrases: Sequence[_Phrase | None]) -> str:
    """Phrases that differ only in their value are joined, as in "temperature 0, 0.5 or 1"."""
    given = [phrase for phrase in phrases if phrase]
    numbers = [str(_Phrase("{}", each)) for each in sorted(p.value for p in given if not isinstance(p.value, str))]
    if len(given) > 1 and len({each.form for each in given}) == 1:
        values = some_of(numbers if len(numbers) == len(given) else [p.value for p in given], _MOST_VALUES, "or")
        is_range = len(numbers) == len(given) > _MOST_VALUES
        text = str(_Phrase(given[0].form, f"{numbers[0]} to {numbers[-1]}" if is_range else values))
    else:
        text = some_of(given, _MOST_VALUES, "or")
    return text if len(given) == len(phrases) else f"{text} in some cases"


def _place(run: Run, draft: Draft) -> str:
    """A sentence that says how the model was reached. Of an address it has only the host, which holds no key."""
    identity = run.spec.identity
    if run.spec.is_probe:
        return f"We probed {'the static word vectors in' if run.spec.is_static else 'the hidden states of'} {{}}."
    if identity.get("provider") == names.LOCAL:
        return "We ran {} with the Transformers library."
    if identity.get("provider") != names.API or "plugin" in identity:
        return "We ran {} through custom code."
    host = urlsplit(endpoint := str(identity.get("endpoint", ""))).hostname or ""
    if host == "api.openai.com":
        return "We queried {} through OpenAI's API."
    if names.is_this_computer(host) or names.SAME_MACHINE in endpoint:
        return f"We queried {{}} through an OpenAI-compatible server {names.SAME_MACHINE}."
    where = host or (names.provider_at(endpoint) or "").capitalize()
    return f"We queried {{}} through an OpenAI-compatible server{where and f' at {draft.name(where)}'}."


def _model_names(runs: Sequence[Run], draft: Draft) -> dict[str, str]:
    """By run. Models that share a name, but not their weights or their server, are numbered."""

    def name_of(run: Run) -> str:
        is_on_hub = run.spec.identity.get("provider") == names.LOCAL and run.spec.identity.get("model") != "folder"
        return draft.name(run.spec.identity["model"] if is_on_hub else model_name(run))

    found: dict[str, str] = {}
    for name, namesakes in grouped(runs, name_of).items():
        variants = grouped(namesakes, lambda run: tuple(map(run.spec.identity.get, ("endpoint", "revision", "plugin"))))
        for at, alike in enumerate(variants.values(), 1):
            found |= {run.id: name if len(variants) == 1 else f"{name} no. {at}" for run in alike}
    return found
